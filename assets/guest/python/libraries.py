"""Keeps libraries' late imports working in a built hook, which has no files to import from.

A module that a library's function names in an `import` statement is imported at build time, so it costs a
call nothing and can read its package's data. A module that is less likely to be needed is only compiled, and
is imported from memory if a call asks for it.
"""

import codecs
import gc
import marshal
import opcode
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, FunctionType, ModuleType
from typing import Any

_IMPORT_NAME = opcode.opmap["IMPORT_NAME"]
_LOAD_CONST = opcode.opmap["LOAD_CONST"]
_DYNAMIC_IMPORTS = {"import_module", "__import__"}
_CODEC_USES = {"encode", "decode", "lookup"}

# These serve a person at a terminal, are large, or act as soon as they are imported.
_INTERACTIVE = set(
    "_pyrepl antigravity doctest pdb pydoc rlcompleter site test this tkinter unittest".split()
)
_PROGRAMS = {"__main__", "conftest", "test", "tests"}
_STANDARD_PROGRAMS = {"main", "_main", "_parse_args", "test", "_test", "_test_generator"}


def prepare(folders: list[str]) -> None:
    """Provides what the modules that were imported from `folders` may import later."""
    roots = tuple(folder.rstrip("/") + "/" for folder in folders)
    if not any(str(_globals_of(name).get("__file__")).startswith(roots) for name in list(sys.modules)):
        return
    # The SDK notes the random generators that a module makes, so that each call seeds them again.
    importer = _globals_of("hookcage._snapshot").get("import_tracking_generators", import_module)
    functions, compiled = _Functions(), _CompiledModules()
    imported = 0
    while imported != len(sys.modules):
        imported = len(sys.modules)
        now: list[str] = []
        later: list[str] = []
        for code, module, package in functions.new():
            if folder := next(filter(code.co_filename.startswith, roots), None):
                now += [name for name in _imports(code, package) if _is_at_hand(name, folder)]
                later += _computed_imports(code, module)
                _load_codecs(code)
                _load_lazy_attributes(code, module)
            elif _is_standard(module) and code.co_name not in _STANDARD_PROGRAMS:
                later += _imports(code, package)
        _import_all(now, importer)
        _import_all(compiled.add(later), importer)
    compiled.install()


def _import_all(names: list[str], importer: Callable[[str], ModuleType]) -> None:
    for name in filter(_is_wanted, dict.fromkeys(names)):
        # The library may well expect this import to fail, and it will fail in the call too.
        with suppress(BaseException):
            importer(name)


def _globals_of(name: str) -> dict[str, Any]:
    """Reads a module without waking one that loads itself on first use."""
    module = sys.modules.get(name)
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


class _Functions:
    """Finds the code of all functions, with the names of its module and its package."""

    def __init__(self) -> None:
        self._seen: dict[int, CodeType] = {}

    def new(self) -> list[tuple[CodeType, str, str]]:
        found = []
        for one in gc.get_objects():
            if type(one) is FunctionType and id(one.__code__) not in self._seen:
                module, package = (one.__globals__.get(key) or "" for key in ("__name__", "__package__"))
                for code in _with_inner(one.__code__):
                    self._seen[id(code)] = code
                    found.append((code, module, package))
        return found


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if type(inner) is CodeType:
            yield from _with_inner(inner)


def _is_standard(name: str) -> bool:
    return name.partition(".")[0] in sys.stdlib_module_names


def _is_wanted(name: str) -> bool:
    return name not in sys.modules and name.partition(".")[0] not in _INTERACTIVE and "__main__" not in name


def _imports(code: CodeType, package: str) -> Iterator[str]:
    """Yields the modules that the code's `import` statements name. `from a import b` gives `a` and `a.b`."""
    # Python would keep a copy of each `co_code` that is read, and `dis` is too slow for every function.
    if _IMPORT_NAME not in code._co_code_adaptive[::2]:  # type: ignore[attr-defined]
        return
    raw = code.co_code
    operations, arguments = raw[::2], raw[1::2]

    def argument(at: int) -> tuple[int, int]:
        """Returns the argument of an instruction, and the place of the instruction before it."""
        value, shift = arguments[at], 8
        while operations[at - 1] == opcode.EXTENDED_ARG:
            at -= 1
            value, shift = value | arguments[at] << shift, shift + 8
        return value, at - 1

    at = -1
    while (at := operations.find(_IMPORT_NAME, at + 1)) >= 0:
        name_index, before = argument(at)
        members_index, before = argument(before)
        level, _ = argument(before)
        if operations[before] == _LOAD_CONST:
            level = code.co_consts[level]
        base = package.rsplit(".", level - 1)[0] if level else ""
        name = ".".join(part for part in (base, code.co_names[name_index]) if part)
        yield name
        for member in code.co_consts[members_index] or ():
            # A package's attribute wins over its submodule of the same name.
            if member not in _globals_of(name):
                yield f"{name}.{member}"


