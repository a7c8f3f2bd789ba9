"""Commands whose argv the operator fixed. Needs the `commands` grant, by name."""

from dataclasses import dataclass
from typing import Any

from . import _host

_commands = _host.interface("commands")


@dataclass
class Output:
    """How a command ended. Past 1 MiB, the middle of each stream is dropped."""

    status: int | None
    """`None` if a signal or the time cap ended it."""
    stdout: str
    stderr: str

    @property
    def success(self) -> bool:
        """Whether it exited with 0."""
        return self.status == 0


@dataclass
class NotStarted:
    """It was never started in this workspace."""


@dataclass
class Running:
    """It has not ended yet."""


@dataclass
class Finished:
    """It has ended, and `workspace.revision()` was `revision` at that moment."""

    output: Output
    revision: str


Progress = NotStarted | Running | Finished


def run(name: str, *paths: str) -> Output:
    """Runs a command and waits for it.

    `paths` follow its argv; they must lie in the workspace, and the manifest must say `paths = true`.
    """
    return _output(_host.call(_commands.run, name, [_host.well_formed(path) for path in paths]))


def start(name: str, *paths: str) -> None:
    """Starts a command that outlives this call, in place of its last run in this workspace.

    The manifest must say `background = true`.
    """
    _host.call(_commands.start, name, [_host.well_formed(path) for path in paths])


def poll(name: str) -> Progress:
    """How the run that `start` began last is doing."""
    progress = _host.call(_commands.poll, name)
    if isinstance(progress, _commands.Progress_Finished):
        return Finished(_output(progress.value.output), progress.value.revision)
    return Running() if isinstance(progress, _commands.Progress_Running) else NotStarted()


def _output(ended: Any) -> Output:
    return Output(ended.status, ended.stdout, ended.stderr)
