#!/usr/bin/env python3
"""Run a real coding client against a scripted model, with no network but loopback.

Each model request is printed on stdout as one JSON line: {"turn", "path", "body"}. "turn" counts
from 0, and is null for a side request (a summary, a token count), which uses up no step.
The client's own output goes to stderr. The exit status is the client's, or 124 on a timeout.
"""

import argparse
import ctypes
import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import interactive

Json = dict[str, Any]
Call = tuple[str, Any]
Launch = tuple[list[str], dict[str, str]]

SUMMARY = "<summary><state_snapshot>Scripted summary.</state_snapshot></summary>"
# Some clients keep their tools in a compaction request, so only its wording gives it away.
SUMMARY_MARKS = ("create a detailed summary", "CONTEXT CHECKPOINT COMPACTION")
PLUGIN_CLIENTS = ("opencode", "pi")
CLONE_NEWUSER, CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x10000000, 0x40000000, 0x8914, 1


def isolate() -> None:
    """Move this process into a new network namespace and bring its loopback up."""
    uid, gid = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | (CLONE_NEWUSER if uid else 0)):
        sys.exit(f"drive.py: no network namespace: {os.strerror(ctypes.get_errno())}")
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as sock:
        fcntl.ioctl(sock, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def tool_call(client: str, step: Json, project: Path) -> Call | None:
    """Translate a step into the client's own tool name and arguments."""
    if "shell" in step:
        if client == "codex":
            return "exec_command", {"cmd": step["shell"]}
        name = {"claude": "Bash", "gemini": "run_shell_command"}.get(client, "bash")
        return name, {"command": step["shell"], "description": "Scripted step"}
    if "write" in step:
        path, text = str(project / step["write"]), step["content"]
        if client == "codex":
            lines = "".join(f"+{line}\n" for line in text.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {step['write']}\n{lines}*** End Patch\n"
            return "apply_patch", patch
        if client == "copilot":
            return "create", {"path": path, "file_text": text}
        if client in PLUGIN_CLIENTS:
            return "write", {"path" if client == "pi" else "filePath": path, "content": text}
        return "Write" if client == "claude" else "write_file", {"file_path": path, "content": text}
    return (step["tool"], step["input"]) if "tool" in step else None


def anthropic_events(call: Call | None, text: str, tokens: int, serial: int) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": text}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{serial}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": tokens, "output_tokens": 1}
    message = {
        "id": f"msg_{serial}",
        "type": "message",
        "role": "assistant",
        "content": [],
        "model": "claude-sonnet-4-5",
        "usage": usage,
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "usage": usage,
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
        },
        {"type": "message_stop"},
    ]


