"""A stdio MCP server of one protocol era, which refuses what does not belong to that era.

Usage: versioned.py LOG ERA PLAN. Each message that it gets is a line in LOG. ERA is `handshake`
(2025-11-25) or `stateless` (2026-07-28). PLAN is a JSON file with `tools`, `roots` to ask for the client's
roots as it starts and when they change, and `fragile` to exit at a first message that is not `initialize`.
Each tool is a text, or an object with some of these keys:

- `text`, `result`, `error`: its answer. With none of them, it never answers.
- `listed`: more fields for its entry in `tools/list`.
- `raw`: text to write first. In it `<id>` is the request's id, `<last>` the id before it and `<big>` 70 MB.
- `say`: notifications to send first, each as a method and its parameters.
- `ask`: a request to the client. The client's result is appended to `text`.
- `again`: how many times it asks for a retry with no input.
- `task`: it runs as a task, and refuses a client that cannot take one. With `unasked` it does not refuse.
- `becomes`: the tools that the server has from then on. It announces them just before its answer.
- `close`: a file descriptor to close first.
"""

import json
import os
import sys
import time
from pathlib import Path

LOG, IS_STATELESS, PLAN = sys.argv[1], sys.argv[2] == "stateless", json.loads(Path(sys.argv[3]).read_text())
PREFIX = "io.modelcontextprotocol/"
TASKS = PREFIX + "tasks"
INFO = {"name": "versioned", "version": "1"}
CAPABILITIES = {"tools": {"listChanged": True}, "resources": {"subscribe": True}, "logging": {}}
CACHE = {"ttlMs": 5, "cacheScope": "public"}
STATE = "the server's own state"

tools = PLAN["tools"]
session = {"greeted": False, "confirmed": False}
listeners, subscribed, tasks, asked = {}, set(), {}, {}


class Refusal(Exception):
    pass


def refuse(code, message, data=None):
    raise Refusal({"code": code, "message": message} | ({"data": data} if data else {}))


def write(text):
    sys.stdout.write(text)
    sys.stdout.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")


def announce(method, params, is_wanted):
    for id, wanted in listeners.items():
        if is_wanted(wanted):
            send(method=method, params=params | {"_meta": {PREFIX + "subscriptionId": id}})


def notify(method, params, meta):
    if method == "notifications/progress":
        send(method=method, params=params | {"progressToken": meta.get("progressToken")})
    elif method == "notifications/resources/updated":
        announce(method, params, lambda wanted: params["uri"] in wanted.get("resourceSubscriptions", []))
        if params["uri"] in subscribed:
            send(method=method, params=params)
    elif not IS_STATELESS or PREFIX + "logLevel" in meta:
        send(method=method, params=params)


def outcome(tool, said=None):
    if "error" in tool:
        raise Refusal(tool["error"])
    if "text" in tool:
        text = tool["text"] + ("" if said is None else " " + json.dumps(said))
        return {"content": [{"type": "text", "text": text}]}
    return tool.get("result")


def task_state(id):
    task = tasks[id]
    state = {"taskId": id, "status": task["status"], "statusMessage": task["tool"].get("text", "")}
    state |= {"createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z"}
    if not IS_STATELESS:
        return state | {"ttl": None, "pollInterval": 10}
    if task["status"] == "input_required":
        state["inputRequests"] = {"first": task["tool"]["ask"]}
    elif task["status"] == "completed":
        state["result"] = outcome(task["tool"], task.get("said"))
    elif task["status"] == "failed":
        state["error"] = task["tool"]["error"]
    return state | {"ttlMs": None, "pollIntervalMs": 10}


def begin_task(tool, params):
    extensions = params.get("_meta", {}).get(PREFIX + "clientCapabilities", {}).get("extensions", {})
    if IS_STATELESS and TASKS not in extensions and not tool.get("unasked"):
        refuse(-32021, "tasks are needed", {"requiredCapabilities": {"extensions": {TASKS: {}}}})
    if not IS_STATELESS and "task" not in params and not tool.get("unasked"):
        refuse(-32601, "this tool runs only as a task")
    id = f"task-{len(tasks)}"
    tasks[id] = {"tool": tool, "status": "working"}
    if IS_STATELESS:
        return task_state(id) | {"resultType": "task"}
    return {"task": task_state(id), "_meta": {PREFIX + "model-immediate-response": tool.get("text", "")}}


def advance(id):
    task = tasks[id]
    if task["status"] == "cancelled" or not task["tool"].keys() & {"text", "error"}:
        return
    is_asking = "ask" in task["tool"] and "said" not in task
    task["status"] = "input_required" if is_asking else "failed" if "error" in task["tool"] else "completed"
    announce("notifications/tasks", task_state(id), lambda wanted: id in wanted.get("taskIds", []))
    if not IS_STATELESS:
        send(method="notifications/tasks/status", params=task_state(id))


def task_request(method, params):
    id = params.get("taskId")
    if method == "tasks/list" and not IS_STATELESS:
        return {"tasks": [task_state(id) for id in tasks]}
    if id not in tasks:
        # It stands for a task that has outlived the process through which it began.
        tasks[id] = {"tool": tools["work"], "status": "working"}
    if method == "tasks/cancel":
        tasks[id]["status"] = "cancelled"
        return {} if IS_STATELESS else task_state(id)
    if method == "tasks/update" and IS_STATELESS:
        tasks[id]["said"] = params["inputResponses"]["first"]
        return {}
    advance(id)
    if method == "tasks/result" and not IS_STATELESS:
        return outcome(tasks[id]["tool"])
    return task_state(id) if method == "tasks/get" else refuse(-32601, "method not found")


