//! Visits the files that git's ignore rules leave in, on several threads.
//!
//! The walker of the `ignore` crate probes each folder for ignore files and looks each file up by its whole path. This
//! one takes what it can from a folder's listing, so a folder costs one read and a file at most one `stat`.

use std::{
    fs::{self, DirEntry},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Context;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use super::refusal::{Refusal, Reply, check_cancelled};

const FILE_LIMIT: usize = 500_000;

const THREAD_LIMIT: usize = 8;

/// The fewest entries of one folder that are worth handing to another thread.
const BATCH: usize = 512;

/// The rules of one ignore file, which take precedence over those of the folders above it.
struct Rules {
    own: Gitignore,
    outer: Option<Arc<Rules>>,
}

impl Rules {
    fn with_file(self: Arc<Self>, folder: &Path, name: &str) -> Arc<Self> {
        let (file, mut builder) = (folder.join(name), GitignoreBuilder::new(folder));
        // Opening a FIFO would wait for a writer.
        if !file.is_file() {
            return self;
        }
        // As in git, a bad line is skipped and the others hold.
        builder.add(file);
        match builder.build() {
            Ok(own) if !own.is_empty() => Arc::new(Self { own, outer: Some(self) }),
            _ => self,
        }
    }

    fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let all = std::iter::successors(Some(self), |rules| rules.outer.as_deref());
        let decisive = all.map(|rules| rules.own.matched(path, is_folder)).find(|found| !found.is_none());
        decisive.is_some_and(|found| found.is_ignore())
    }
}

struct Folder {
    path: PathBuf,
    rules: Arc<Rules>,
}

pub struct Walk<'a> {
    pub root: &'a Path,
    /// How many levels are read. One is the root's own files.
    pub depth: usize,
    pub skips_folder: &'a (dyn Fn(&Path) -> bool + Sync),
    pub cancel: &'a CancellationToken,
}

/// Gets a file's path below the root.
type Visit<'a, T> = &'a (dyn Fn(&Path, &DirEntry) -> Option<T> + Sync);

impl Walk<'_> {
    /// Returns what `visit` makes of each file, in no particular order. Links are not followed, and folders that are
    /// tagged as caches are left out.
    pub fn collect<T: Send>(&self, visit: Visit<'_, T>) -> Reply<Vec<T>> {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(THREAD_LIMIT));
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().context("cannot start threads")?;
        let global = Rules { own: GitignoreBuilder::new(self.root).build_global().0, outer: None };
        let mut level = vec![Folder { path: self.root.to_owned(), rules: Arc::new(global) }];
        let (mut found, seen) = (Vec::new(), AtomicUsize::new(0));
        for _ in 0..self.depth {
            if level.is_empty() {
                break;
            }
            let read: Vec<_> =
                pool.install(|| level.par_iter().map(|folder| self.read(folder, visit, &seen)).collect());
            level.clear();
            for folder in read {
                let (folders, files) = folder?;
                level.extend(folders);
                found.extend(files);
            }
        }
        Ok(found)
    }

    fn read<T: Send>(
        &self,
        folder: &Folder,
        visit: Visit<'_, T>,
        seen: &AtomicUsize,
    ) -> Reply<(Vec<Folder>, Vec<T>)> {
        self.check(seen, 0)?;
        let (mut entries, mut has_ignore_file, mut has_git) = (Vec::new(), false, false);
        for entry in fs::read_dir(&folder.path).into_iter().flatten().flatten() {
            let path = entry.path();
            match path.file_name().and_then(|name| name.to_str()) {
                Some("CACHEDIR.TAG") if folder.path != self.root => return Ok(Default::default()),
                Some(".gitignore") => has_ignore_file = true,
                Some(".git") => has_git = true,
                _ => {}
            }
            entries.push((path, entry));
        }
        let mut rules = folder.rules.clone();
        for (is_there, name) in [(has_git, ".git/info/exclude"), (has_ignore_file, ".gitignore")] {
            if is_there {
                rules = rules.with_file(&folder.path, name);
            }
        }
        let mut folders = Vec::new();
        entries.retain(|(path, entry)| {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder && !(self.skips_folder)(path) && !rules.ignore(path, true) {
                folders.push(Folder { path: path.clone(), rules: rules.clone() });
            }
            !is_folder
        });
        let below = folder.path.strip_prefix(self.root).unwrap_or(&folder.path);
        let visit_all = |batch: &[(PathBuf, DirEntry)]| -> Reply<Vec<T>> {
            let kept: Vec<_> = batch.iter().filter(|(path, _)| !rules.ignore(path, false)).collect();
            self.check(seen, kept.len())?;
            Ok(kept
                .into_iter()
                .filter_map(|(_, entry)| visit(&below.join(entry.file_name()), entry))
                .collect())
        };
        self.check(seen, folders.len())?;
        let mut files = Vec::new();
        for batch in entries.par_chunks(BATCH).map(visit_all).collect::<Vec<_>>() {
            files.extend(batch?);
        }
        Ok((folders, files))
    }

    fn check(&self, seen: &AtomicUsize, more: usize) -> Reply<()> {
        if seen.fetch_add(more, Ordering::Relaxed) + more > FILE_LIMIT {
            return Err(Refusal::OverLimit(format!("the workspace has more than {FILE_LIMIT} files")));
        }
        check_cancelled(self.cancel)
    }
}
