"""Clocks, in seconds."""

from . import _host

_wall = _host.interface("wall_clock")
_monotonic = _host.interface("monotonic_clock")


def now() -> float:
    """The time since 1970 began, in UTC."""
    moment = _wall.now()
    return float(moment.seconds + moment.nanoseconds / 1e9)


def elapsed() -> float:
    """The time since this call began. The call ends at `event.timeout_ms`."""
    return float(_monotonic.now() / 1e9)


def sleep(seconds: float) -> None:
    """Waits. This burns no fuel, but counts against the timeout."""
    with _monotonic.subscribe_duration(round(min(max(seconds * 1e9, 0), 2**63))) as timer:
        timer.block()
