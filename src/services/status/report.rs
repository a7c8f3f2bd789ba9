//! Defines what a hook asks with the `status` grant, and what it is told.

use std::{collections::BTreeSet, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{services::refusal::Refusal, types::keyword::keywords};

/// The most paths in one list of a report.
pub const LIST_LIMIT: usize = 2000;

keywords! {
    pub enum Question {
        /// Only the report's `kind` is wanted, so git is not asked.
        Kind = "kind",
        Path = "path",
        Glob = "glob",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    pub question: Question,
    /// Relative to the workspace. It may hold `..`, whose meaning depends on the links before it.
    pub path: PathBuf,
    /// Whether a link at the end of the path is followed.
    pub follows: bool,
}

keywords! {
    /// What is at a path. Of several paths, a report gives the greatest.
    #[derive(Default)]
    pub enum Kind {
        #[default]
        Missing = "missing",
        File = "file",
        Link = "link",
        Folder = "folder",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    pub first: Vec<String>,
    pub count: u32,
}

impl From<BTreeSet<String>> for Paths {
    fn from(all: BTreeSet<String>) -> Self {
        let count = u32::try_from(all.len()).unwrap_or(u32::MAX);
        Self { first: all.into_iter().take(LIST_LIMIT).collect(), count }
    }
}

/// The fields are described in `wit/imports.wit`. While a report is put together, its lists are whole sets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Report<List = Paths> {
    pub kind: Kind,
    pub root: String,
    pub is_ignored: bool,
    pub committed: u32,
    pub unstaged: List,
    pub staged: List,
    pub untracked: List,
    pub ignored: List,
    pub repositories: List,
}

pub type Draft = Report<BTreeSet<String>>;

impl<List> Report<List> {
    pub fn lists(&self) -> [&List; 5] {
        [&self.unstaged, &self.staged, &self.untracked, &self.ignored, &self.repositories]
    }

    pub fn map<New>(self, mut change: impl FnMut(List) -> New) -> Report<New> {
        Report {
            kind: self.kind,
            root: self.root,
            is_ignored: self.is_ignored,
            committed: self.committed,
            unstaged: change(self.unstaged),
            staged: change(self.staged),
            untracked: change(self.untracked),
            ignored: change(self.ignored),
            repositories: change(self.repositories),
        }
    }
}

impl Report {
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.lists().into_iter().flat_map(|list| &list.first)
    }
}

pub fn no_repository() -> Refusal {
    Refusal::NotFound("the path is in no git repository".to_owned())
}