def openai_events(call: Call | None, text: str, tokens: int, serial: int) -> list[Json]:
    item: Json = {
        "type": "message",
        "role": "assistant",
        "id": f"msg_{serial}",
        "content": [{"type": "output_text", "text": text}],
    }
    if call:
        namespace, _, name = call[0].rpartition(".")
        item = {"call_id": f"call_{serial}", "name": name, "namespace": namespace or None}
        if isinstance(call[1], str):
            item |= {"type": "custom_tool_call", "input": call[1]}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call[1])}
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    return [
        {"type": "response.created", "response": {"id": f"resp_{serial}"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{serial}", "usage": usage}},
    ]


def gemini_events(call: Call | None, text: str, tokens: int, _serial: int) -> list[Json]:
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": text}
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 1, "totalTokenCount": tokens + 1}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def serve(client: str, steps: list[Json], project: Path, turns: list[int | None]) -> str:
    """Start the scripted model and return its address. It adds each request's turn to `turns`."""
    events = {"codex": openai_events, "gemini": gemini_events}.get(client, anthropic_events)
    lock = threading.Lock()

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            counting = "count" in self.path
            last = json.dumps((body.get("messages") or body.get("input") or [])[-1:])
            side = counting or not body.get("tools") or any(m in last for m in SUMMARY_MARKS)
            with lock:
                turn = None if side else len(turns) - turns.count(None)
                turns.append(turn)
                serial = len(turns)
                print(json.dumps({"turn": turn, "path": self.path, "body": body}), flush=True)
            # Gemini's loop check retries for minutes unless it gets JSON.
            aside = "{}" if "responseJsonSchema" in body.get("generationConfig", {}) else SUMMARY
            step = {"say": aside} if turn is None else (steps[turn:] or [{"say": "Done."}])[0]
            call = tool_call(client, step, project)
            reply = events(call, step.get("say", ""), int(step.get("tokens", 10)), serial)
            kind, data = "application/json", json.dumps(reply[0])
            if counting:
                data = json.dumps({"input_tokens": 10, "totalTokens": 10})
            elif body.get("stream") or "alt=sse" in self.path:
                kind, data = "text/event-stream", ""
                for event in reply:
                    data += f"event: {event['type']}\n" if "type" in event else ""
                    data += f"data: {json.dumps(event)}\n\n"
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data.encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def launch(args: argparse.Namespace, steps: list[Json], url: str, home: Path) -> Launch:
    """Return the arguments and environment that point the client at the scripted model."""
    approve, trust = not args.no_approve, not args.no_trust
    if args.client == "claude":
        tools = ",".join(["Bash", "Write", *(s["tool"] for s in steps if "tool" in s)])
        argv = [
            "-p",
            args.prompt,
            "--model=claude-sonnet-4-5",
            "--permission-mode=default",
            "--autocompact=200000",
        ]
        return argv + [f"--allowedTools={tools}"] * approve, {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
    if args.client == "codex":
        provider = f'{{name="mock",base_url="{url}/v1",wire_api="responses",env_key="DUMMY_KEY"}}'
        config = [
            "model_provider=mock",
            f"model_providers.mock={provider}",
            "model=gpt-5.5",
            "analytics.enabled=false",
            "check_for_update_on_startup=false",
            "features.plugins=false",
        ]
        argv = ["exec", args.prompt, "--skip-git-repo-check", *(f"--config={c}" for c in config)]
        argv += ["--sandbox", "danger-full-access" if approve else "read-only"]
        return argv + ["--trust", "--dangerously-bypass-hook-trust"] * trust, {"DUMMY_KEY": "dummy"}
    if args.client == "gemini":
        # The sign-in method has no flag, so it joins whatever settings the home already holds.
        file = home / ".gemini/settings.json"
        file.parent.mkdir(exist_ok=True)
        settings = json.loads(file.read_text()) if file.exists() else {}
        settings.setdefault("security", {})["auth"] = {"selectedType": "gemini-api-key"}
        settings.setdefault("general", {})["enableAutoUpdate"] = False
        settings.setdefault("privacy", {})["usageStatisticsEnabled"] = False
        file.write_text(json.dumps(settings, indent=2))
        return ["-p", args.prompt, "--model=gemini-2.5-pro"] + ["--yolo"] * approve, {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "dummy",
            **({"GEMINI_CLI_TRUST_WORKSPACE": "true"} if trust else {}),
        }
    if args.client == "opencode":
        model = {"limit": {"context": 200000, "output": 8000}}
        options = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
        mock: Json = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"m": model, "gpt-5": model}}
        settings = {"provider": {"mock": mock}, "model": "mock/m", "snapshot": False}
        settings["permission"] = {"*": "allow"} if approve else {"bash": "ask", "edit": "ask"}
        off = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return ["serve", f"--port={interactive.OPENCODE_PORT}"] if args.interactive else [
            "run",
            args.prompt,
        ], {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            # It tries to install its plugin types into each settings folder before it loads a plugin.
            "npm_config_offline": "true",
            **{f"OPENCODE_DISABLE_{name}": "true" for name in off},
        }
    if args.client == "pi":
        models = [{"id": "m", "contextWindow": 200000}]
        mock = {"baseUrl": url, "api": "anthropic-messages", "apiKey": "dummy", "models": models}
        file = home / ".pi/agent/models.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps({"providers": {"mock": mock}}))
        argv = ["--mode", "rpc"] if args.interactive else ["-p", args.prompt]
        return [*argv, "--model", "mock/m"] + ["--approve"] * trust, {"PI_OFFLINE": "1"}
    return ["-p", args.prompt] + ["--allow-all-tools"] * approve + ["--trust-folder"] * trust, {
        "COPILOT_PROVIDER_BASE_URL": url,
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "claude-sonnet-4.5",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
    }


