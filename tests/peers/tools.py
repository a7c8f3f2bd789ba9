"""A stdio MCP server with real tools for the agent: a shell, files and a task list.

It needs only the standard library. Tests give it harmless commands alone.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path


def shell(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return done.stdout + done.stderr


def write_file(path, content):
    Path(path).write_text(content)
    return "written"


TOOLS: dict[str, Callable[..., str]] = {
    "shell": shell,
    "write_file": write_file,
    "read_file": lambda path: Path(path).read_text(),
    "echo": lambda **arguments: json.dumps(arguments),
    "todo": lambda todos: "noted",
}


def answer(method, params):
    if method == "initialize":
        info = {"name": "tools", "version": "1"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": info,
        }
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    try:
        return {"content": [{"type": "text", "text": TOOLS[params["name"]](**params["arguments"])}]}
    except OSError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
