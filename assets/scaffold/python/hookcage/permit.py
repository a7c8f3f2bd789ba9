"""Skipping the agent's permission prompt. Needs the `permit` grant, from the user's own config."""

from . import _host

_permit = _host.interface("permit")


def request() -> None:
    """Asks that the event's tool call runs without a prompt.

    Call it from `pre_tool_call` or `permission_request`. It counts only if the hook then allows or advises,
    and if no other hook objects, changes the call or fails.
    """
    _host.call(_permit.request)
