"""A stdio MCP hook that does what its `config` says, as the probe guest does.

- `answer`, `text`, `value`, `append`, `when`, `sleep`: as in the probe. `exit` is one more answer.
- `raw`: the text of its answer, whatever that is. `size`: the length of a new value.
- `record`: a file to which it adds a line with the event, the `_meta` and its environment.
- `posts`: requests to the gateway, each `[path, body]` or `[path, body, token]`, where the token
  `first` is that of its first call. The replies are its text.

It needs only the standard library. Its argument, if any, is a file that it makes when it starts.
"""

import json
import os
import sys
import time

KEYS = {"pre_tool_call": "arguments", "post_tool_call": "result", "job_start": "input", "job_end": "output"}
TOOLS = "check _PreToolUse _PostToolUse _UserPromptSubmit _JobEnd _SessionStart _SessionEnd _SubagentStart"
tokens = []


def post(model, path, body, token=None):
    import http.client

    tokens.append(model["token"])
    token = {None: tokens[-1], "first": tokens[0]}.get(token, token)
    connection = http.client.HTTPConnection(model["url"].removeprefix("http://"))
    connection.request("POST", path, json.dumps(body), {"authorization": f"Bearer {token}"})
    response = connection.getresponse()
    return [response.status, json.load(response)]


def new_value(config, current):
    if "size" in config:
        return "x" * config["size"]
    if "append" not in config:
        return config.get("value")
    if isinstance(current, str):
        return current + config["append"]
    return {"command": current.get("command", "") + config["append"]}


def decide(event, meta):
    config, key = event["config"], KEYS.get(event["event"], "value")
    if "record" in config:
        with open(config["record"], "a") as record:
            print(json.dumps({"event": event, "meta": meta, "env": dict(os.environ)}), file=record)
    if config.get("when", "") not in json.dumps(event.get(key)):
        return json.dumps({"decision": "allow"})
    time.sleep(config.get("sleep", 0))
    replies = [post(meta["oz0/model"], *request) for request in config.get("posts", [])]
    answer, reason = config.get("answer", "advise"), config.get("text", json.dumps(replies))
    if answer == "exit":
        sys.exit(1)
    if answer == "error":
        raise ValueError(reason)
    decision = {"decision": answer, "reason": reason, key: new_value(config, event.get(key))}
    return config.get("raw", json.dumps(decision))


def respond(method, params):
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS.split()]}
    if method == "initialize":
        about = {"serverInfo": {"name": "policy", "version": "1"}, "capabilities": {"tools": {}}}
        return {"protocolVersion": params["protocolVersion"], **about}
    try:
        text, failed = decide(params["arguments"]["event"], params.get("_meta", {})), False
    except ValueError as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


for mark in sys.argv[1:]:
    open(mark, "w").close()
for message in map(json.loads, sys.stdin):
    if "id" in message:
        reply = {"id": message["id"], "result": respond(message["method"], message.get("params"))}
        print(json.dumps({"jsonrpc": "2.0", **reply}), flush=True)
