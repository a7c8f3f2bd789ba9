"""What is at a workspace path, and what of it git could not restore. Needs the `status` grant.

A path is absolute, or relative to the workspace. A link at its end is followed only if the path ends with
`/`. A path that is outside the workspace, or leads out of it, raises `NotGranted`.
"""

from dataclasses import dataclass
from typing import Any, Literal

from . import _host

_status = _host.interface("status")

Kind = Literal["missing", "file", "folder", "link"]
_KINDS: tuple[Kind, ...] = ("missing", "file", "folder", "link")


@dataclass
class Paths:
    """Paths of one sort. It is false if there are none."""

    first: list[str]
    """The first 2,000, sorted and relative to the workspace. A folder ends with `/`."""
    count: int
    """How many there are in all."""

    def __bool__(self) -> bool:
        return self.count > 0


@dataclass
class Status:
    """What is at or below a path. A committed file that was only deleted is in no list."""

    kind: Kind
    """What is at the path itself."""
    root: str
    """The absolute path of the repository's top folder, which may be above the workspace."""
    is_ignored: bool
    """Whether something is at the path, and git ignores it as a whole."""
    committed: int
    """How many files the last commit has there, changed since or not."""
    unstaged: Paths
    """Files that differ from the index, or have a conflict."""
    staged: Paths
    """Files whose version in the index differs from the last commit."""
    untracked: Paths
    """Files that git neither tracks nor ignores."""
    ignored: Paths
    """A folder that an ignore rule names is one entry. Asking about it lists what is directly in it."""
    repositories: Paths
    """Each `.git`. The other lists leave out what a repository below the path holds."""

    @property
    def has_work(self) -> bool:
        """Whether there are changes or untracked files. It leaves out ignored files and repositories."""
        return bool(self.unstaged or self.staged or self.untracked)


def _own(report: Any) -> Status:
    lists = (report.unstaged, report.staged, report.untracked, report.ignored, report.repositories)
    paths = [Paths(list(one.first), one.count) for one in lists]
    return Status(_KINDS[report.kind.value], report.root, report.is_ignored, report.committed, *paths)


def kind_of(path: str) -> Kind:
    """What is at a path. It needs no repository, and starts no process."""
    index: int = _host.call(_status.kind_of, path).value
    return _KINDS[index]


def of(path: str) -> Status:
    """The status of a path in the nearest repository around it. Raises `NotFound` if there is none."""
    return _own(_host.call(_status.of_path, path))


def matching(glob: str) -> Status:
    """The status of all that a shell could expand a glob to, and of the path that is spelled like it."""
    return _own(_host.call(_status.of_glob, glob))