def command_of(client: str, folder: Path | None) -> list[str]:
    """Return the words that start a client, or none if it is not installed."""
    if not folder:
        return [program] if (program := shutil.which(client)) else []
    # The folder stays off PATH, because its `node` is for Pi alone.
    names = {"opencode": ["../opencode-linux-x64/bin/opencode"], "pi": ["node", "pi"]}
    files = [folder.resolve() / name for name in names.get(client, [client])]
    return [str(file) for file in files] if all(file.exists() for file in files) else []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("client", choices=["claude", "codex", "gemini", "copilot", *PLUGIN_CLIENTS])
    parser.add_argument("--project", type=Path, required=True, help="where the client runs")
    parser.add_argument("--script", type=Path, required=True, help="JSON list of model turns")
    parser.add_argument("--prompt", default="Do the scripted task.", help="what the person asks")
    parser.add_argument("--no-approve", action="store_true", help="do not pre-approve tool calls")
    parser.add_argument("--no-trust", action="store_true", help="do not trust folder and hooks")
    parser.add_argument("--interactive", action="store_true", help="keep OpenCode or Pi open")
    parser.add_argument("--confirm", action="store_true", help="say yes to Pi's questions")
    parser.add_argument("--arg", action="append", default=[], help="extra client argument")
    parser.add_argument("--env", action="append", default=[], help="NAME=VALUE for the client")
    parser.add_argument("--bin", type=Path, help="the clients' node_modules/.bin")
    parser.add_argument("--home", type=Path, help="HOME to use and keep (default: a fresh one)")
    parser.add_argument("--timeout", type=float, default=120, help="seconds (default: 120)")
    args = parser.parse_args()
    path = os.environ.get("PATH", os.defpath)
    program = command_of(args.client, args.bin)
    if not program:
        parser.error(f"{args.client} was not found; name its directory with --bin")
    steps, project = json.loads(args.script.read_text()), args.project.resolve()
    isolate()
    with tempfile.TemporaryDirectory(prefix="drive-", ignore_cleanup_errors=True) as scratch:
        home, tmp = (args.home or Path(scratch, "home")).resolve(), Path(scratch, "tmp")
        home.mkdir(parents=True, exist_ok=True)
        tmp.mkdir()
        turns = list[int | None]()
        argv, env = launch(args, steps, serve(args.client, steps, project, turns), home)
        env |= {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8"}
        env |= {"PWD": str(project), "TMPDIR": str(tmp), "CLAUDE_CODE_TMPDIR": str(tmp)}
        env |= dict(pair.split("=", 1) for pair in args.env)
        is_rpc = args.interactive and args.client == "pi"
        child = subprocess.Popen(
            [*program, *argv, *args.arg],
            cwd=project,
            env=env,
            stdin=subprocess.PIPE if is_rpc else subprocess.DEVNULL,
            stdout=subprocess.PIPE if is_rpc else sys.stderr,
            start_new_session=True,
        )
        try:
            if not args.interactive:
                return child.wait(args.timeout)
            signal.signal(signal.SIGALRM, lambda *_: sys.exit(124))
            signal.setitimer(signal.ITIMER_REAL, args.timeout)
            if is_rpc:
                interactive.pi(child, args.prompt, args.confirm)
            else:
                interactive.opencode(args.prompt, lambda: len(steps) - 1 in turns)
            return 0
        except subprocess.TimeoutExpired:
            return 124
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()


if __name__ == "__main__":
    sys.exit(main())
