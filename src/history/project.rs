//! Decides which lines of the audit log belong to a project.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    config::{
        checkout::{self, Checkout},
        project::workspace_of,
    },
    store::home::Home,
};

/// A project with its subfolders and all worktrees of its repository.
pub struct Project {
    pub root: PathBuf,
    /// The repository and its linked worktrees.
    others: Vec<PathBuf>,
}

impl Project {
    /// Returns the project that contains `cwd`, or else that folder itself.
    pub fn around(home: &Home, cwd: &Path) -> Self {
        let root = workspace_of(home, cwd);
        let Some(Checkout { repository, .. }) = Checkout::around(&root) else {
            return Self { root, others: Vec::new() };
        };
        // A line from a worktree names its repository, but a line from a submodule inside of one does not.
        let worktrees = fs::read_dir(repository.join(".git/worktrees")).into_iter().flatten().flatten();
        let pointers = worktrees.filter_map(|entry| checkout::read_pointer(&entry.path().join("gitdir"), ""));
        let roots = pointers.filter_map(|dot_git| dot_git.parent()?.canonicalize().ok());
        Self { root, others: roots.chain([repository]).collect() }
    }

    pub fn contains(&self, folder: &Path) -> bool {
        folder.starts_with(&self.root) || self.others.iter().any(|other| folder.starts_with(other))
    }
}
