"""A stdio MCP server that behaves, or misbehaves, as a plan says. It needs only the standard library.

Usage: scripted.py LOG PLAN. Each start and each message is a line of JSON in LOG. PLAN is JSON:

- `tools`: for each name, its answers in turn, counted across restarts; the last one repeats.
  An answer is text, or an object with `do`: `hang`, `crash`, `error`, `junk`, or `after`, which
  answers once the log at `path` holds a call, or `log`, which prints the shell command that it judges.
  Such an object's `before` and `after` are printed around the response, with no newline between.
- `schemas`: for each name, its `inputSchema`.
- `resource`: the text of every resource and prompt.
- `start`: `hang`, `crash` or `junk`; with `first_only`, later starts go well.
- `paged`: lists one tool on each page; `endless` never comes to the last.
- `deaf`: stops reading once it has listed its tools.
- `stubborn`: has a child that holds its pipes, and outlasts SIGTERM and the end of its input.
"""

import json
import os
import sys
import time

LOG, PLAN = sys.argv[1], json.loads(sys.argv[2])
TOOLS = PLAN.get("tools", {})

# Outlasts the tests' patience, yet ends by itself if a test fails.
LONG = 300


def record(**entry):
    with open(LOG, "a") as log:
        log.write(json.dumps(entry) + "\n")


def calls(log):
    if not os.path.exists(log):
        return []
    with open(log) as file:
        lines = file.read().split("\n")[:-1]
    return [entry["params"]["name"] for entry in map(json.loads, lines) if entry["method"] == "tools/call"]


def misbehave(how):
    if how == "crash":
        print("out of cheese", file=sys.stderr, flush=True)
        os._exit(1)
    if how == "junk":
        os.write(1, b'Listening...\n\n\xff\xfe\n{"half":\n[1]\n')
        sys.stderr.write("noise\n" * 50_000)


def listing(cursor):
    tools = [
        {"name": name, "inputSchema": PLAN.get("schemas", {}).get(name, {"type": "object"})} for name in TOOLS
    ]
    if not PLAN.get("paged"):
        return {"tools": tools}
    page = int(cursor or 0)
    more = page + 1 < len(tools) or PLAN["paged"] == "endless"
    return {"tools": tools[page : page + 1]} | ({"nextCursor": str(page + 1)} if more else {})


def call(name, arguments):
    step = TOOLS[name][min(calls(LOG).count(name), len(TOOLS[name])) - 1]
    step = {"text": step} if isinstance(step, str) else step
    how = step.get("do")
    misbehave(how)
    print(step.get("before", ""), end="", flush=True)
    if how == "log":
        print("checking", arguments["event"]["arguments"]["command"], flush=True)
    if how == "junk":
        print(json.dumps({"jsonrpc": "2.0", "id": "never asked", "result": {}}))
    if how == "hang":
        return None
    while how == "after" and not calls(step["path"]):
        time.sleep(0.01)
    content = [{"type": "text", "text": step["text"]}]
    return {"content": content, "isError": how == "error", "after": step.get("after", "")}


def answer(method, params):
    if method == "initialize" and PLAN.get("start") != "hang":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "scripted", "version": "1"},
        }
    if method == "tools/list":
        return listing(params.get("cursor"))
    if method in ("resources/read", "prompts/get"):
        return {"contents": [{"uri": params.get("uri"), "text": PLAN["resource"]}]}
    return call(params["name"], params.get("arguments")) if method == "tools/call" else None


def main():
    pids = [os.getpid()]
    if PLAN.get("stubborn"):
        # These imports are slow, and most plans do not need them.
        import signal
        import subprocess

        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        pids.append(subprocess.Popen(["sleep", str(LONG)]).pid)
    is_mended = PLAN.get("first_only") and os.path.exists(LOG)
    record(method="start", params={"pids": pids, "env": dict(os.environ)})
    misbehave(None if is_mended else PLAN.get("start"))
    for line in sys.stdin:
        message = json.loads(line)
        method, params = message.get("method"), message.get("params") or {}
        record(method=method, params=params)
        if (result := answer(method, params)) is not None:
            after = result.pop("after", "")
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}) + after, flush=True)
        if method == "tools/list" and PLAN.get("deaf"):
            time.sleep(LONG)
    if PLAN.get("stubborn"):
        time.sleep(LONG)


main()
