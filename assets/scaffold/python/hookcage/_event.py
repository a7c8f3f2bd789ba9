from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ._action import Action, action
from ._fields import Fields, T, count, objects, typed


@dataclass
class Alias:
    """Two absolute names for one file or folder: a symbolic link, or a folder that a variable has moved."""

    path: str
    """The link, or the folder's usual place."""
    target: str
    """Where the file or folder really is."""


@dataclass
class Model:
    """A provider, such as `anthropic` or `openai`, and its name for a model."""

    provider: str
    model: str


@dataclass
class Secret:
    """Where a known secret stands: at `text[start:end]` of the string that `path` leads to."""

    path: str
    """A JSON pointer into the result or output; empty for the value itself."""
    start: int
    end: int
    name: str
    """The variable's name."""
    form: str
    """`plain`, `base64`, `hex` or `url`."""


@dataclass
class Subagent:
    """An agent that the main agent has started."""

    id: str
    type: str
    """Such as `Explore`."""


class Event:
    """What happened. A field that the event lacks, or that has another type, is empty."""

    def __init__(self, fields: Fields) -> None:
        """Reads an event as the host sends it. Unit tests can use this too."""
        self._fields = fields
        self.event = typed(fields, "event", str)
        """Its name, such as `pre_tool_call`."""
        self.job = typed(fields, "job", str)
        """The id of the prompt being worked on."""
        self.agent = typed(fields, "agent", str)
        """The agent's name, such as `claude`."""
        self.session = typed(fields, "session", str)
        """The conversation's id."""
        self.workspace = typed(fields, "workspace", str)
        """The project's root."""
        self.base = typed(fields, "base", str) or self.workspace
        """The folder at which `./` in the hook's config starts: a nested config's, or else `workspace`."""
        self.cwd = typed(fields, "cwd", str)
        """The folder that the agent works in."""
        self.home = typed(fields, "home", str)
        """The user's home folder."""
        self.store = typed(fields, "store", str)
        """The folder of hookcage's own stores."""
        self.config: dict[str, Any] = typed(fields, "config", dict)
        """The hook's own settings, with the defaults of its schema. See `setting`."""
        self.timeout_ms = count(fields, "timeout_ms")
        """How long this call may take in all."""
        self.tool = typed(fields, "tool", str)
        """On tool calls, `<source>.<tool>`. Prefer `actions`, which is the same under every agent."""
        self.arguments: Any = fields.get("arguments")
        """On tool calls, the arguments in the tool's own shape."""
        self.result: Any = fields.get("result")
        """On `post_tool_call`, what the tool answered."""
        self.failed = typed(fields, "failed", bool)
        """On `post_tool_call`, whether the tool reported an error."""
        self.input = typed(fields, "input", str)
        """On `job_start`, the prompt."""
        self.output = typed(fields, "output", str)
        """On stops and `job_end`, the model's answer."""
        self.rejections = count(fields, "rejections")
        """On stops, how often the model has been sent back so far."""
        self.request = typed(fields, "request", str)
        """For escalate-only hooks, the first 4 KiB of the job's prompt."""
        self.call_id = typed(fields, "call_id", str)
        """On tool calls, the agent's id of the call, if it gives one."""
        self.permission_mode = typed(fields, "permission_mode", str)
        """Such as `default` or `plan`, if the agent says."""
        self.branch = typed(fields, "branch", str)
        """The Git branch of the checkout, unless `HEAD` is detached."""
        self.source = typed(fields, "source", str)
        """On `session_start`, such as `startup`. On `job_start`, `agent` if the agent wrote the prompt."""
        self.trigger = typed(fields, "trigger", str)
        """On `pre_compact`, `auto` or `manual`."""
        self.instructions = typed(fields, "instructions", str)
        """On `pre_compact`, what the person asked the summary to keep."""
        self.kind = typed(fields, "kind", str)
        """On `notification`, what it is about, such as `permission_prompt` or `idle_prompt`."""
        self.title = typed(fields, "title", str)
        """On `notification`, its title."""
        self.message = typed(fields, "message", str)
        """On `notification`, its text."""
        self.background = typed(fields, "background", bool)
        """On stops, whether work is still running in the background."""
        self.usage = count(fields, "usage")
        """The tokens that the session has used so far, if the agent says."""

    @cached_property
    def subagent(self) -> Subagent | None:
        """The subagent that the event happens in, or is about."""
        known = self._fields.get("subagent")
        if not isinstance(known, dict):
            return None
        return Subagent(typed(known, "id", str), typed(known, "type", str))

    @cached_property
    def actions(self) -> list[Action]:
        """On tool calls, what the call does."""
        return [action(fields) for fields in objects(self._fields, "actions")]

    @cached_property
    def aliases(self) -> list[Alias]:
        """On tool calls, other names of the files and folders that the call may touch."""
        listed = objects(self._fields, "aliases")
        return [Alias(typed(one, "path", str), typed(one, "target", str)) for one in listed]

    @cached_property
    def secret_files(self) -> list[str]:
        """Before a tool call and on `job_start`, the absolute paths of the files that `[secrets]` lists."""
        return [path for path in typed(self._fields, "secret_files", list) if isinstance(path, str)]

    @cached_property
    def file_types(self) -> dict[str, list[str]]:
        """On tool calls, the files that each command with `paths` is made for, if that is known."""
        listed = typed(self._fields, "file_types", dict)
        return {name: typed(listed, name, list) for name in listed}

    @cached_property
    def agent_model(self) -> Model | None:
        """For escalate-only hooks, the agent's model, when it is known."""
        known = self._fields.get("agent_model")
        if not isinstance(known, dict):
            return None
        return Model(typed(known, "provider", str), typed(known, "model", str))

    @cached_property
    def secrets(self) -> list[Secret]:
        """With the `secrets` grant, where known secrets stand in `input`, `result` or `output`."""
        return [
            Secret(
                path=typed(span, "path", str),
                start=count(span, "start"),
                end=count(span, "end"),
                name=typed(span, "name", str),
                form=typed(span, "form", str),
            )
            for span in objects(self._fields, "secrets")
        ]

    def setting(self, name: str, kind: type[T]) -> T:
        """One value of `config`: a `str`, `int`, `float`, `bool`, `list` or `dict`, or else an empty one."""
        value = self.config.get(name)
        # JSON has one type of number.
        return typed({name: float(value) if kind is float and type(value) is int else value}, name, kind)

    def shell_commands(self) -> list[str]:
        """The shell commands that the call runs."""
        return self._of_actions("command", ("shell",))

    def written_paths(self) -> list[str]:
        """The files that the call writes or edits."""
        return self._of_actions("path", ("write", "edit"))

    def _of_actions(self, key: str, kinds: tuple[str, ...]) -> list[str]:
        # Making `actions` first would burn more fuel.
        listed = typed(self._fields, "actions", list)
        return [typed(one, key, str) for one in listed if type(one) is dict and one.get("kind") in kinds]
