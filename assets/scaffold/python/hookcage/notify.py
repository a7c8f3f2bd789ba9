"""A line to the person. Needs the `notify` grant."""

from . import _host

_notify = _host.interface("notify")


def send(text: str) -> None:
    """Shows a line in the agent and on the desktop. A hook may send 6 a minute."""
    _host.call(_notify.send, text)
