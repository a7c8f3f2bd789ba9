"""Counts the planted bugs that `hookcage fuzz` finds, and any findings in the mended twins.

    source .ci/tools.sh
    PATH=$GUEST_RUST/bin:$PATH python3 benches/planted.py --hookcage target/release/hookcage

Each folder in benches/planted holds an author's files, with one sound case in cases/, and two files that the
fuzzer never sees: bug.toml is a case that shows the bug, and fix.toml is the replacement that makes the twin.

The modes are `case` (the hook with its sound case), `bare` (with no case at all) and `twin` (the twin with
the sound case). A bug is found when a saved finding fails on the hook and passes on its twin.

Seconds are processor seconds of the fuzzing process and its finished children, start-up included, so that
other work on the machine does not change the figures. They are read from /proc, so this needs Linux.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = {"rust": "src/lib.rs", "python": "hook.py", "js": "hook.js"}
MODES = ("case", "bare", "twin")
# In the mode `case`, each seed must find ten bugs of every twelve.
TARGET_FOUND, TARGET_OF = 10, 12
# A fuzzer that only waits spends no processor time, so the clock ends it after this many budgets.
PATIENCE = 20


@dataclass(frozen=True)
class Hook:
    folder: Path
    language: str
    kind: str
    source: str
    mended: str

    @property
    def name(self) -> str:
        return self.folder.name


@dataclass
class Run:
    hook: Hook
    mode: str
    seed: int
    # The seconds after which the planted bug was saved, if it was.
    found: float | None = None
    # The findings that are not the planted bug, each with what it does when it is replayed.
    others: list[str] = field(default_factory=list)

    def cell(self) -> str:
        if self.mode == "twin":
            return str(len(self.others))
        return "missed" if self.found is None else f"{self.found:.1f} s"


def read_hook(folder: Path) -> Hook:
    languages = [language for language, path in SOURCES.items() if (folder / path).is_file()]
    if len(languages) != 1 or len(list(folder.glob("cases/*.toml"))) != 1:
        raise SystemExit(f"{folder} must have one of {', '.join(SOURCES.values())}, and one case in cases/")
    source = (folder / SOURCES[languages[0]]).read_text()
    fix = tomllib.loads((folder / "fix.toml").read_text())
    if source.count(fix["old"]) != 1:
        raise SystemExit(f"{folder / 'fix.toml'}: `old` must stand exactly once in the source")
    return Hook(folder, languages[0], fix["kind"], source, source.replace(fix["old"], fix["new"]))


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


class Bench:
    """A hookcage binary, and the folder in which its builds are kept from one measurement to the next."""

    def __init__(self, hookcage: Path, work: Path) -> None:
        self.hookcage, self.work = hookcage.resolve(), work.resolve()
        self.digest = hashlib.sha256(self.hookcage.read_bytes()).hexdigest()
        self.env = {**os.environ, "HOOKCAGE_HOME": str(self.work / "home")}
        self.scaffolded: set[str] = set()
        (self.work / "scaffolds").mkdir(parents=True, exist_ok=True)

    def call(self, *arguments: str | Path, statuses: tuple[int, ...] = (0,)) -> str:
        argv = [str(word) for word in (self.hookcage, *arguments)]
        done = subprocess.run(argv, env=self.env, cwd=self.work, capture_output=True, text=True)
        if done.returncode not in statuses:
            raise SystemExit(f"{' '.join(argv)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def file(self, hook: Hook, mode: str) -> Path:
        return self.work / mode / hook.name / f"{hook.name}.wasm"

    def failures(self, case: Path, hook: Hook, mode: str) -> str:
        """What a case gets in place of what it expects. It is empty if the case passes."""
        report = json.loads(
            self.call("test", case, "--hook", self.file(hook, mode), "--json", statuses=(0, 1))
        )
        return "\n".join(line for result in report["cases"] for line in result["differences"])

    def scaffold(self, language: str) -> Path:
        """One folder builds all hooks of a language, since at another path cargo would start afresh."""
        folder = self.work / "scaffolds" / language
        if language not in self.scaffolded:
            earlier = folder.with_suffix(".earlier")
            shutil.rmtree(earlier, ignore_errors=True)
            if folder.exists():
                folder.rename(earlier)
            self.call("new", folder, "--lang", language)
            if (earlier / "target").exists():
                (earlier / "target").rename(folder / "target")
            # A build embeds the cases that it finds, and the mode `bare` must have none.
            shutil.rmtree(folder / "cases")
            self.scaffolded.add(language)
        return folder

    def build(self, hook: Hook, source: str, modes: tuple[str, ...], keep: bool) -> None:
        manifest = (hook.folder / "hook.toml").read_text()
        inputs = {"hookcage": self.digest, "manifest": manifest, "source": source}
        stamp = self.work / "stamps" / f"{hook.name}.{modes[0]}.json"
        built = json.loads(stamp.read_text()) if stamp.exists() else {}
        if (built | {"hookcage": self.digest} if keep else built) == inputs:
            return
        print(f"building {hook.name} ({modes[0]})", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        scaffold = self.scaffold(hook.language)
        (scaffold / "hook.toml").write_text(manifest)
        (scaffold / SOURCES[hook.language]).write_text(source)
        self.call("build", scaffold)
        for mode in modes:
            folder = self.file(hook, mode).parent
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(scaffold, folder, ignore=shutil.ignore_patterns("target"))
        (scaffold / f"{hook.name}.wasm").unlink()
        stamp.parent.mkdir(exist_ok=True)
        stamp.write_text(json.dumps(inputs))

    def prepare(self, hook: Hook, keep: bool) -> None:
        """Builds a hook and its twin, and checks that they differ as bug.toml says."""
        self.build(hook, hook.source, ("case", "bare"), keep)
        self.build(hook, hook.mended, ("twin",), keep)
        for mode in ("case", "twin"):
            cases = self.file(hook, mode).parent / "cases"
            shutil.rmtree(cases, ignore_errors=True)
            shutil.copytree(hook.folder / "cases", cases)
            if failures := self.failures(cases, hook, mode):
                raise SystemExit(f"{hook.name}: the sound case fails in the mode {mode}:\n{failures}")
        bug = hook.folder / "bug.toml"
        if failures := self.failures(bug, hook, "twin"):
            raise SystemExit(f"{bug} fails on the twin:\n{failures}")
        failures = self.failures(bug, hook, "case")
        if not any(failure in failures for failure in ("trap", "out_of_fuel", "memory", "deadline")):
            raise SystemExit(f"{bug} must end in a trap or a spent limit on the planted hook:\n{failures}")

    def judge(self, run: Run, finding: Path, seconds: float) -> None:
        if self.failures(finding, run.hook, "twin"):
            run.others.append(f"{finding} fails on the twin")
        elif run.mode != "twin" and self.failures(finding, run.hook, run.mode):
            run.found = seconds
        else:
            run.others.append(f"{finding} does not fail again")

    def fuzz(self, run: Run, budget: float) -> None:
        out = self.work / "findings" / f"{run.hook.name}-{run.mode}-{run.seed}"
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        argv = [str(self.hookcage), "fuzz", str(self.file(run.hook, run.mode)), "--out", str(out)]
        argv += ["--jobs", "1", "--seed", str(run.seed), "--seconds", str(budget * PATIENCE)]
        log = out / "output.txt"
        seen: set[Path] = set()
        with log.open("w") as output:
            fuzzer = subprocess.Popen(argv, env=self.env, cwd=self.work, stdout=output, stderr=output)
        try:
            while run.found is None:
                time.sleep(0.1)
                # Only `poll` reaps the process, so its times can be read until then.
                seconds = processor_seconds(fuzzer.pid)
                status = fuzzer.poll()
                if status not in (None, 0, 1):
                    raise SystemExit(f"{' '.join(argv)} ended with {status}:\n{log.read_text()}")
                if seconds >= budget:
                    fuzzer.kill()
                for finding in sorted(set(out.glob("fuzz-*.toml")) - seen):
                    seen.add(finding)
                    self.judge(run, finding, seconds)
                if seconds >= budget or status is not None:
                    break
        finally:
            fuzzer.kill()
            fuzzer.wait()
        print(f"{run.hook.name} ({run.mode}, seed {run.seed}): {run.cell()}", file=sys.stderr)


def report(runs: list[Run], hooks: list[Hook], mode: str, seeds: list[int]) -> bool:
    """Prints the table of one mode, and returns whether its target is met."""
    runs = [run for run in runs if run.mode == mode]
    print(f"\n| mode `{mode}` | kind | language | {' | '.join(f'seed {seed}' for seed in seeds)} |")
    print("|---" * (3 + len(seeds)) + "|")
    for hook in hooks:
        cells = " | ".join(run.cell() for run in runs if run.hook == hook)
        print(f"| {hook.name} | {hook.kind} | {hook.language} | {cells} |")
    if mode == "twin":
        counts = [sum(len(run.others) for run in runs if run.seed == seed) for seed in seeds]
        print(f"| findings | | | {' | '.join(map(str, counts))} |")
        return not any(counts)
    counts = [sum(run.found is not None for run in runs if run.seed == seed) for seed in seeds]
    print(f"| found | | | {' | '.join(f'{count} of {len(hooks)}' for count in counts)} |")
    return mode == "bare" or min(counts) * TARGET_OF >= len(hooks) * TARGET_FOUND


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hookcage", type=Path, default=ROOT / "target/release/hookcage")
    parser.add_argument(
        "--work", type=Path, default=ROOT / "target/planted", help="keeps builds and findings"
    )
    parser.add_argument("--folder", type=Path, default=ROOT / "benches/planted", help="holds the hooks")
    parser.add_argument("--hooks", nargs="+", metavar="NAME", help="only these hooks")
    parser.add_argument("--modes", nargs="*", choices=MODES, default=MODES, help="with none, only check")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--seconds", type=float, default=60, help="processor seconds for each run")
    parser.add_argument("--parallel", type=int, default=1, metavar="N", help="runs side by side")
    parser.add_argument("--keep-builds", action="store_true", help="reuse hooks that another binary built")
    args = parser.parse_args()
    if args.parallel < 1 or not args.seconds > 0:
        parser.error("--parallel and --seconds must be above 0")
    if not args.hookcage.is_file():
        parser.error(f"{args.hookcage} is not a file; build hookcage, or name it with --hookcage")

    names = args.hooks or [path.parent.name for path in args.folder.glob("*/fix.toml")]
    if not names:
        parser.error(f"{args.folder} holds no hook with a fix.toml")
    hooks = [read_hook(args.folder.resolve() / name) for name in set(names)]
    hooks.sort(key=lambda hook: (hook.kind, hook.name))
    modes, seeds = list(dict.fromkeys(args.modes)), list(dict.fromkeys(args.seeds))
    bench = Bench(args.hookcage, args.work)
    for hook in hooks:
        bench.prepare(hook, args.keep_builds)

    runs = [Run(hook, mode, seed) for mode in modes for seed in seeds for hook in hooks]
    with ThreadPoolExecutor(args.parallel) as pool:
        list(pool.map(lambda run: bench.fuzz(run, args.seconds), runs))
    met = [report(runs, hooks, mode, seeds) for mode in modes]
    if others := [other for run in runs for other in run.others]:
        print("\nFindings that are not a planted bug:", *others, sep="\n")
    if not all(met):
        raise SystemExit(f"missed: {TARGET_FOUND} of {TARGET_OF} on each seed, and no finding in a twin")


if __name__ == "__main__":
    main()
