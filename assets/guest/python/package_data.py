"""Keeps libraries' data files readable in a built hook, which has no file system.

A library such as jsonschema reads its data at first use. The usual ways to read a file still go to the system
first, and get the copy in memory where that finds nothing.
"""

import builtins
import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from typing import Any

# A package with more bytes of data than this keeps none.
_SIZE_LIMIT = 2 * 1024 * 1024
_NOT_DATA = (".py", ".pyi", ".pyc", ".typed", ".pyx", ".pxd", ".pxi", ".c", ".h", ".so", ".exe")
_SKIPPED_FOLDERS = {"__pycache__", "benchmarks", "test", "tests"}

_files: dict[str, bytes] = {}
_folders: dict[str, list[str]] = {}


def keep(folders: list[str]) -> None:
    """Stores the data of the packages in `folders` that have been imported."""
    for folder in folders:
        for name in sorted(os.listdir(folder)):
            if name in sys.modules and name not in sys.stdlib_module_names:
                _store(f"{folder}/{name}")
    if _files:
        builtins.open = io.open = _or_stored(io.open, _open)
        os.stat = _or_stored(os.stat, _stat)
        os.listdir = _or_stored(os.listdir, _listdir)
        os.scandir = _or_stored(os.scandir, _Listing)
        loader: Any = SourceFileLoader
        loader.get_data = _get_data


def _store(package: str) -> None:
    paths, size = [], 0
    for parent, folders, names in os.walk(package):
        folders[:] = sorted(set(folders) - _SKIPPED_FOLDERS)
        for path in (f"{parent}/{name}" for name in sorted(names) if not name.endswith(_NOT_DATA)):
            if os.path.isfile(path):
                paths.append(path)
                size += os.path.getsize(path)
        if size > _SIZE_LIMIT:
            return
    for path in paths:
        with open(path, "rb") as file:
            _files[path] = file.read()
        while path != package:
            path, name = os.path.split(path)
            if name not in _folders.setdefault(path, []):
                _folders[path].append(name)


def _or_stored(original: Callable[..., Any], stored: Callable[..., Any]) -> Any:
    def function(*arguments: Any, **options: Any) -> Any:
        try:
            return original(*arguments, **options)
        except FileNotFoundError:
            path = os.path.normpath(os.fsdecode(arguments[0])) if arguments else ""
            found = stored(path, *arguments[1:], **options) if path in _files or path in _folders else None
            if found is None:
                raise
            return found

    return function


def _open(path: str, mode: str = "r", buffering: int = -1, *text: Any, **options: Any) -> io.IOBase | None:
    if path not in _files or set(mode) - set("rbt"):
        return None
    content = io.BytesIO(_files[path])
    content.name = path
    return content if "b" in mode else io.TextIOWrapper(content, *text[:3], **options)


def _get_data(loader: object, path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _stat(path: str, **options: object) -> os.stat_result:
    mode = stat.S_IFREG | 0o444 if path in _files else stat.S_IFDIR | 0o555
    return os.stat_result((mode, 0, 0, 1, 0, 0, len(_files.get(path, b"")), 0, 0, 0))


def _listdir(path: str) -> list[str]:
    return list(_folders.get(path, ()))


class _Entry:
    """Stands for an `os.DirEntry`, which Python does not let a program make."""

    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, f"{folder}/{name}"

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self.path in _folders

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self.path in _files

    def is_symlink(self) -> bool:
        return False

    def is_junction(self) -> bool:
        return False

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return _stat(self.path)


class _Listing:
    """Stands for the result of `os.scandir`."""

    def __init__(self, path: str) -> None:
        self._entries = (_Entry(path, name) for name in _listdir(path))

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> "_Listing":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries.close()