def call(id, name, params):
    global tools
    if name not in tools:
        refuse(-32602, "unknown tool")
    tool = {"text": tools[name]} if isinstance(tools[name], str) else tools[name]
    if "close" in tool:
        os.close(tool["close"])
        time.sleep(300)
    if "raw" in tool:
        raw = tool["raw"].replace("<id>", json.dumps(id)).replace("<last>", str(id - 1))
        write(raw.replace("<big>", "x" * 70_000_000) if "<big>" in raw else raw)
    for method, said in tool.get("say", []):
        notify(method, said, params.get("_meta", {}))
    if "becomes" in tool:
        tools = tool["becomes"]
        announce("notifications/tools/list_changed", {}, lambda wanted: wanted.get("toolsListChanged"))
        if not IS_STATELESS:
            send(method="notifications/tools/list_changed")
    if tool.get("task"):
        return begin_task(tool, params)
    if (rounds := int(params.get("requestState", 0)) if "again" in tool else 0) < tool.get("again", 0):
        return {"resultType": "input_required", "requestState": str(rounds + 1)}
    if "ask" not in tool:
        return outcome(tool)
    if not IS_STATELESS:
        asked[f"ask-{id}"] = id, tool
        return send(id=f"ask-{id}", **tool["ask"])
    if params.get("requestState") == STATE:
        return outcome(tool, params["inputResponses"]["first"])
    return {"resultType": "input_required", "inputRequests": {"first": tool["ask"]}, "requestState": STATE}


def listed(name, tool):
    fields = {} if isinstance(tool, str) else tool
    entry = {"name": name, "inputSchema": {"type": "object"}} | fields.get("listed", {})
    if fields.get("task") and not fields.get("unasked") and not IS_STATELESS:
        entry["execution"] = {"taskSupport": "required"}
    return entry


def stateless(id, method, params):
    meta = params.get("_meta", {})
    if method == "initialize" or meta.get(PREFIX + "protocolVersion") != "2026-07-28":
        refuse(-32022, "only 2026-07-28 is supported", {"supported": ["2026-07-28"], "requested": ""})
    if PREFIX + "clientCapabilities" not in meta or "task" in params:
        refuse(-32602, "the request is malformed")
    if method == "server/discover":
        capabilities = CAPABILITIES | {"extensions": {TASKS: {}}}
        result = {
            "supportedVersions": ["2026-07-28"],
            "capabilities": capabilities,
            "instructions": "Use it.",
        }
    elif method == "subscriptions/listen":
        listeners[id] = params["notifications"]
        acknowledged = {"notifications": listeners[id], "_meta": {PREFIX + "subscriptionId": id}}
        return send(method="notifications/subscriptions/acknowledged", params=acknowledged)
    elif (result := common(id, method, params)) is None:
        return None
    cache = CACHE if method in ("server/discover", "tools/list", "resources/read") else {}
    meta = result.get("_meta", {}) | {PREFIX + "serverInfo": INFO}
    return {"resultType": "complete"} | result | cache | {"_meta": meta}


def handshake(id, method, params):
    if method == "initialize" and not session["greeted"]:
        session["greeted"] = True
        capabilities = CAPABILITIES | {
            "tasks": {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}
        }
        about = {"capabilities": capabilities, "serverInfo": INFO, "instructions": "Use it."}
        return {"protocolVersion": params["protocolVersion"]} | about
    if not session["greeted"] and PLAN.get("fragile"):
        sys.exit(1)
    if not session["confirmed"] or PREFIX + "protocolVersion" in params.get("_meta", {}):
        refuse(-32600, "the request belongs to no session")
    if method == "resources/subscribe":
        subscribed.add(params["uri"])
    return {} if method in ("ping", "resources/subscribe", "logging/setLevel") else common(id, method, params)


def common(id, method, params):
    if method == "tools/list":
        return {"tools": [listed(name, tool) for name, tool in tools.items()]}
    if method in ("tools/call", "resources/read"):
        return call(id, params.get("name", params.get("uri")), params)
    return task_request(method, params) if method.startswith("tasks/") else refuse(-32601, "method not found")


for line in sys.stdin:
    with open(LOG, "a") as log:
        log.write(line)
    message = json.loads(line)
    id, method, params = message.get("id"), message.get("method"), message.get("params", {})
    if method is None and id in asked:
        call_id, tool = asked.pop(id)
        send(id=call_id, result=outcome(tool, message.get("result", message.get("error"))))
    elif method == "notifications/initialized":
        session["confirmed"] = session["greeted"]
        if PLAN.get("roots"):
            send(id="first roots", method="roots/list")
    elif method == "notifications/roots/list_changed" and PLAN.get("roots"):
        send(id="later roots", method="roots/list")
    elif method == "notifications/cancelled":
        listeners.pop(params["requestId"], None)
    elif method and id is not None:
        try:
            if (result := (stateless if IS_STATELESS else handshake)(id, method, params)) is not None:
                send(id=id, result=result)
        except Refusal as refusal:
            send(id=id, error=refusal.args[0])
