"""The way to the generated bindings, which exist only inside the component."""

import codecs
import json
import sys
from importlib import import_module
from typing import Any

from ._error import HookError, NotFound, NotGranted, OverLimit

_REFUSALS = {"Error_NotGranted": NotGranted, "Error_NotFound": NotFound, "Error_OverLimit": OverLimit}


class _Absent:
    """Lets unit tests import a hook outside the component."""

    def __getattr__(self, name: str) -> Any:
        raise RuntimeError("the host is only there in the built hook; use `hookcage test`")


def binding(name: str) -> Any:
    return import_module(name) if sys.platform == "wasi" else _Absent()


def interface(name: str) -> Any:
    return binding(f"wit_world.imports.{name}")


results = binding("componentize_py_types")


def call(function: Any, *arguments: object) -> Any:
    """Calls a function of the host, and raises its refusal as a `HookError`."""
    try:
        return function(*(well_formed(one) if isinstance(one, str) else one for one in arguments))
    except results.Err as refusal:
        raise _REFUSALS.get(type(refusal.value).__name__, HookError)(refusal.value.value) from None


def well_formed(text: object) -> str:
    """Text as the host takes it, with U+FFFD for each lone surrogate."""
    if not isinstance(text, str):
        raise TypeError(f"expected a str, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError:
        units, _ = codecs.utf_16_le_encode(text, "surrogatepass")
        return codecs.utf_16_le_decode(units, "replace", True)[0]
    return text


def to_json(value: object) -> str:
    return well_formed(json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")))
