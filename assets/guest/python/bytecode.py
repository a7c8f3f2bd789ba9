"""Keeps the compiled code of libraries from one build of a hook to the next.

Python's own cache goes by a file's date and size, which two versions can share. This one goes by content.
"""

import marshal
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from types import CodeType
from typing import Any

_FOLDER = "/bytecode"
_HASH_SIZE = len(source_hash(b""))


@contextmanager
def cached(root: str) -> Iterator[None]:
    """Caches what is imported meanwhile, except for the author's files below `root`, which keep changing."""
    original = SourceFileLoader.source_to_code

    def source_to_code(loader: Any, source: Any, path: Any, *more: Any, **options: Any) -> CodeType:
        is_authored = str(path).startswith(f"{root}/") and not str(path).startswith(f"{root}/hookcage/")
        if is_authored or not isinstance(source, bytes):
            return original(loader, source, path, *more, **options)
        entry = f"{_FOLDER}/{source_hash(os.fsencode(path) + source).hex()}"
        return _read(entry) or _write(entry, original(loader, source, path, *more, **options))

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment]
    try:
        yield
    finally:
        del SourceFileLoader.source_to_code


def _read(entry: str) -> CodeType | None:
    with suppress(OSError), open(entry, "rb") as file:
        expected, data = file.read(_HASH_SIZE), file.read()
        if source_hash(data) == expected:
            code: CodeType = marshal.loads(data)
            return code
    return None


def _write(entry: str, code: CodeType) -> CodeType:
    data = marshal.dumps(code)
    with suppress(OSError), open(entry, "wb") as file:
        file.write(source_hash(data) + data)
    return code
