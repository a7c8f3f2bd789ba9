"""Play the person at OpenCode's server and at Pi's RPC mode, which outlive a turn as their terminals do."""

import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from typing import Any

OPENCODE_PORT = 4096
IDLE_LIMIT = 60


def opencode(prompt: str, is_used_up: Callable[[], bool]) -> None:
    """Send the prompt, and return once the model has had all its turns and the session is idle."""

    def request(path: str, body: Any = None, timeout: float | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        url, headers = f"http://127.0.0.1:{OPENCODE_PORT}{path}", {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(url, data, headers), timeout=timeout) as reply:
            return json.load(reply)

    while True:
        try:
            request("/global/health", timeout=1)
            break
        except OSError:
            time.sleep(0.1)
    session = request("/session", {"title": "Scripted"})["id"]
    request(f"/session/{session}/message", {"parts": [{"type": "text", "text": prompt}]})
    # An idle session may still be sent back by a stop hook.
    last_busy = time.monotonic()
    while (is_busy := request("/session/status")) or not is_used_up():
        if is_busy:
            last_busy = time.monotonic()
        elif time.monotonic() - last_busy > IDLE_LIMIT:
            return
        time.sleep(0.1)


def pi(child: "subprocess.Popen[bytes]", prompt: str, confirms: bool) -> None:
    """Send the prompt, answer each question, and return once the agent has settled."""
    assert child.stdin and child.stdout
    child.stdin.write(json.dumps({"type": "prompt", "message": prompt}).encode() + b"\n")
    child.stdin.flush()
    for line in child.stdout:
        record = json.loads(line)
        if record["type"] == "extension_ui_request":
            print(json.dumps(record), file=sys.stderr)
        if record.get("method") == "confirm":
            answer = {"type": "extension_ui_response", "id": record["id"], "confirmed": confirms}
            child.stdin.write(json.dumps(answer).encode() + b"\n")
            child.stdin.flush()
        if record["type"] == "agent_settled":
            return
    raise RuntimeError("Pi ended before the agent had settled")
