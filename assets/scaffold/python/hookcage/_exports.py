"""What `hookcage build` makes the component from: it joins `hook.Hook` to the generated exports."""

import gc
import json
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

from . import log
from ._decision import Advise, Allow, Deny, Escalate, Modify
from ._error import HookError
from ._event import Event
from ._fields import T
from ._hook import Hook
from ._host import binding, results, to_json, well_formed
from ._snapshot import begin_call, import_tracking_generators

_DECIDED = {name for name in vars(Hook) if not name.startswith("_")} - {
    "stop",
    "subagent_stop",
    "post_compact",
}
_MESSAGE_LIMIT = 1000
_FRAMES_LIMIT = 32
_HOOK_FOLDER = __file__.removesuffix("hookcage/_exports.py")

_policy = binding("wit_world.exports.policy")
_Authored: Any = getattr(import_tracking_generators("hook"), "Hook", Hook)
if _Authored is Hook or not (isinstance(_Authored, type) and issubclass(_Authored, Hook)):
    raise TypeError("hook.py must define `class Hook(hookcage.Hook)`")

# The standard library imports these at first use, which is too late in a built hook.
for _codec in ("ascii", "latin_1", "utf_8_sig", "utf_16", "utf_16_be", "utf_16_le", "unicode_escape"):
    import_module(f"encodings.{_codec}")
if "datetime" in sys.modules:
    import_module("_strptime")


class Lifecycle:
    def stop(self, event: str) -> str:
        return _answer(event, _objection)

    def post_compact(self, event: str) -> str:
        return _answer(event, lambda parsed: _text("post_compact", parsed))


class Policy:
    def decide(self, event: str) -> object:
        return _answer(event, _decision)


def _text(method: str, event: Event) -> str:
    text = getattr(_Authored(), method)(event)
    if not isinstance(text, str | None):
        raise TypeError(f"{method} must return a str or None, not {type(text).__name__}")
    return well_formed(text or "")


def _objection(event: Event) -> str:
    return _text("subagent_stop" if event.event == "subagent_stop" else "stop", event)


def _decision(event: Event) -> object:
    match getattr(_Authored(), event.event)(event) if event.event in _DECIDED else None:
        case None | Allow():
            return _policy.Decision_Allow()
        case Advise(text):
            return _policy.Decision_Advise(well_formed(text))
        case Deny(reason):
            return _policy.Decision_Deny(well_formed(reason))
        case Modify(value, reason):
            return _policy.Decision_Modify(_policy.Change(to_json(value), well_formed(reason)))
        case Escalate(reason, value):
            carried = None if value is None else to_json(value)
            return _policy.Decision_Escalate(_policy.Question(well_formed(reason), carried))
        case other:
            raise TypeError(f"{event.event} must return a Decision or None, not {type(other).__name__}")


def _answer(event: str, method: Callable[[Event], T]) -> T:
    try:
        begin_call()
        # Parsing makes no garbage, so looking for it would only burn fuel.
        gc.disable()
        fields = json.loads(event)
        gc.freeze()
        gc.enable()
        return method(Event(fields if isinstance(fields, dict) else {}))
    except HookError as error:
        raise results.Err(well_formed(str(error))) from None
    except BaseException as error:
        _crash(error)


def _crash(error: BaseException) -> NoReturn:
    """A trap has no words, so the exception goes into the log first."""
    try:
        message = " ".join(str(error)[:_MESSAGE_LIMIT].splitlines())
        if isinstance(error, ModuleNotFoundError):
            message += "; import it at the top of the file"
        log.error("\n".join([f"{type(error).__name__}: {message}", *_frames(error)]))
    finally:
        os.abort()


def _frames(error: BaseException) -> list[str]:
    """Innermost first, without this file's."""
    frames: list[str] = []
    last_own = 0
    trace = error.__traceback__
    while trace:
        code = trace.tb_frame.f_code
        if code.co_filename != __file__:
            # The first folder is where the toolchain mounted the source.
            file = code.co_filename.split("/", 2)[-1]
            if code.co_filename.startswith(_HOOK_FOLDER) and not file.startswith("hookcage/"):
                last_own = len(frames)
            frames.append(f"  at {code.co_name} ({file}:{trace.tb_lineno})")
        trace = trace.tb_next
    # However deep a library went, the author needs the line that called it.
    if len(frames) - last_own > _FRAMES_LIMIT:
        return [*frames[: 1 - _FRAMES_LIMIT : -1], "  ...", frames[last_own]]
    return frames[::-1][:_FRAMES_LIMIT]
