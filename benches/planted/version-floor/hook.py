"""Denies a `pip install` of a release that is older than the team allows."""

import re
import shlex

import hookcage
from hookcage import Decision, Event

FLOORS = {"django": (4, 2, 16), "jinja2": (3, 1, 5), "requests": (2, 32), "urllib3": (2, 2, 2)}
PIN = re.compile(r"([A-Za-z0-9_.-]+)==([0-9]+(?:\.[0-9a-z]+)+)")
LONGEST_COMMAND = 2000


def release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


def requirements(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError:
        return []
    match words:
        case ["pip" | "pip3", "install", *rest] | ["uv", "pip", "install", *rest]:
            return [word for word in rest if not word.startswith("-")]
    return []


class Hook(hookcage.Hook):
    def pre_tool_call(self, event: Event) -> Decision | None:
        for command in event.shell_commands()[:5]:
            for requirement in requirements(command[:LONGEST_COMMAND]):
                pin = PIN.fullmatch(requirement)
                if not pin or pin[1].lower() not in FLOORS:
                    continue
                floor = FLOORS[pin[1].lower()]
                if release(pin[2]) < floor:
                    return hookcage.Deny(f"Use {pin[1]} {'.'.join(map(str, floor))} or later.")
        return None
