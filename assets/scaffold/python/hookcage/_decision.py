"""A hook's answers to a tool call, a prompt or an answer."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Allow:
    """No opinion. It skips none of the agent's own rules."""


@dataclass
class Advise:
    """Go on, and tell the model this."""

    text: str


@dataclass
class Deny:
    """Do not go on."""

    reason: str


@dataclass
class Modify:
    """Go on with another value of the same JSON type. Needs the `modify` grant."""

    value: Any
    reason: str


@dataclass
class Escalate:
    """A person decides. A yes goes on with `value`, if there is one; that needs the `modify` grant."""

    reason: str
    value: Any = None


Decision = Allow | Advise | Deny | Modify | Escalate
