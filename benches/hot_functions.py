"""Writes build/hot-functions.txt: the functions that `adapt` runs, which the linker puts side by side.

    python3 benches/hot_functions.py

Run it after a large change to the way of a hook call, or to the compiler. It needs Linux on x86-64.
It builds the release binary, puts a breakpoint on every function, and notes those that are reached.
"""

import ctypes
import json
import os
import re
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BINARY = str(ROOT / "target/release/hookcage")
MAP = ROOT / "target/release/hookcage.map"
SECTION = re.compile(r"\s*(\w+)\s+\w+\s+(\w+)\s+\d+\s+.*/lib(\w+)-\w+\.rlib\(.*\):\((\.text\.\S+)\)")

TRACEME, PEEKUSER, POKEUSER, CONT, SETOPTIONS = 0, 3, 6, 7, 0x4200
TRACE_THREADS, ANY_THREAD, INSTRUCTION_POINTER, BREAKPOINT = 8, 0x40000000, 128, 0xCC

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


class Function(NamedTuple):
    line: str
    size: int


def build() -> dict[int, Function]:
    """Each function by its address. Its line has no hash, since those differ from build to build."""
    flags = ["--release", "--bin", "hookcage", "--", f"-Clink-arg=-Wl,-Map={MAP}"]
    subprocess.run(["cargo", "rustc", *flags], cwd=ROOT, check=True)
    functions = {}
    for found in filter(None, map(SECTION.match, MAP.read_text().splitlines())):
        address, size, library, section = found.groups()
        section = re.sub(r"(?<=17h)[0-9a-f]{16}E.*|\.llvm\..*", "", section)
        section = re.sub(r"(?<=Cs)[0-9a-zA-Z]{10,11}_", "*_", section)
        if int(size, 16):
            functions[int(address, 16)] = Function(f"{library} {section}", int(size, 16))
    return functions


def reached(functions: dict[int, Function], payload: Path, env: dict[str, str]) -> list[int]:
    child = os.fork()
    if not child:
        os.dup2(os.open(payload, os.O_RDONLY), 0)
        ptrace(TRACEME, 0, 0, 0)
        os.execve(BINARY, [BINARY, "adapt", "claude"], env)
    os.waitpid(child, 0)
    ptrace(SETOPTIONS, child, 0, TRACE_THREADS)
    memory, start = os.open(f"/proc/{child}/mem", os.O_RDWR), min(functions)
    code = os.pread(memory, max(functions) - start + 1, start)
    armed = bytearray(code)
    for address in functions:
        armed[address - start] = BREAKPOINT
    os.pwrite(memory, armed, start)
    seen: list[int] = []
    thread = child
    while True:
        ptrace(CONT, thread, 0, 0)
        thread, status = os.waitpid(-1, ANY_THREAD)
        if thread == child and not os.WIFSTOPPED(status):
            return seen
        address = ptrace(PEEKUSER, thread, INSTRUCTION_POINTER, 0) - 1
        if os.WSTOPSIG(status) == signal.SIGTRAP and address in functions:
            seen.append(address)
            os.pwrite(memory, bytes([code[address - start]]), address)
            ptrace(POKEUSER, thread, INSTRUCTION_POINTER, address)


def main() -> None:
    functions, hot = build(), set[str]()
    with tempfile.TemporaryDirectory() as home:
        project, payload, env = Path(home, "project"), Path(home, "payload"), {"HOME": home}
        (project / ".git").mkdir(parents=True)
        paths = str(ROOT / "assets/hooks/protect-paths.wasm")
        for added in (["builtin:command-guard"], [paths, "--user"], ["builtin:todo-gate", "--user"]):
            subprocess.run([BINARY, "add", "--yes", *added], cwd=project, env=env, check=True)
        captured = (ROOT / "tests/clients/payloads/claude/PreToolUse-shell.json").read_text()
        payload.write_text(json.dumps(json.loads(captured) | {"cwd": str(project)}))
        # The first calls fill the caches.
        for _ in range(30):
            subprocess.run([BINARY, "adapt", "claude"], input=payload.read_bytes(), env=env, check=True)
        hot.update(functions[address].line for address in reached(functions, payload, env))
    sizes = Counter[str]()
    for function in functions.values():
        sizes[function.line] += function.size
    # A generic function's line fits all of its instances, so the large groups go last.
    lines = sorted(hot, key=lambda line: (sizes[line] > 3000, line))
    (ROOT / "build/hot-functions.txt").write_text("\n".join(lines) + "\n")
    print(f"{len(lines)} lines, for {sum(sizes[line] for line in hot):,} bytes of code")


if __name__ == "__main__":
    main()
