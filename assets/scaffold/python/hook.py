"""HOOK_NAME: a method for each event that hook.toml lists.

Each call gets a fresh instance, so keep what must last in `hookcage.state`.
Import at the top of a file: once the hook is built, nothing more can be imported.
"""

import hookcage
from hookcage import Decision, Event


class Hook(hookcage.Hook):
    def pre_tool_call(self, event: Event) -> Decision | None:
        """A tool is about to be called. Also: `Advise`, `Modify` and `Escalate`."""
        forbidden = event.setting("forbidden", list)
        for command in event.shell_commands():
            words = command.split(maxsplit=1)
            if words and words[0] in forbidden:
                return hookcage.Deny(f"`{words[0]}` is not used in this project")
        return hookcage.Allow()

    def stop(self, event: Event) -> str | None:
        """The model wants to end its turn. Text sends it back to work."""
        if "TODO" in event.output:
            return "Your answer says TODO. Finish that first."
        return None
