"""Explains why an import failed while a hook was being built."""

import os
import sys
from collections.abc import Iterator

_LIST = "requirements.txt, or under [project] dependencies in pyproject.toml"
_NATIVE_ENDINGS = (".so", ".pyd", ".dylib")

# The distributions whose names cannot be guessed from their modules'.
_DISTRIBUTIONS = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "jwt": "PyJWT",
    "markdown_it": "markdown-it-py",
    "pkg_resources": "setuptools",
    "yaml": "PyYAML",
}

_ALTERNATIVES = {
    "lxml": "The standard `xml.etree` works.",
    "orjson": "The standard `json` works.",
    "pydantic_core": "`pydantic<2` is pure Python, and so are `dataclasses` and `attrs`.",
    "regex": "The standard `re` works.",
    "rpds": "`jsonschema<4.18` does not need it.",
    "ssl": "For the network, use `hookcage.http`.",
    "ujson": "The standard `json` works.",
}


def explain(error: BaseException, root: str) -> str | None:
    """Returns the message for an error that a missing module caused. `root` is the author's folder."""
    errors = list(_with_causes(error))
    # A library often wraps the error in its own advice, so the first failure says most.
    failed = [one for one in errors if isinstance(one, ImportError) and one.name]
    for depth, cause in reversed(list(enumerate(errors))):
        if cause in failed and isinstance(cause, ImportError):
            files = [place for one in errors[: depth + 1] for place in _places(one)]
            chain = _chain(files, root.rstrip("/") + "/")
            if problem := _problem(cause, files[-1][0] if files else root, root, is_final=cause is failed[0]):
                headline, advice = problem
                return "\n".join([f"{headline}. It is imported through:", *chain, advice])
    return None


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _places(error: BaseException) -> Iterator[tuple[str, int]]:
    trace = error.__traceback__
    while trace:
        yield trace.tb_frame.f_code.co_filename, trace.tb_lineno
        trace = trace.tb_next


def _chain(places: list[tuple[str, int]], root: str) -> list[str]:
    """Lists one line of each file, from the author's first. A path starts below the folder's mount."""
    lines: dict[str, int] = {}
    for path, line in places:
        is_own = path.startswith(root) and not path.startswith(f"{root}hookcage/")
        if (lines or is_own) and path.startswith("/") and "/importlib/" not in path:
            lines[path] = line
    return [f"  {path.split('/', 2)[-1]}:{line}" for path, line in lines.items()]


def _problem(error: ImportError, importer: str, root: str, is_final: bool) -> tuple[str, str] | None:
    """Returns what is wrong and what to do. An error that is not final may have been handled."""
    member = getattr(error, "name_from", None)
    # A folder of type stubs can stand where a native module was, and then only its members are missing.
    name = f"{error.name}.{member}" if member and not _is_native(str(error.name)) else str(error.name)
    top = name.partition(".")[0]
    is_missing = isinstance(error, ModuleNotFoundError)
    alternative = f" {_ALTERNATIVES[top.lstrip('_')]}" if top.lstrip("_") in _ALTERNATIVES else ""
    if not is_final and not _is_native(name):
        return None
    if _is_native(name):
        return (
            f"{_owner(_stem(name)) or top} needs native code ({name}), which a Wasm hook cannot load",
            f"Use a pure-Python package or version instead.{alternative} "
            "A script hook can use native packages.",
        )
    if is_missing and top in sys.stdlib_module_names and name == top:
        # `ssl` is there, but not `_ssl`, which does its work.
        known = name.lstrip("_") if name.lstrip("_") in sys.stdlib_module_names else name
        return (
            f"{_importing_package(error) or 'it'} needs the standard module `{known}`, "
            "which Python for Wasm lacks",
            f"Do without that module, or use a package that does.{alternative} A script hook can use it.",
        )
    if is_missing and name == top:
        if not importer.startswith(root.rstrip("/") + "/") and (owner := _importing_package(error)):
            advice = f"{owner} does not declare it, or only as an extra. List its package in {_LIST}."
        else:
            package = f"`{_DISTRIBUTIONS[top]}`" if top in _DISTRIBUTIONS else "its package"
            advice = f"List {package} in {_LIST}, and the build fetches it."
        version = "{}.{}".format(*sys.version_info)
        return f"there is no module named `{name}` for the hook's Python {version}", advice
    return None


def _stem(module: str) -> str:
    return module.replace(".", "/") + "."


def _installed_files() -> Iterator[tuple[str, str, str]]:
    """Yields the folder, the distribution and the path of each installed file, also of one left out."""
    for folder in filter(os.path.isdir, sys.path):
        for entry in os.listdir(folder):
            if entry.endswith(".dist-info") and os.path.isfile(f"{folder}/{entry}/RECORD"):
                name, _, version = entry.removesuffix(".dist-info").partition("-")
                with open(f"{folder}/{entry}/RECORD", encoding="utf-8", errors="replace") as record:
                    for line in record:
                        yield folder, f"{name.replace('_', '-')} {version}", line.partition(",")[0]


def _is_native(module: str) -> bool:
    stem = _stem(module)
    return any(path.startswith(stem) and path.endswith(_NATIVE_ENDINGS) for _, _, path in _installed_files())


def _owner(stem: str) -> str | None:
    return next((owner for _, owner, path in _installed_files() if path.startswith(stem)), None)


def _importing_package(error: BaseException) -> str | None:
    """Returns the distribution of the innermost library in the traceback."""
    owners = {f"{folder.rstrip('/')}/{path}": owner for folder, owner, path in _installed_files()}
    return next((owners[path] for path, _ in reversed(list(_places(error))) if path in owners), None)
