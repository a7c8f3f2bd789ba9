"""Counts the statements and branches of the author's functions that a call runs, for the fuzzer.

`describe` runs at build time and does all the slow work. Nothing is monitored until the fuzzer calls `start`.
The SDK has imported `ast` already, so this module adds no other to the built hook.
"""

import ast
import gc
import json
import opcode
import sys
from collections.abc import Callable, Iterator
from sys import monitoring
from types import CodeType, FunctionType

# The first and the last line of a statement, without the statements inside it.
Span = tuple[int, int]

_WITHIN_A_LINE: Span = (0, 0)
_COUNT_LIMIT = 8
# Python reserves the other tool numbers for debuggers, profilers and the like.
_TOOL = 4
_ENTRY, _LINE = monitoring.events.PY_START, monitoring.events.LINE
_LEFT, _RIGHT = monitoring.events.BRANCH_LEFT, monitoring.events.BRANCH_RIGHT
_EVENTS = _ENTRY | _LINE | _LEFT | _RIGHT
_DISABLE = monitoring.DISABLE

_codes: list[CodeType] = []
_counts = bytearray()
_is_started = False


def describe(root: str) -> str:
    """Places probes in the modules that were imported from `root`, and returns `hookcage:probes`."""
    root = root.rstrip("/") + "/"
    paths = _source_files(root)
    codes = _function_codes(paths)
    probes = _Probes()
    words: list[str] = []
    patterns: list[str] = []
    for index, path in enumerate(paths):
        with open(path, "rb") as file:
            nodes = list(_walk(ast.parse(file.read(), path)))
        spans = _spans_by_line(nodes)
        for code in codes[path]:
            probes.add(index, code, spans)
        words += _words(nodes)
        patterns += _patterns(nodes)
    probes.install()
    description = {
        "format": 1,
        "files": [path.removeprefix(root) for path in paths],
        "probes": probes.places,
        "words": _distinct(words),
        "patterns": _distinct(patterns),
    }
    return json.dumps(description, separators=(",", ":"))


def start() -> None:
    global _is_started
    _is_started = True
    for code in _codes:
        monitoring.set_local_events(_TOOL, code, _EVENTS)


def counts() -> bytes:
    return bytes(_counts) if _is_started else b""


class _Probes:
    """Numbers the probes, and finds each by its event, its code and its line or offset."""

    def __init__(self) -> None:
        self.places: list[tuple[int, int, int]] = []
        # A code object is known by its `id`, since hashing one reads all of it.
        self._tables: dict[int, dict[int, dict[int, int]]] = {_ENTRY: {}, _LINE: {}, _LEFT: {}, _RIGHT: {}}

    def add(self, file: int, code: CodeType, spans: dict[int, Span]) -> None:
        def probe(event: int, place: int, span: Span) -> None:
            self._tables[event][id(code)][place] = len(self.places)
            self.places.append((file, *span))

        for table in self._tables.values():
            table[id(code)] = {}
        entry = 2 * code.co_code[::2].index(opcode.opmap["RESUME"])
        is_expression = code.co_name in ("<lambda>", "<genexpr>")
        # A statement is counted at the line where it starts to run, which need not be its first.
        starts: dict[Span, int] = {}
        for _, end, line in code.co_lines():
            if line and end > entry + 2:
                starts.setdefault(_WITHIN_A_LINE if is_expression else spans.get(line, (line, line)), line)
        for index, (span, line) in enumerate(starts.items()):
            # Python may report no line for a statement on the line of its `def` or `lambda`.
            if index == 0:
                probe(_ENTRY, entry, span)
            else:
                probe(_LINE, line, span)
        for source, _, _ in code.co_branches():
            probe(_LEFT, source, _WITHIN_A_LINE)
            probe(_RIGHT, source, _WITHIN_A_LINE)
        _codes.append(code)

    def install(self) -> None:
        _counts.extend(bytes(len(self.places)))
        if monitoring.get_tool(_TOOL) is None:
            monitoring.use_tool_id(_TOOL, "hookcage")
        for event, table in self._tables.items():
            monitoring.register_callback(_TOOL, event, _counter(table))
        # Python keeps the tables that it makes here, so each traced call finds them in the snapshot.
        for code in _codes:
            monitoring.set_local_events(_TOOL, code, _EVENTS)
            monitoring.set_local_events(_TOOL, code, 0)


