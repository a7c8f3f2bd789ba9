"""A store that only this hook sees. Needs the `state` grant.

A call holds a scope from its first use to its end, so reading and then writing is atomic.
Writes are kept only if the call succeeds. Each scope holds 1 MiB.
"""

import json
from typing import Any

from . import _host, log

_state = _host.interface("state")


class Store:
    """One of the hook's stores. Its values are whatever JSON can hold."""

    def __init__(self, scope: str) -> None:
        self._scope = scope

    def get(self, key: str, default: Any = None) -> Any:
        """The value under a key, or `default`.

        One that is no JSON, or not of `default`'s type, is logged and counts as absent,
        so that a new version of the hook starts afresh and does not fail for ever.
        """
        text = _host.call(_state.get, _state.Scope[self._scope], key)
        if text is None:
            return default
        try:
            value = json.loads(text)
        except ValueError as error:
            log.warn(f"state `{key}`: {error}")
            return default
        if default is None or type(value) is type(default) or {type(value), type(default)} == {int, float}:
            return value
        log.warn(f"state `{key}`: expected {type(default).__name__}, found {type(value).__name__}")
        return default

    def set(self, key: str, value: object) -> None:
        """Puts a value under a key."""
        _host.call(_state.set, _state.Scope[self._scope], key, _host.to_json(value))

    def delete(self, key: str) -> None:
        """Takes a key out."""
        _host.call(_state.delete, _state.Scope[self._scope], key)


session = Store("SESSION")
"""The store of this conversation."""

workspace = Store("WORKSPACE")
"""The store that all conversations in this workspace share."""
