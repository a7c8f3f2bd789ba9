"""Write a hookcage hook: in `hook.py`, derive a class named `Hook` from `hookcage.Hook`.

Every module but `log` and `time` needs a grant, which `hook.toml` asks for and the operator gives.
"""

from . import commands, http, log, model, notify, permit, state, status, time, transcript, workspace
from ._action import Action, Delete, Edit, Fetch, Read, Shell, Todo, TodoItem, Unknown, Write
from ._decision import Advise, Allow, Decision, Deny, Escalate, Modify
from ._error import HookError, NotFound, NotGranted, OverLimit
from ._event import Alias, Event, Model, Secret, Subagent
from ._hook import Hook

__all__ = [
    "Action",
    "Advise",
    "Alias",
    "Allow",
    "Decision",
    "Delete",
    "Deny",
    "Edit",
    "Escalate",
    "Event",
    "Fetch",
    "Hook",
    "HookError",
    "Model",
    "Modify",
    "NotFound",
    "NotGranted",
    "OverLimit",
    "Read",
    "Secret",
    "Shell",
    "Subagent",
    "Todo",
    "TodoItem",
    "Unknown",
    "Write",
    "commands",
    "http",
    "log",
    "model",
    "notify",
    "permit",
    "state",
    "status",
    "time",
    "transcript",
    "workspace",
]
