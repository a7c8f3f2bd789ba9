"""Runs jobs with stop objections and a compaction against a real llama.cpp server, on each of its three APIs.

Usage: python3 run.py HOOKCAGE MODEL.gguf. `llama-server` must be on PATH; `convert.py` makes a small model.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

WINDOW = 1024
PATIENCE_SECONDS = 900
HOOK_SERVER = Path(__file__).resolve().parent.parent / "peers" / "scripted.py"

# One such objection fits the window, and two do not.
OBJECTION = "The greeting is not finished yet, so look at it again. " * 42 + "Then say hello."
PLAN = {"tools": {"work": ["worked"], "_Stop": [OBJECTION, OBJECTION, ""], "_PostCompact": ["Say hello."]}}

# A small model would otherwise repeat the objection until it runs out of tokens.
ONE_SENTENCE = "root ::= [A-Za-z] [A-Za-z ,]{1,40} [.!]"

APIS = {
    "Chat Completions": {"HOOKCAGE_PROVIDER": "openai", "OPENAI_COMPAT_API": "chat"},
    "Responses": {"HOOKCAGE_PROVIDER": "openai", "OPENAI_COMPAT_API": "responses"},
    "Messages": {"HOOKCAGE_PROVIDER": "anthropic"},
}


def is_ready(port: int) -> bool:
    try:
        connection = HTTPConnection("127.0.0.1", port, timeout=5)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False


@contextmanager
def llama_server(model: str) -> Iterator[str]:
    """Serves the model on loopback with one thread, and yields the address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size {WINDOW} --temp 0".split()
    flags += ["--grammar", ONE_SENTENCE]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(["llama-server", "--model", model, *flags], stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"llama-server did not start:\n{log.read()}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def run_job(hookcage: Path, address: str, api: str, knows_window: bool) -> bool:
    """Runs one job, prints what happened, and returns whether it ended well."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "hooks.jsonl")
        variables = APIS[api] | {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "ANTHROPIC_BASE_URL": address,
            "OPENAI_COMPAT_BASE_URL": f"{address}/v1",
            "HOOKCAGE_MODEL": "local",
            "HOOKCAGE_SYSTEM_PROMPT": "Answer in one short sentence.",
            "HOOKCAGE_MAX_CONTEXT_TOKENS": str(WINDOW if knows_window else 200_000),
            "HOOKCAGE_MAX_OUTPUT_TOKENS": "200",
            "HOOKCAGE_MAX_ROUNDS": "20",
            "HOOKCAGE_HOOK_TIMEOUT_MS": "60000",
            "MCP_HOOK_SERVERS": "gate",
        }
        server = shlex.join([sys.executable, str(HOOK_SERVER), str(log), json.dumps(PLAN)])
        job = subprocess.run(
            [hookcage, "agent", "--yes", "-p", "Say hello.", "--mcp", f"gate={server}"],
            cwd=folder,
            env=variables,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        messages = map(json.loads, log.read_text().splitlines() if log.exists() else [])
        calls = [message["params"]["name"] for message in messages if message["method"] == "tools/call"]
    compactions = job.stderr.count("The context was compacted.")
    overflowed = f"HOOKCAGE_MAX_CONTEXT_TOKENS={WINDOW}" in job.stderr
    checks = {
        "the job ends with status 0": job.returncode == 0,
        "the model answers": job.stdout.strip() != "",
        "two objections send it back": calls.count("_Stop") == 3,
        "the hook runs after each compaction": calls.count("_PostCompact") == compactions > 0,
        "only an unknown window overflows": overflowed != knows_window,
    }
    failed = [check for check, holds in checks.items() if not holds]
    window = "window set" if knows_window else "window unknown"
    print(f"{'FAILED' if failed else 'ok':7}{api:18}{window:16}{' '.join(calls)}", flush=True)
    if failed:
        print(f"Not so: {'; '.join(failed)}\n{job.stdout}\n{job.stderr}", flush=True)
    return not failed


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    hookcage = Path(sys.argv[1]).resolve()
    with llama_server(sys.argv[2]) as address:
        passed = [run_job(hookcage, address, api, knows) for api in APIS for knows in (True, False)]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
