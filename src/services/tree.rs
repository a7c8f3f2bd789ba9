//! Walks a workspace to find files or compute its revision, skipping what `.gitignore` excludes.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tokio_util::sync::CancellationToken;

use super::refusal::{Refusal, Reply, blocking};
use crate::{platform::files::Stamp, types::pattern::PathPattern};

const FILE_LIMIT: usize = 500_000;

/// Folders that tools write to as they run. Changes in them are not changes to the user's work.
const GENERATED_DIRS: [&str; 3] = [".git", "node_modules", "__pycache__"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Tree {
    pub root: PathBuf,
    /// Hookcage's data folder. It changes with every call, so it is skipped if it is inside the workspace.
    pub skipped: PathBuf,
}

impl Tree {
    /// Runs `walk` on a blocking thread, and cancels it when the returned future is dropped.
    pub async fn walk<T: Send + 'static>(
        self,
        walk: impl FnOnce(&Self, &CancellationToken) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let cancel = CancellationToken::new();
        let _guard = cancel.clone().drop_guard();
        blocking(move || walk(&self, &cancel)).await
    }

    fn each_file(
        &self,
        depth: Option<usize>,
        cancel: &CancellationToken,
        mut visit: impl FnMut(&Path, &ignore::DirEntry),
    ) -> Reply<()> {
        let skipped = self.skipped.clone();
        let walk = ignore::WalkBuilder::new(&self.root)
            .hidden(false)
            .parents(false)
            .require_git(false)
            .max_depth(depth)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| {
                let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
                let is_cache = || entry.path() == skipped || entry.path().join("CACHEDIR.TAG").exists();
                !(is_dir && (GENERATED_DIRS.iter().any(|name| entry.file_name() == *name) || is_cache()))
            })
            .build();
        for (seen, entry) in walk.flatten().enumerate() {
            if cancel.is_cancelled() {
                return Err(Refusal::Failed("the call has ended".to_owned()));
            }
            if seen > FILE_LIMIT {
                return Err(Refusal::OverLimit(format!("the workspace has more than {FILE_LIMIT} files")));
            }
            let is_file = entry.file_type().is_some_and(|kind| !kind.is_dir());
            if let Some(path) = entry.path().strip_prefix(&self.root).ok().filter(|_| is_file) {
                visit(path, &entry);
            }
        }
        Ok(())
    }

    pub fn find(&self, glob: &PathPattern, cancel: &CancellationToken) -> Reply<Vec<String>> {
        let matcher = glob.compile().map_err(anyhow::Error::from)?.compile_matcher();
        let depth = (!glob.as_str().contains("**")).then(|| glob.as_str().split('/').count());
        let mut found = Vec::new();
        self.each_file(depth, cancel, |path, _| {
            if let Some(path) = path.to_str()
                && matcher.is_match(path)
            {
                found.push(path.to_owned());
            }
        })?;
        Ok(found)
    }

    pub fn revision(&self, cancel: &CancellationToken) -> Reply<String> {
        let mut hasher = Sha256::new();
        self.each_file(None, cancel, |path, entry| {
            hasher.update(path.as_os_str().as_encoded_bytes());
            hasher.update(format!("\0{:?}", entry.metadata().ok().as_ref().map(Stamp::of)));
        })?;
        Ok(hex::encode(&hasher.finalize()[..16]))
    }
}
