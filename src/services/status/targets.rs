//! Finds the real paths that a query names, without leaving the workspace.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use tokio_util::sync::CancellationToken;

use super::{
    glob::{ANY_FOLDERS, NameGlob},
    report::{Kind, Query, Question},
};
use crate::{
    services::refusal::{Refusal, Reply, check_cancelled},
    store::file,
    types::text::ShowPath,
};

/// The most folder entries that one glob is compared with.
const SEARCH_LIMIT: usize = 1_000_000;

/// Absolute paths with no link before their last part. None lies below another.
pub type Targets = BTreeMap<PathBuf, Kind>;

pub fn kind_of(path: &Path) -> io::Result<Kind> {
    Ok(match file::optional(path.symlink_metadata())? {
        None => Kind::Missing,
        Some(metadata) if metadata.is_dir() => Kind::Folder,
        Some(metadata) if metadata.is_symlink() => Kind::Link,
        Some(_) => Kind::File,
    })
}

/// Returns what a query matches, or else the missing path that it spells.
pub fn find(workspace: &Path, query: &Query, cancel: &CancellationToken) -> Reply<Targets> {
    let mut search = Search { workspace, query, cancel, seen: 0 };
    if query.question == Question::Glob {
        let mut matches = search.expand(true)?;
        let mut outer: Option<PathBuf> = None;
        matches.retain(|path, kind| {
            let is_kept =
                *kind != Kind::Missing && !outer.as_ref().is_some_and(|outer| path.starts_with(outer));
            if is_kept {
                outer = Some(path.clone());
            }
            is_kept
        });
        if !matches.is_empty() {
            return Ok(matches);
        }
    }
    search.expand(false)
}

struct Search<'a> {
    workspace: &'a Path,
    query: &'a Query,
    cancel: &'a CancellationToken,
    seen: usize,
}

impl Search<'_> {
    fn expand(&mut self, is_glob: bool) -> Reply<Targets> {
        let parts: Vec<&str> = self.query.path.iter().filter_map(|part| part.to_str()).collect();
        let mut paths = vec![self.workspace.to_owned()];
        for (index, (part, glob)) in parts.iter().zip(NameGlob::each(&parts)).enumerate() {
            let mut next = Vec::new();
            for path in paths {
                let folder = self.follow(path)?;
                if *part == ".." {
                    next.push(self.inside(folder.parent().map(Path::to_owned))?);
                } else if !is_glob || glob.is_literal() {
                    next.push(folder.join(part));
                } else if *part == ANY_FOLDERS && index + 1 < parts.len() {
                    next.extend(self.folders_below(folder)?);
                } else {
                    next.extend(
                        self.entries(&folder, |entry| glob.matches(&entry.file_name().to_string_lossy()))?,
                    );
                }
            }
            next.sort();
            next.dedup();
            paths = next;
        }
        let mut targets = Targets::new();
        for path in paths {
            let path = if self.query.follows { self.follow(path)? } else { path };
            let kind = kind_of(&path).map_err(|error| self.failure(&error))?;
            targets.insert(path, kind);
        }
        Ok(targets)
    }

    fn follow(&self, path: PathBuf) -> Reply<PathBuf> {
        check_cancelled(self.cancel)?;
        if path.is_symlink() { self.inside(path.canonicalize().ok()) } else { Ok(path) }
    }

    /// A dangling link is refused like one that leads out, so that a hook cannot probe for files outside.
    fn inside(&self, path: Option<PathBuf>) -> Reply<PathBuf> {
        path.filter(|path| path.starts_with(self.workspace)).ok_or_else(|| {
            let path = self.query.path.shown();
            Refusal::not_granted(format!("`{path}` leads out of the workspace, or through a broken link"))
        })
    }

    fn entries(&mut self, folder: &Path, keep: impl Fn(&fs::DirEntry) -> bool) -> Reply<Vec<PathBuf>> {
        let mut kept = Vec::new();
        for entry in
            file::optional(fs::read_dir(folder)).map_err(|error| self.failure(&error))?.into_iter().flatten()
        {
            let entry = entry.map_err(|error| self.failure(&error))?;
            check_cancelled(self.cancel)?;
            self.seen += 1;
            if self.seen > SEARCH_LIMIT {
                return Err(Refusal::OverLimit(format!("the glob searches more than {SEARCH_LIMIT} names")));
            }
            kept.extend(keep(&entry).then(|| entry.path()));
        }
        Ok(kept)
    }

    /// Returns a folder with all folders below it, but no `.git`.
    fn folders_below(&mut self, folder: PathBuf) -> Reply<Vec<PathBuf>> {
        let (mut found, mut unread) = (Vec::new(), vec![folder]);
        while let Some(folder) = unread.pop() {
            unread.extend(self.entries(&folder, |entry| {
                entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git"
            })?);
            found.push(folder);
        }
        Ok(found)
    }

    fn failure(&self, error: &io::Error) -> Refusal {
        Refusal::Failed(format!("{}: {error}", self.query.path.shown()))
    }
}
