"""Sends the model back if it has changed Python files since the tests last passed."""

import hookcage
from hookcage import Decision, Delete, Edit, Event, Shell, Write, state

MOST_FILES = 200
LONGEST_PATH = 500


def load() -> tuple[dict[str, int], str]:
    """How often each untested file was changed, and which was changed last."""
    saved = state.session.get("untested", {})
    edits, last = saved.get("edits"), saved.get("last")
    if not isinstance(edits, dict) or not isinstance(last, str) or len(edits) > MOST_FILES:
        return {}, ""
    return {path: count for path, count in edits.items() if type(count) is int}, last


class Hook(hookcage.Hook):
    def post_tool_call(self, event: Event) -> Decision | None:
        if event.failed:
            return None
        edits, last = load()
        for action in event.actions[:MOST_FILES]:
            match action:
                case Write(path) | Edit(path) if path.endswith(".py") and len(path) <= LONGEST_PATH:
                    if path in edits or len(edits) < MOST_FILES:
                        edits[path] = edits.get(path, 0) + 1
                        last = path
                case Delete(path):
                    edits.pop(path, None)
                case Shell(command) if command.startswith(("pytest", "python -m pytest")):
                    edits.clear()
        state.session.set("untested", {"edits": edits, "last": last})
        return None

    def stop(self, event: Event) -> str | None:
        edits, last = load()
        if not edits:
            return None
        return f"Run pytest: {len(edits)} files are untested, such as {last} ({edits[last]} changes)."
