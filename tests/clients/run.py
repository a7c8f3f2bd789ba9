#!/usr/bin/env python3
"""Shows the same hooks at work under four real clients, each on a scripted model, and prints a table.

Usage: tests/clients/run.py HOOKCAGE [CLIENT...]

It installs the pinned clients with npm. They run with no network but loopback, so it needs Linux.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROBE = HERE.parent / "guests/probe.wasm"
INSTALL = Path(os.environ.get("HOOKCAGE_TOOLS", Path.home() / ".cache/hookcage-ci")) / "clients"
CLIENTS = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
    "copilot": "@github/copilot@1.0.102",
}

# The broken hook makes a notice travel beside the denial, which some clients are strict about.
CONFIG = f"""
[[hook]]
name = "broken"
use = "{PROBE}"
events = ["pre_tool_call"]
on_timeout = "allow"
config = {{ answer = "panic", when = "denied.txt" }}

[[hook]]
name = "guard"
use = "{PROBE}"
events = ["pre_tool_call"]
config = {{ answer = "deny", when = "denied.txt", text = "that file is off limits" }}

[[hook]]
name = "objector"
use = "{PROBE}"
events = ["stop"]
config = {{ text = "Keep working." }}

[[hook]]
use = "builtin:runaway"
"""


def play(hookcage, client, steps, *flags):
    """Returns the exit status, the model's requests, the files that were made, and the audit log."""
    with tempfile.TemporaryDirectory() as scratch:
        home, project = Path(scratch, "home"), Path(scratch, "a project")
        (home / ".config/hookcage").mkdir(parents=True)
        project.mkdir()
        # Shared, so that each hook is compiled once.
        (INSTALL / "cache").mkdir(exist_ok=True)
        (home / ".cache").symlink_to(INSTALL / "cache")
        (home / ".config/hookcage/hookcage.toml").write_text(CONFIG)
        script = Path(scratch, "script.json")
        script.write_text(json.dumps(steps))
        env = {"HOME": str(home), "PATH": os.environ["PATH"]}
        subprocess.run([hookcage, "setup", client], cwd=project, env=env, check=True, capture_output=True)
        places = ["--project", project, "--home", home, "--bin", INSTALL / "node_modules/.bin"]
        drive = [sys.executable, HERE / "drive.py", client, "--script", script, "--timeout", "240"]
        done = subprocess.run([*drive, *places, *flags], capture_output=True, text=True)
        requests = [line for line in done.stdout.splitlines() if json.loads(line)["turn"] is not None]
        log = home / ".local/share/hookcage/audit.jsonl"
        calls = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
        return done.returncode, requests, {path.name for path in project.iterdir()}, calls


def check(hookcage, client):
    steps = [{"shell": "touch denied.txt"}, {"say": "Done."}, {"shell": "touch allowed.txt"}]
    status, requests, files, calls = play(hookcage, client, steps)
    answers = [(call["hook"], call["answer"] or call["failure"]) for call in calls]
    # The same command, which no hook stops, where the client itself has not approved the shell.
    _, asked, unapproved, _ = play(hookcage, client, steps[2:], "--no-approve")
    return {
        "a denied command was not run": "denied.txt" not in files and ("guard", "deny") in answers,
        "the model read why": len(requests) > 1 and "that file is off limits" in requests[1],
        "an objection kept it working": "allowed.txt" in files and "Keep working." in requests[2],
        "an endless objector was let go after three": len(requests) == 6,
        "an allowed command met the client's own rule": len(asked) > 1 and "allowed.txt" not in unapproved,
        "a runaway hook did not hang it": status == 0 and answers.count(("runaway", "out_of_fuel")) == 4,
    }


def main():
    hookcage, chosen = str(Path(sys.argv[1]).resolve()), sys.argv[2:] or list(CLIENTS)
    install = ["npm", "install", "--prefix", INSTALL, "--no-audit", "--no-fund", "--loglevel=error"]
    subprocess.run([*install, *CLIENTS.values()], check=True, stdout=sys.stderr)
    results = {client: check(hookcage, client) for client in chosen}
    print("| | " + " | ".join(chosen) + " |\n|---|" + "---|" * len(chosen))
    for row in results[chosen[0]]:
        print(f"| {row} | " + " | ".join("yes" if results[name][row] else "NO" for name in chosen) + " |")
    return int(not all(all(rows.values()) for rows in results.values()))


if __name__ == "__main__":
    sys.exit(main())
