"""The program of the base component: it imports a hook at each build, and then passes each event to its SDK.

The toolchain imports this module once. It has the standard library only then, so the module saves a copy for
the builds.
"""

import gc
import json
import os
import random
import re
import sys
import traceback
from importlib import import_module
from typing import Any

from . import bytecode, import_errors, libraries, package_data, trace

Err = import_module("componentize_py_types").Err

_KEPT_FOLDER = os.path.dirname(os.path.dirname(__file__))
_OWN_FILES = (__file__, bytecode.__file__, "<frozen importlib", "/python/importlib/__init__.py")

_sdk: Any = None


class WitWorld:
    def hookcage_load(self, input: str) -> str:
        if _sdk:
            raise Err("the hook is loaded already")
        request = json.loads(input)
        root = request["root"]
        try:
            with bytecode.cached(root):
                return _load(root, request["packages"])
        except BaseException as error:
            raise Err(_explain(error, root)) from None

    def hookcage_trace(self) -> None:
        trace.start()

    def hookcage_edges_m0(self) -> bytes:
        return trace.counts()


class Lifecycle:
    def stop(self, event: str) -> object:
        return _begin_call().Lifecycle().stop(event)

    def post_compact(self, event: str) -> object:
        return _begin_call().Lifecycle().post_compact(event)


class Policy:
    def decide(self, event: str) -> object:
        return _begin_call().Policy().decide(event)


def _begin_call() -> Any:
    # The toolchain seeds this generator in an instance's first call, and the build has made that call.
    random.seed()
    return _sdk


def _load(root: str, packages: list[str]) -> str:
    global _sdk
    for name in [name for name in sys.modules if name.partition(".")[0] == __package__]:
        del sys.modules[name]
    sys.path[:] = ["/python", "/world", root, *packages, "/bundled"]
    sys.path_importer_cache.clear()
    _sdk = import_module("hookcage._exports")
    libraries.prepare(packages)
    package_data.keep(packages)
    probes = trace.describe(root)
    # The SDK freezes what exists in each call. That writes to each object that is not frozen yet, and so
    # would copy most pages of the snapshot.
    gc.collect()
    gc.freeze()
    return probes


def _explain(error: BaseException, root: str) -> str:
    """The traceback from the hook's first frame on, with paths that are relative to their mounts."""
    if explanation := import_errors.explain(error, root):
        return f"the hook cannot be imported: {explanation}"
    own = tuple(f'  File "{name}' for name in _OWN_FILES)
    text = "".join(part for part in traceback.format_exception(error) if not part.startswith(own))
    start = max(text.find(f'  File "{root}/hook.py"'), 0)
    return "the hook cannot be imported:\n" + re.sub(r'File "/\d+/', 'File "', text[start:])


def _save(folder: str) -> None:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        os.makedirs(_KEPT_FOLDER + parent)
        for name in files:
            with (
                open(f"{parent}/{name}", "rb") as source,
                open(f"{_KEPT_FOLDER}{parent}/{name}", "wb") as copy,
            ):
                copy.write(source.read())


sys.dont_write_bytecode = True
for _folder in ("/python", "/world", "/bundled"):
    _save(_folder)
