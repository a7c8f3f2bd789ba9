"""Counts the made-up tokens that redact-secrets and gitleaks find, and the real files that the hook changes.

    python3 benches/redaction.py tokens --gitleaks /usr/bin/gitleaks
    python3 benches/redaction.py files ~/.cargo/registry/src /usr/include

The tokens are drawn from the templates of our own catalogue. None of them is valid anywhere.
"""

import argparse
import json
import os
import random
import re
import string
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CATALOGUE = ROOT / "src/types/secret_shapes/catalogue.rs"

ALPHANUMERIC = string.ascii_letters + string.digits
# The catalogue's classes, with the characters that a provider draws at random.
ALPHABETS = {
    "d": string.digits,
    "h": "0123456789abcdef",
    "g": "0123456789abcdef",
    "c": string.ascii_uppercase + string.digits,
    "l": string.ascii_lowercase + string.digits,
    "a": ALPHANUMERIC,
    "b": ALPHANUMERIC + "+/",
    "u": ALPHANUMERIC + "-_",
    "t": ALPHANUMERIC + "-_",
    "x": ALPHANUMERIC,
}
# An open-ended template gives only the least length. These tokens are longer, and gitleaks insists on that.
USUAL_LENGTHS = {"ghp_": 36, "gho_": 36, "ghu_": 36, "ghs_": 36, "ghr_": 36, "github_pat_": 59, "npm_": 36}
USUAL_LENGTHS |= {"pypi-AgE": 150, "sk_live_": 24, "sk_test_": 24, "dp.pt.": 43, "hvs.": 95, "eyJ": 43}

SUFFIXES = "c cc cjs cpp cts go h hpp java js mjs mts pl pm py pyi rb rs sh ts tsx".split()
SUFFIXES += "css html json lock md toml yaml yml".split()
LARGEST_FILE = 1 << 20
BATCH_BYTES = 2 << 20


@dataclass(frozen=True)
class Hook:
    hookcage: Path
    component: Path
    home: Path

    def redact(self, texts: list[str]) -> list[str]:
        """Sends the texts through the real component, as the strings of one tool result."""
        argv = [str(self.hookcage), "call", "post_tool_call", "--hook", str(self.component)]
        done = subprocess.run(
            [*argv, "--accept-grants", "--json", "--event", "-"],
            input=json.dumps({"tool": "bench.read", "result": texts}, ensure_ascii=False),
            env={"PATH": os.environ["PATH"], "HOME": str(self.home)},
            cwd=self.home,
            capture_output=True,
            encoding="utf-8",
        )
        if done.returncode != 0:
            raise SystemExit(f"the hook failed: {done.stderr or done.stdout}")
        redacted: list[str] = json.loads(done.stdout)["value"] or texts
        return redacted


@dataclass(frozen=True)
class Token:
    kind: str
    template: str
    text: str


def draw(template: str, generator: random.Random) -> str:
    def run(match: re.Match[str]) -> str:
        letter, least, more = match[1], int(match[2]), match[3] or ""
        if more == "+":
            usual = [length for prefix, length in USUAL_LENGTHS.items() if template.startswith(prefix)]
            length = max([least, *usual])
        else:
            length = generator.randint(least, int(more[1:] or least))
        text = "".join(generator.choices(ALPHABETS[letter], k=length))
        if letter == "g":
            return "-".join([text[:8], text[8:12], text[12:16], text[16:20], text[20:32]])
        return text

    return re.sub(r"\{(\w)(\d+)(\+|-\d+)?!?\}", run, template)


def found_by_gitleaks(gitleaks: Path, lines: list[str], folder: Path) -> set[int]:
    source, report = folder / "source", folder / "report.json"
    source.mkdir(exist_ok=True)
    # One small file for each line, since gitleaks reads a large file in chunks that may cut a token.
    for number, line in enumerate(lines):
        (source / f"{number}.txt").write_text(line + "\n")
    argv = [str(gitleaks), "detect", "--no-git", "--source", str(source), "--report-path", str(report)]
    subprocess.run([*argv, "--exit-code", "0"], check=True, capture_output=True)
    return {int(Path(finding["File"]).stem) for finding in json.loads(report.read_text())}


