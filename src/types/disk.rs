//! Defines the questions about files that deriving a call's actions may ask.

use std::{
    fmt::Debug,
    path::{Path, PathBuf},
};

/// The files that an agent's tools work on. Some tools choose their file by what exists.
pub trait Disk: Debug + Sync {
    fn exists(&self, path: &Path) -> bool;

    /// Returns the files of this name in `dir` and in a bounded number of the folders below it.
    fn find(&self, dir: &Path, name: &str) -> Vec<PathBuf>;
}
