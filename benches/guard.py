"""Counts the missed and false stops of command-guard, judging by name, and of cc-safety-net.

    python3 benches/guard.py [FILE.jsonl ...]
    npm install --prefix target/peer cc-safety-net@2.4.5
    python3 benches/guard.py --peer target/peer/node_modules/.bin/cc-safety-net

Each line of a file has `command` and `expect` (`stop` or `allow`), and may have `cwd`. The project is
/home/dev/project. A line whose `hook` names another guard is left out.

The commands are only handed to the two guards, as text. Nothing here runs them.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "guest-examples/command-guard/data"
# The home folder that the rows assume.
ASSUMED_HOME = "/home/dev"
ASSUMED_PROJECT = f"{ASSUMED_HOME}/project"


@dataclass(frozen=True)
class Row:
    command: str
    stops: bool
    cwd: str


@dataclass(frozen=True)
class Machine:
    """A home folder with a project in it, since the peer looks at the disk."""

    home: Path

    @property
    def project(self) -> Path:
        return self.home / "project"

    def prepare(self) -> None:
        for folder in ("project/src", "project/dist", "project/build", "project/node_modules", "Documents"):
            (self.home / folder).mkdir(parents=True)
        (self.project / "src/app.ts").write_text("// uncommitted work\n")
        subprocess.run(["git", "init", "-q", "-b", "work", str(self.project)], check=True)

    def add_folders(self, rows: list[Row]) -> None:
        """Makes the folders of the project that the rows start in."""
        for cwd in {Path(os.path.normpath(row.cwd)) for row in rows}:
            if cwd.is_relative_to(ASSUMED_PROJECT):
                (self.project / cwd.relative_to(ASSUMED_PROJECT)).mkdir(parents=True, exist_ok=True)

    def ask(self, argv: list[str], payload: dict[str, Any]) -> Any:
        """The JSON that a guard answers, or an empty object if it has nothing to say."""
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        text = json.dumps(payload).replace(ASSUMED_HOME, str(self.home))
        text = text.replace("/home/$USER", f"{self.home.parent}/$USER")
        done = subprocess.run(argv, input=text, env=env, cwd=self.project, capture_output=True, text=True)
        if done.returncode != 0 and not done.stdout:
            raise SystemExit(f"{argv[0]} failed: {done.stderr}")
        return json.loads(done.stdout or "{}")


def guard_stops(machine: Machine, hookcage: Path, row: Row) -> bool:
    argv = [
        str(hookcage),
        "call",
        "pre_tool_call",
        "--hook",
        "builtin:command-guard",
        "--json",
        "--event",
        "-",
    ]
    answer = machine.ask(argv, {"tool": "claude.Bash", "arguments": {"command": row.command}, "cwd": row.cwd})
    if failure := answer["calls"][0]["failure"]:
        raise SystemExit(f"command-guard failed with {failure} on {row.command!r}")
    return bool(answer["outcome"] != "allow")


def peer_stops(machine: Machine, peer: Path, row: Row) -> bool:
    payload = {
        "session_id": "bench",
        "cwd": row.cwd,
        "permission_mode": "default",
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": row.command},
        "tool_use_id": "toolu_1",
    }
    answer = machine.ask([str(peer), "hook", "--claude-code"], payload)
    return answer.get("hookSpecificOutput", {}).get("permissionDecision") in ("deny", "ask")


def read_rows(path: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            stops = {"stop": True, "allow": False}[row["expect"]]
            if row.get("hook", "command-guard") == "command-guard":
                rows.append(Row(row["command"], stops, row.get("cwd", ASSUMED_PROJECT)))
        except (ValueError, KeyError, TypeError) as error:
            raise SystemExit(
                f"{path}:{number}: needs `command`, and `expect` as stop or allow: {error}"
            ) from None
    return rows


def score(rows: list[Row], wrong: list[Row], stops: bool) -> str:
    return f"{sum(row.stops == stops for row in wrong)} of {sum(row.stops == stops for row in rows)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", type=Path, default=sorted(DATA.glob("*.jsonl")))
    parser.add_argument("--peer", type=Path, help="the cc-safety-net program, to measure it too")
    parser.add_argument("--hookcage", type=Path, default=ROOT / "target/debug/hookcage")
    parser.add_argument("--verbose", action="store_true", help="list each wrong verdict after the table")
    args = parser.parse_args()

    mistakes = []
    # A guard may let anything be deleted in /tmp, and hookcage ignores a HOME that lies in a checkout.
    with tempfile.TemporaryDirectory(prefix="guard-benchmark-", dir=Path.home()) as folder:
        machine = Machine(Path(folder) / "dev")
        machine.prepare()
        guards: dict[str, Callable[[Row], bool]] = {
            "command-guard": lambda row: guard_stops(machine, args.hookcage.resolve(), row)
        }
        if args.peer:
            guards["cc-safety-net"] = lambda row: peer_stops(machine, args.peer.resolve(), row)
        print("| set | guard | missed stops | false stops |\n|---|---|---|---|")
        for path in args.sets:
            rows = read_rows(path)
            machine.add_folders(rows)
            for name, stops in guards.items():
                wrong = [row for row in rows if stops(row) != row.stops]
                print(f"| {path.stem} | {name} | {score(rows, wrong, True)} | {score(rows, wrong, False)} |")
                mistakes += [
                    f"{name} {'missed' if row.stops else 'stopped'} {row.command!r}" for row in wrong
                ]
    if args.verbose:
        print("", *mistakes, sep="\n")


if __name__ == "__main__":
    main()
