//! Walks a workspace to find files or compute its revision, skipping what `.gitignore` excludes.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tokio_util::sync::CancellationToken;

use super::refusal::{Refusal, Reply, blocking};
use crate::{
    platform::files::{self, Stamp},
    types::{pattern::PathPattern, text::among},
};

const FILE_LIMIT: usize = 500_000;

/// About how many files and folders [`Tree::surroundings`] looks at.
const SURROUNDINGS_LIMIT: usize = 20_000;

/// The start of the name of a folder in which a command rewrites a file's copy.
pub const SCRATCH_PREFIX: &str = ".hookcage-copy-";

const OUTPUTS: &str = ".git .idea .cache .next .DS_Store __pycache__ log logs tmp";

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
                let name = entry.file_name().to_string_lossy();
                !(is_dir
                    && (GENERATED_DIRS.contains(&&*name) || name.starts_with(SCRATCH_PREFIX) || is_cache()))
            })
            .build();
        for (seen, entry) in walk.flatten().enumerate() {
            check(cancel)?;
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
        Ok(self.snapshot(cancel)?.revision())
    }

    pub fn snapshot(&self, cancel: &CancellationToken) -> Reply<Snapshot> {
        let mut files = Vec::new();
        self.each_file(None, cancel, |path, entry| {
            files.push((hash(path), entry.metadata().ok().as_ref().map(Stamp::of)));
        })?;
        Ok(Snapshot(files))
    }

    /// Returns a token that changes with the files that a revision leaves out, such as installed packages and local
    /// settings. It covers only the entries nearest to the root, where an install always leaves a trace.
    pub fn surroundings(&self, cancel: &CancellationToken) -> Reply<String> {
        let (mut hasher, mut folders, mut seen) = (Sha256::new(), VecDeque::from([self.root.clone()]), 0);
        while let Some(folder) = folders.pop_front().filter(|_| seen < SURROUNDINGS_LIMIT) {
            check(cancel)?;
            let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(SURROUNDINGS_LIMIT);
            let mut entries: Vec<_> =
                entries.filter(|entry| !is_output(&entry.file_name().to_string_lossy())).collect();
            entries.sort_by_key(fs::DirEntry::file_name);
            seen += entries.len();
            for (path, metadata) in
                entries.iter().filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
            {
                if !metadata.is_dir() {
                    hasher.update(format!("{:?}", (hash(&path), Stamp::of(&metadata))));
                } else if !self.is_cache(&path) {
                    hasher.update(hash(&path).to_le_bytes());
                    folders.push_back(path);
                }
            }
        }
        Ok(hex::encode(&hasher.finalize()[..16]))
    }

    fn is_cache(&self, folder: &Path) -> bool {
        folder == self.skipped || files::is_cache_dir(folder)
    }
}

fn check(cancel: &CancellationToken) -> Reply<()> {
    if cancel.is_cancelled() { Err(Refusal::Failed("the call has ended".to_owned())) } else { Ok(()) }
}

/// Checks for the names of what running programs write all the time.
fn is_output(name: &str) -> bool {
    name.ends_with(".log") || name.starts_with(SCRATCH_PREFIX) || among(name, OUTPUTS)
}

fn hash(path: &Path) -> u64 {
    let digest = Sha256::digest(path.as_os_str().as_encoded_bytes());
    digest[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

/// The hash of each file's path, with its stamp.
pub struct Snapshot(Vec<(u64, Option<Stamp>)>);

/// The hashes of the paths that differ between two snapshots.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Changes {
    /// The files that were changed or deleted.
    pub old: BTreeSet<u64>,
    pub new: BTreeSet<u64>,
}

impl Snapshot {
    pub fn revision(&self) -> String {
        let mut hasher = Sha256::new();
        self.0.iter().for_each(|file| hasher.update(format!("{file:?}")));
        hex::encode(&hasher.finalize()[..16])
    }

    pub fn changes_since(&self, earlier: Self) -> Changes {
        let (mut earlier, mut changes): (HashMap<_, _>, _) =
            (earlier.0.into_iter().collect(), Changes::default());
        for (path, stamp) in &self.0 {
            match earlier.remove(path) {
                None => changes.new.insert(*path),
                Some(before) => before != *stamp && changes.old.insert(*path),
            };
        }
        changes.old.extend(earlier.into_keys());
        changes
    }
}
