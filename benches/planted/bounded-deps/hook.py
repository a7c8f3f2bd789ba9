"""Sends the model back if a Poetry dependency has no upper bound."""

import tomllib
from typing import Any

import hookcage
from hookcage import Event, HookError, workspace

LARGEST_FILE = 12_000


def dependencies(text: str) -> dict[str, Any]:
    # The parser is slow, and it recurses.
    if text.count("[") + text.count("{") > 150 or text.count(".") > 500:
        raise HookError("pyproject.toml is too complex to check")
    try:
        table: Any = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise HookError(f"pyproject.toml does not parse: {error}") from None
    for key in ("tool", "poetry", "dependencies"):
        table = table.get(key)
        if not isinstance(table, dict):
            return {}
    return dict(table)


def is_open(constraint: Any) -> bool:
    return constraint.startswith(("*", ">")) and "<" not in constraint


class Hook(hookcage.Hook):
    def stop(self, event: Event) -> str | None:
        try:
            content = workspace.read("pyproject.toml")
        except hookcage.NotFound:
            return None
        if len(content) > LARGEST_FILE:
            raise HookError("pyproject.toml is too large to check")
        listed = dependencies(content.decode(errors="replace"))
        unbounded = [name for name, constraint in listed.items() if name != "python" and is_open(constraint)]
        if unbounded:
            return f"Give these dependencies an upper bound: {', '.join(unbounded)}."
        return None
