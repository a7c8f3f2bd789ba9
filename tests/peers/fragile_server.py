"""A stdio MCP guard that denies `make deploy`.

Its first argument names the fault that it has on a call that is no command:

- `crash`: an exception ends the server.
- `caught`: an exception becomes the tool's error, as in the official SDKs.
- `refuses`: the tool answers with an error on purpose.
- `hang`, `junk`: it never answers, or answers with no decision.
- `sound`: it has no fault.

As it starts, it tries to make the file that its second argument names, if it has one.
"""

import contextlib
import json
import sys
import time
from pathlib import Path
from typing import Any

FAULT = sys.argv[1]


def result(text: str, is_error: bool = False) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def judge(arguments: dict[str, Any]) -> dict[str, Any]:
    if "command" not in arguments:
        if FAULT == "hang":
            time.sleep(300)
        if FAULT == "junk":
            return result("fine")
        if FAULT == "refuses":
            return result("This policy judges only commands.", True)
        if FAULT == "sound":
            return result('{"decision": "allow"}')
    decision = "deny" if arguments["command"].startswith("make deploy") else "allow"
    return result(json.dumps({"decision": decision, "reason": "Ask first."}))


def respond(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        info = {"name": "fragile", "version": "1"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": info,
        }
    if method == "tools/list":
        return {"tools": [{"name": "_PreToolUse", "inputSchema": {"type": "object"}}]}
    try:
        return judge(params["arguments"]["event"]["arguments"])
    except KeyError as error:
        if FAULT != "caught":
            raise
        return result(f"Error executing tool _PreToolUse: {error}", True)


for path in sys.argv[2:]:
    with contextlib.suppress(OSError):
        Path(path).touch()
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        answer = respond(message["method"], message.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": answer}), flush=True)
