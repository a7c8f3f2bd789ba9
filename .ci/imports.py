"""Checks that the imports of src/ point one way.

- A top-level module imports nothing from a higher layer of the diagram in docs/architecture.md.
- No files of a folder import each other in a cycle. A subfolder counts as one file.
- Only `hooks` names a back end, and only `dialects` names an agent.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

# Raw strings, strings, characters and comments, none of which can hold an import.
NOT_CODE = re.compile(r"""\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|//[^\n]*|/\*.*?\*/""", re.DOTALL)
TOKEN = re.compile(r"\w+|::|\S")

# The variants of these enums may be named only in the module that owns them.
OWNERS = {"Backend": "hooks", "Agent": "dialects"}


def read_layers(page: str) -> dict[str, int]:
    """Gives each module of the page's first diagram its depth. The top layer has depth 0."""
    diagram = page.split("```text\n")[1].split("```")[0]
    rows = [row.split("|")[1] for row in diagram.splitlines() if "|" in row]
    return {name: depth for depth, row in enumerate(rows) for name in row.split()}


def module_of(path: Path, src: Path) -> Module:
    parts = path.relative_to(src).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def read_paths(tokens: list[str], at: int, prefix: Module) -> tuple[list[Module], int]:
    """Reads `a::b` or `a::{b, c::d}`. Gives the paths, and the index of the next token."""
    if tokens[at] == "{":
        paths: list[Module] = []
        at += 1
        while tokens[at] != "}":
            more, at = read_paths(tokens, at, prefix)
            paths += more
            while tokens[at] not in ",}":
                at += 1
            at += tokens[at] == ","
        return paths, at + 1
    path = (*prefix, tokens[at])
    return read_paths(tokens, at + 2, path) if tokens[at + 1] == "::" else ([path], at + 1)


def imports(code: str, module: Module, modules: set[Module]) -> Iterator[Module]:
    """Yields the module of each path in the code that leads into this crate."""
    tokens = [*TOKEN.findall(code), ";", ";"]
    inline: list[tuple[str, int]] = []
    at = depth = 0
    while at < len(tokens) - 2:
        token = tokens[at]
        if token == "mod" and tokens[at + 2] == "{":
            inline.append((tokens[at + 1], depth))
        depth += (token == "{") - (token == "}")
        if token == "}" and inline and inline[-1][1] == depth:
            inline.pop()
        is_root = token in ("crate", "super", "self") or (*module, token) in modules
        if not is_root or tokens[at + 1] != "::" or tokens[at - 1] == "::":
            at += 1
            continue
        paths, at = read_paths(tokens, at, ())
        for path in paths:
            target = (*module, *(name for name, _ in inline))
            for part in path:
                target = {"crate": (), "super": target[:-1], "self": target}.get(part, (*target, part))
            while target not in modules:
                target = target[:-1]
            yield target


def problems(src: Path, layers: dict[str, int]) -> list[str]:
    files = {module_of(path, src): path for path in sorted(src.rglob("*.rs")) if path != src / "main.rs"}
    tops = {module[0] for module in files if module}
    found = [f"{name} is in src/ or in the diagram, but not in both" for name in sorted(tops ^ set(layers))]
    graphs: dict[Module, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for module, path in files.items():
        code = NOT_CODE.sub(" ", path.read_text())
        for enum, owner in OWNERS.items():
            if module[:1] != (owner,) and re.search(rf"\b{enum}::([A-Z][a-z]|[*{{])", code):
                found.append(f"{path} names a variant of {enum}, which only {owner} may do")
        for target in sorted(set(imports(code, module, set(files))) - {module}):
            if module and target and layers.get(target[0], len(layers)) < layers.get(module[0], 0):
                found.append(f"{path} imports {target[0]}, which is in a higher layer")
            shared = next(n for n in range(len(module) + 1) if module[: n + 1] != target[: n + 1])
            graphs[module[:shared]][(*module, "mod")[shared]].add((*target, "mod")[shared])
    for folder, graph in graphs.items():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            found.append(f"{src.joinpath(*folder)} has a cycle: {' -> '.join(reversed(error.args[1]))}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path("src"), read_layers(Path("docs/architecture.md").read_text()))) or None)