def _counter(table: dict[int, dict[int, int]]) -> Callable[..., object]:
    def count(code: CodeType, place: int, _destination: int = 0) -> object:
        probe = table[id(code)].get(place)
        if probe is None or _counts[probe] >= _COUNT_LIMIT:
            return _DISABLE
        _counts[probe] += 1
        return None

    return count


def _source_files(root: str) -> list[str]:
    # A plain lookup would wake a module that loads itself on first use.
    paths = {
        object.__getattribute__(module, "__dict__").get("__file__")
        for module in list(sys.modules.values())
        if issubclass(type(module), type(sys))
    }
    own = [
        path
        for path in paths
        if isinstance(path, str)
        and path.startswith(root)
        and path.endswith(".py")
        and not path.startswith(f"{root}hookcage/")
    ]
    return sorted(own, key=lambda path: (path != f"{root}hook.py", path))


def _function_codes(paths: list[str]) -> dict[str, list[CodeType]]:
    """Finds each file's functions through the collector, since a decorator can hide one anywhere."""
    found: dict[str, dict[int, CodeType]] = {path: {} for path in paths}
    pending = [one.__code__ for one in gc.get_objects() if type(one) is FunctionType]
    while pending:
        code = pending.pop()
        if code.co_filename in found and not _is_annotation(code):
            found[code.co_filename][id(code)] = code
            pending += [inner for inner in code.co_consts if isinstance(inner, CodeType)]

    def place(code: CodeType) -> tuple[int, str, str]:
        return code.co_firstlineno, code.co_qualname, repr(list(code.co_positions()))

    return {path: sorted(codes.values(), key=place) for path, codes in found.items()}


def _is_annotation(code: CodeType) -> bool:
    """Python compiles annotations and type aliases to functions, which a hook does not call."""
    return code.co_name == "__annotate__" or code.co_varnames[:1] == (".format",)


def _walk(tree: ast.AST) -> Iterator[ast.AST]:
    """Yields each node before those inside it, and leaves out docstrings."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node
            pending += reversed(list(ast.iter_child_nodes(node)))


def _first_line(node: ast.stmt | ast.ExceptHandler | ast.match_case) -> int:
    if isinstance(node, ast.match_case):
        return node.pattern.lineno
    return min(one.lineno for one in [node, *getattr(node, "decorator_list", [])])


def _spans_by_line(nodes: list[ast.AST]) -> dict[int, Span]:
    spans: dict[int, Span] = {}
    for node in nodes:
        if isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            first = _first_line(node)
            inner = getattr(node, "body", None) or getattr(node, "cases", None)
            last = max(first, _first_line(inner[0]) - 1) if inner else getattr(node, "end_lineno", first)
            for line in range(first, last + 1):
                spans.setdefault(line, (first, last))
    return spans


def _text(node: ast.AST) -> str:
    """Returns a string or number literal as text, and nothing for any other node."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Constant(value=bytes(data)):
            return data.decode(errors="replace")
        case ast.Constant(value=bool()):
            return ""
        # Python refuses to print an integer of thousands of digits.
        case ast.Constant(value=int(number) | float(number)) if number < 1e300:
            return repr(number)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float()) as operand):
            return _text(operand) and f"-{_text(operand)}"
    return ""


def _in_source_order(nodes: list[ast.expr]) -> list[str]:
    return [_text(node) for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset))]


def _words(nodes: list[ast.AST]) -> list[str]:
    return _in_source_order([node for node in nodes if isinstance(node, ast.Constant | ast.UnaryOp)])


def _patterns(nodes: list[ast.AST]) -> list[str]:
    modules, functions = {"re"}, set()
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {name.asname for name in node.names if name.name == "re" and name.asname}
        elif isinstance(node, ast.ImportFrom) and node.module == "re":
            functions |= {name.asname or name.name for name in node.names if name.name != "escape"}

    def takes_a_pattern(function: ast.expr) -> bool:
        match function:
            case ast.Attribute(value=ast.Name(id=module), attr=name):
                return module in modules and name != "escape"
            case ast.Name(id=name):
                return name in functions
        return False

    found: list[ast.expr] = []
    for node in nodes:
        if isinstance(node, ast.Call) and takes_a_pattern(node.func):
            found += node.args[:1] or [named.value for named in node.keywords if named.arg == "pattern"]
    return _in_source_order(found)


def _distinct(texts: list[str]) -> list[str]:
    # The host's JSON parser refuses a lone surrogate.
    return list(dict.fromkeys(text.encode(errors="replace").decode() for text in texts if text))
