//! What is at a workspace path, and what of it git could not restore. Needs the `status` grant.
//!
//! A path is absolute, or relative to the workspace. A link at its end is followed only if the path ends with `/`.
//! A path that is outside the workspace, or leads out of it, is `NotGranted`.

use crate::{Error, Result, glue::host::status};

/// What is at a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Nothing.
    #[default]
    Missing,
    /// Anything but a folder or a link.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
}

/// Paths of one sort.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Paths {
    /// The first 2,000, sorted and relative to the workspace. A folder ends with `/`.
    pub first: Vec<String>,
    /// How many there are in all.
    pub count: u32,
}

impl Paths {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether `first` has them all.
    pub fn is_complete(&self) -> bool {
        self.first.len() == self.count as usize
    }
}

/// What is at or below a path. A committed file that was only deleted is in no list, since git can restore it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// What is at the path itself.
    pub kind: Kind,
    /// The absolute path of the repository's top folder, which may be above the workspace.
    pub root: String,
    /// Whether something is at the path, and git ignores it as a whole.
    pub is_ignored: bool,
    /// How many files the last commit has there, changed since or not.
    pub committed: u32,
    /// Files that differ from the index, or have a conflict.
    pub unstaged: Paths,
    /// Files whose version in the index differs from the last commit.
    pub staged: Paths,
    /// Files that git neither tracks nor ignores.
    pub untracked: Paths,
    /// A folder that an ignore rule names is one entry. Asking about that folder lists what is directly in it.
    pub ignored: Paths,
    /// Each `.git`, such as `.git` or `vendor/lib/.git`. The other lists leave out what a repository below the path holds.
    pub repositories: Paths,
}

impl Status {
    /// Whether there are changes or untracked files. Ignored files and repositories are for the hook to judge.
    pub fn has_work(&self) -> bool {
        !(self.unstaged.is_empty() && self.staged.is_empty() && self.untracked.is_empty())
    }
}

fn own_kind(kind: status::Kind) -> Kind {
    match kind {
        status::Kind::Missing => Kind::Missing,
        status::Kind::File => Kind::File,
        status::Kind::Folder => Kind::Folder,
        status::Kind::Link => Kind::Link,
    }
}

fn own_status(report: status::Report) -> Status {
    let paths = |status::Paths { first, count }| Paths { first, count };
    Status {
        kind: own_kind(report.kind),
        root: report.root,
        is_ignored: report.is_ignored,
        committed: report.committed,
        unstaged: paths(report.unstaged),
        staged: paths(report.staged),
        untracked: paths(report.untracked),
        ignored: paths(report.ignored),
        repositories: paths(report.repositories),
    }
}

/// What is at a path. It needs no repository, and starts no process.
pub fn kind_of(path: &str) -> Result<Kind> {
    status::kind_of(path).map(own_kind).map_err(Error::from_host)
}

/// The status of a path in the nearest repository around it. `NotFound` if there is none.
pub fn of(path: &str) -> Result<Status> {
    status::of_path(path).map(own_status).map_err(Error::from_host)
}

/// The status of all that a shell could expand a glob to, and of the path that is spelled like the glob.
/// The kind is `Folder` if any match is one.
pub fn matching(glob: &str) -> Result<Status> {
    status::of_glob(glob).map(own_status).map_err(Error::from_host)
}
