class HookError(Exception):
    """Why something was not done. Uncaught, it fails the call as an `error`; other exceptions trap."""


class NotGranted(HookError):
    """The manifest did not ask for it, or the operator did not grant it."""


class NotFound(HookError):
    """There is no such file, or no model."""


class OverLimit(HookError):
    """A size, rate or budget is spent."""
