"""Lines for the hook's author and operator. The model never reads them."""

from . import _host

_log = _host.interface("log")


def debug(message: object) -> None:
    """A line for whoever debugs the hook."""
    _host.call(_log.log, _log.Level.DEBUG, str(message))


def info(message: object) -> None:
    """A line about normal work."""
    _host.call(_log.log, _log.Level.INFO, str(message))


def warn(message: object) -> None:
    """A line about something odd."""
    _host.call(_log.log, _log.Level.WARN, str(message))


def error(message: object) -> None:
    """A line about something wrong."""
    _host.call(_log.log, _log.Level.ERROR, str(message))