def _is_at_hand(name: str, folder: str) -> bool:
    """A library's optional extras are not taken from whatever else is installed on this machine."""
    top = folder + name.partition(".")[0]
    return _is_standard(name) or os.path.isdir(top) or os.path.isfile(f"{top}.py")


def _load_codecs(code: CodeType) -> None:
    """Python imports a codec at its first use."""
    if not _CODEC_USES.isdisjoint(code.co_names):
        for text in code.co_consts:
            if type(text) is str and len(text) < 20 and text[:1].isalpha() and " " not in text:
                with suppress(Exception):
                    codecs.lookup(text)


def _load_lazy_attributes(code: CodeType, module: str) -> None:
    """A package's `__getattr__` imports its public names at their first use."""
    if code.co_qualname == "__getattr__" and not _DYNAMIC_IMPORTS.isdisjoint(code.co_names):
        for name in list(_globals_of(module).get("__all__", ())):
            with suppress(BaseException):
                getattr(sys.modules[module], name)


def _computed_imports(code: CodeType, module: str) -> Iterator[str]:
    """Yields what `import_module` may be asked for: the library's modules, and those that a string names."""
    if _DYNAMIC_IMPORTS.isdisjoint(code.co_names):
        return
    yield module.partition(".")[0] + ".*"
    for text in code.co_consts:
        if type(text) is str:
            name = text.partition("{")[0].partition("%")[0]
            if all(part.isidentifier() for part in name.removesuffix(".").split(".")):
                yield f"{name}*" if name.endswith(".") else name


class _CompiledModules:
    """An importer for modules that were compiled at build time. `a.*` stands for all the modules in `a`."""

    def __init__(self) -> None:
        self._modules: dict[str, tuple[ModuleSpec, bytes]] = {}
        self._tried: set[str] = set()
        self._pending: list[str] = []
        self._standard: list[str] = []

    def add(self, names: list[str]) -> list[str]:
        """Returns the standard modules that these need. Some of those read files as they are imported."""
        self._pending, self._standard = names, []
        while self._pending:
            self._add(self._pending.pop())
        return self._standard

    def install(self) -> None:
        self._modules = {name: stored for name, stored in self._modules.items() if name not in sys.modules}
        self._tried.clear()
        sys.meta_path.insert(0, self)

    def _add(self, name: str) -> None:
        if name in self._tried:
            return
        self._tried.add(name)
        parent, _, last = name.rpartition(".")
        if parent:
            self._add(parent)
        folders = self._folders_of(parent) if parent else sys.path
        if last == "*":
            self._pending += _submodules(parent, folders)
        elif folders and _is_wanted(name):
            # A module for another platform or Python version may not even compile.
            with suppress(Exception):
                self._compile(name, folders)

    def _folders_of(self, package: str) -> list[str]:
        if package in self._modules:
            return list(self._modules[package][0].submodule_search_locations or ())
        return list(_globals_of(package).get("__path__", ()))

    def _compile(self, name: str, folders: list[str]) -> None:
        spec = PathFinder.find_spec(name, folders)
        # `_pydecimal`, for one, is only there for a Python without `_decimal`.
        if spec is None or name.replace("_py", "_", 1) in sys.builtin_module_names:
            return
        code = compile("", name, "exec")
        if isinstance(spec.loader, SourceFileLoader):
            code = spec.loader.get_code(name) or code
        elif spec.submodule_search_locations is None:
            return
        else:
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        spec.loader = self  # type: ignore[assignment]
        self._modules[name] = spec, marshal.dumps(code)
        if _is_standard(name):
            # Following its functions from module to module would take in nearly all of the standard library.
            self._pending += _imports(code, spec.parent or "")
            return
        for inner in _with_inner(code):
            for needed in _imports(inner, spec.parent or ""):
                (self._standard if _is_standard(needed) else self._pending).append(needed)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self._modules[name][0] if name in self._modules else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(marshal.loads(self._modules[module.__name__][1]), module.__dict__)


def _submodules(package: str, folders: list[str]) -> Iterator[str]:
    for folder in filter(os.path.isdir, folders):
        for entry in sorted(os.listdir(folder)):
            name = entry.removesuffix(".py")
            if name.isidentifier() and name not in _PROGRAMS | {"__init__", "__pycache__"}:
                yield f"{package}.{name}" if entry.endswith(".py") else f"{package}.{name}.*"