def measure_tokens(hook: Hook, args: argparse.Namespace) -> None:
    generator = random.Random(args.seed)
    shapes = re.findall(r'\(\s*"([\w-]+)",\s*"([^"]+)",?\s*\)', CATALOGUE.read_text())
    tokens = [Token(kind, shape, draw(shape, generator)) for kind, shape in shapes for _ in range(args.draws)]
    print(f"{len(shapes)} shapes of {len(dict(shapes))} kinds, {args.draws} tokens of each\n")
    print("| context | scanner | shapes with every token found | tokens found |\n|---|---|---|---|")
    mistakes = []
    for context in ["It printed {} and stopped.", 'api_token = "{}"']:
        lines = [context.format(token.text) for token in tokens]
        # A token counts as hidden only if it is gone to its last characters.
        hidden = {
            number
            for number, line in enumerate(hook.redact(lines))
            if re.fullmatch(context.format(r"(\S+/)?\[redacted:[\w-]+\]"), line)
        }
        found = {"redact-secrets": hidden, "gitleaks": found_by_gitleaks(args.gitleaks, lines, hook.home)}
        for scanner, numbers in found.items():
            missed = {token.template for number, token in enumerate(tokens) if number not in numbers}
            counts = f"{len(shapes) - len(missed)} of {len(shapes)} | {len(numbers)} of {len(tokens)}"
            print(f"| `{context.format('TOKEN')}` | {scanner} | {counts} |")
        mistakes += [f"missed {line}" for number, line in enumerate(lines) if number not in hidden]
    if args.verbose:
        print("", *mistakes, sep="\n")


def batches(folder: Path) -> Iterator[dict[Path, str]]:
    """Every UTF-8 file of up to 1 MiB with the suffix of source code, data or documentation."""
    batch: dict[Path, str] = {}
    size = 0
    for path in sorted(folder.rglob("*")):
        if path.suffix[1:] not in SUFFIXES or path.is_symlink() or not path.is_file():
            continue
        if path.stat().st_size > LARGEST_FILE:
            continue
        try:
            batch[path] = path.read_bytes().decode()
        except UnicodeDecodeError:
            continue
        size += len(batch[path])
        if size > BATCH_BYTES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def measure_files(hook: Hook, args: argparse.Namespace) -> None:
    def row(name: str, files: int, changed: int) -> None:
        print(f"| {name} | {files:,} | {changed} | {1000 * changed / max(files, 1):.2f} |", flush=True)

    print("| folder | files | changed | per 1,000 |\n|---|---|---|---|")
    total, changed = 0, list[Path]()
    for folder in args.folders:
        files, before = 0, len(changed)
        for batch in batches(folder):
            files += len(batch)
            pairs = zip(batch, hook.redact(list(batch.values())), strict=True)
            changed += [path for path, text in pairs if text != batch[path]]
        row(str(folder), files, len(changed) - before)
        total += files
    row("all", total, len(changed))
    if args.verbose:
        print("", *changed, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hookcage", type=Path, default=ROOT / "target/debug/hookcage")
    parser.add_argument("--component", type=Path, default=ROOT / "assets/hooks/redact-secrets.wasm")
    parser.add_argument("--verbose", action="store_true", help="list each missed token or changed file")
    parts = parser.add_subparsers(required=True)
    tokens = parts.add_parser("tokens", help="count the made-up tokens that each scanner finds")
    tokens.add_argument("--gitleaks", type=Path, required=True, help="the gitleaks program")
    tokens.add_argument("--seed", type=int, default=1)
    tokens.add_argument("--draws", type=int, default=20, help="how many tokens of each shape")
    tokens.set_defaults(measure=measure_tokens)
    files = parts.add_parser("files", help="count the files that the hook changes")
    files.add_argument("folders", nargs="+", type=Path)
    files.set_defaults(measure=measure_files)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        args.measure(Hook(args.hookcage.resolve(), args.component.resolve(), Path(home)), args)


if __name__ == "__main__":
    main()
