//! Sorts the files at some paths of one repository by what git could restore. In doubt, a file counts as work.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use anyhow::Context;
use tokio_util::sync::CancellationToken;

use super::{
    git::Git,
    report::{Draft, Kind},
    targets::{Targets, kind_of},
};
use crate::services::refusal::{Reply, cancellable, check_cancelled};

/// The most paths that git is asked about one by one, since it compares each file with each of them.
const PATHSPEC_LIMIT: usize = 64;

/// The most files that are hashed because the index tells git not to look at them. Further ones count as changed.
const HASHED_LIMIT: usize = 500;

const STATUS: [&str; 7] = [
    "status",
    "--porcelain",
    "-z",
    "--untracked-files=all",
    "--ignored=matching",
    "--no-renames",
    // Git would start another git in each submodule, under that one's config.
    "--ignore-submodules=all",
];

/// Except for `workspace` and `root`, its paths are relative to `root`.
pub struct Survey {
    workspace: PathBuf,
    root: PathBuf,
    targets: HashMap<PathBuf, Kind>,
    /// Whether an ignored folder that is a target stands for its entries.
    opens_ignored: bool,
    draft: Draft,
    /// The targets of which git has not said anything yet.
    unexplained: HashSet<PathBuf>,
    /// What git names as ignored, with whether it is a folder. It may lie above a target.
    ignored: HashMap<PathBuf, bool>,
    /// The folders that were searched for a `.git`.
    searched: HashSet<PathBuf>,
    /// What is at the folders above the files that were looked for.
    folders: HashMap<PathBuf, Kind>,
    /// The files that git was told not to look at, each with the id of its version in the index.
    unwatched: Vec<(PathBuf, Vec<u8>)>,
}

impl Survey {
    /// Adds the targets, which all belong to the checkout at `root`, to a report.
    pub async fn add(
        workspace: &Path,
        root: &Path,
        targets: Targets,
        opens_ignored: bool,
        draft: Draft,
    ) -> Reply<Draft> {
        let git = Git::open(root, workspace).await?;
        let relative = |(path, kind): (PathBuf, Kind)| Some((path.strip_prefix(root).ok()?.to_owned(), kind));
        let targets: HashMap<PathBuf, Kind> = targets.into_iter().filter_map(relative).collect();
        let pathspecs = pathspecs(targets.keys());
        let mut list = vec!["ls-files", "-z", "-v", "--stage"];
        list.extend(git.has_sparse_index.then_some("--sparse"));
        let (index, status) = tokio::try_join!(git.run(&list, &pathspecs), git.run(&STATUS, &pathspecs))?;
        let scratch = git.scratch().strip_prefix(root).ok().map(Path::to_owned);
        let mut survey = Self {
            workspace: workspace.to_owned(),
            root: root.to_owned(),
            unexplained: targets.keys().cloned().collect(),
            targets,
            opens_ignored,
            draft,
            ignored: HashMap::new(),
            searched: HashSet::new(),
            folders: HashMap::new(),
            unwatched: Vec::new(),
        };
        let mut survey = cancellable(move |cancel| {
            for record in records(&index) {
                check_cancelled(cancel)?;
                survey.read_index_entry(record).context("cannot read git's list of files")?;
            }
            for record in records(&status) {
                check_cancelled(cancel)?;
                survey.read_change(record, scratch.as_deref()).context("cannot read git's status")?;
            }
            survey.list_ignored().context("cannot list an ignored folder")?;
            survey.list_unexplained(cancel)?;
            Ok(survey)
        })
        .await?;
        survey.compare_unwatched(&git).await?;
        Ok(survey.draft)
    }

    /// Returns whether a path that git has named is at or below a target, and notes any `.git` beside it.
    fn takes(&mut self, path: &Path) -> bool {
        // An index can hold any text as a path.
        let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        let Some(target) = path.ancestors().find(|above| is_plain && self.targets.contains_key(*above))
        else {
            return false;
        };
        self.unexplained.remove(target);
        // Git says nothing about a `.git` in a folder with tracked files, or about one that is damaged.
        for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(target)) {
            if self.searched.contains(folder) {
                break;
            }
            self.searched.insert(folder.to_owned());
            self.note_repository(folder);
        }
        true
    }

    fn note_repository(&mut self, folder: &Path) -> bool {
        let dot_git = folder.join(".git");
        let is_there =
            self.root.join(&dot_git).symlink_metadata().is_ok() && self.occupant(folder) == Kind::Folder;
        if is_there {
            self.draft.repositories.insert(self.name(&dot_git, false));
        }
        is_there
    }

    /// Returns what git would replace if it restored a path: what is there, or a link for anything that stands where
    /// a folder above it should be.
    fn occupant(&mut self, path: &Path) -> Kind {
        let look = |path: &Path| kind_of(&self.root.join(path)).unwrap_or(Kind::Link);
        let above: Vec<&Path> = path.ancestors().skip(1).collect();
        for folder in above.into_iter().rev() {
            match self.folders.entry(folder.to_owned()).or_insert_with(|| look(folder)) {
                Kind::Folder => {}
                Kind::Missing => return Kind::Missing,
                Kind::File | Kind::Link => return Kind::Link,
            }
        }
        look(path)
    }

    fn name(&self, path: &Path, is_folder: bool) -> String {
        let full = self.root.join(path);
        let name = full.strip_prefix(&self.workspace).unwrap_or(path).to_string_lossy();
        if is_folder { format!("{}/", if name.is_empty() { "." } else { &name }) } else { name.into_owned() }
    }

    /// Reads a record such as `H 100644 ID 0\tPATH`.
    fn read_index_entry(&mut self, record: &[u8]) -> Option<()> {
        let (fields, path) = record.split_at(record.iter().position(|byte| *byte == b'\t')?);
        let mut fields = fields.split(|byte| *byte == b' ');
        let (tag, mode, id, stage) =
            (*fields.next()?.first()?, fields.next()?, fields.next()?, fields.next()?);
        let path = Path::new(OsStr::from_bytes(&path[1..]));
        if !self.takes(path) {
            return Some(());
        }
        // In a conflict, stage 2 is the last commit's side.
        self.draft.committed += u32::from(matches!(stage, b"0" | b"2"));
        let (is_submodule, is_unwatched) = (mode == b"160000", tag == b'S' || tag.is_ascii_lowercase());
        if !is_submodule && !is_unwatched {
            return Some(());
        }
        match self.occupant(path) {
            Kind::Missing => {}
            // Git does not look into a submodule that was never checked out, or a folder of a sparse index.
            Kind::Folder => {
                let is_empty =
                    fs::read_dir(self.root.join(path)).is_ok_and(|mut entries| entries.next().is_none());
                if !is_empty && !self.note_repository(path) {
                    self.draft.untracked.insert(self.name(path, true));
                }
            }
            Kind::File if self.unwatched.len() < HASHED_LIMIT && self.root.join(path).is_file() => {
                self.unwatched.push((path.to_owned(), id.to_owned()));
            }
            Kind::File | Kind::Link => _ = self.draft.unstaged.insert(self.name(path, false)),
        }
        Some(())
    }

    /// Reads a record such as `XY PATH`, where X is about the index and Y about the file.
    fn read_change(&mut self, record: &[u8], scratch: Option<&Path>) -> Option<()> {
        let [index, file, b' ', path @ ..] = record else { return None };
        let (is_folder, path) = path.strip_suffix(b"/").map_or((false, path), |path| (true, path));
        let path = Path::new(OsStr::from_bytes(path));
        if scratch.is_some_and(|scratch| path.starts_with(scratch)) {
            return Some(());
        }
        if *index == b'!' {
            self.ignored.insert(path.to_owned(), is_folder);
            return Some(());
        }
        if !self.takes(path) {
            return Some(());
        }
        let name = self.name(path, is_folder);
        match (index, file) {
            (b'?', _) if is_folder && self.note_repository(path) => {}
            (b'?', _) => _ = self.draft.untracked.insert(name),
            (b'U', _) | (_, b'U') | (b'A', b'A') | (b'D', b'D') => _ = self.draft.unstaged.insert(name),
            _ => {
                let (is_new, is_removed) = (*index == b'A' || *file == b'A', *index == b'D');
                self.draft.committed =
                    (self.draft.committed + u32::from(is_removed)).saturating_sub(is_new.into());
                // Undoing a deletion loses nothing, unless something else has taken the file's place.
                let mut is_work = |change: u8| match change {
                    b' ' => false,
                    b'D' => self.occupant(path) != Kind::Missing,
                    _ => true,
                };
                let (is_staged, is_unstaged) = (is_work(*index), is_work(*file));
                self.draft.staged.extend(is_staged.then(|| name.clone()));
                self.draft.unstaged.extend(is_unstaged.then_some(name));
            }
        }
        Some(())
    }

    fn list_ignored(&mut self) -> io::Result<()> {
        let mut ignored = std::mem::take(&mut self.ignored);
        let mut whole = Vec::new();
        for (target, kind) in self.targets.iter().filter(|(_, kind)| **kind != Kind::Missing) {
            if target.ancestors().any(|above| ignored.contains_key(above)) {
                whole.push((target.clone(), *kind == Kind::Folder));
            } else {
                self.draft.is_ignored = false;
            }
        }
        for (target, is_folder) in whole {
            if !(is_folder && self.opens_ignored) {
                ignored.insert(target, is_folder);
                continue;
            }
            ignored.remove(&target);
            self.unexplained.remove(&target);
            for entry in fs::read_dir(self.root.join(&target))? {
                let entry = entry?;
                ignored.insert(target.join(entry.file_name()), entry.file_type()?.is_dir());
            }
        }
        for (path, is_folder) in ignored {
            if self.takes(&path) {
                self.draft.ignored.insert(self.name(&path, is_folder));
                if is_folder {
                    self.note_repository(&path);
                }
            }
        }
        Ok(())
    }

    /// Counts a target as untracked if it holds a file although git has named none. That happens in a submodule that was
    /// never checked out, and where the file system takes another letter case than git does.
    fn list_unexplained(&mut self, cancel: &CancellationToken) -> Reply<()> {
        for target in std::mem::take(&mut self.unexplained) {
            let kind = self.targets[&target];
            let holds_file = match kind {
                Kind::Missing => false,
                Kind::File | Kind::Link => true,
                Kind::Folder => {
                    let is_top = self.note_repository(&target) && target.as_os_str().is_empty();
                    !is_top && holds_file(self.root.join(&target), cancel)?
                }
            };
            if holds_file {
                self.draft.untracked.insert(self.name(&target, kind == Kind::Folder));
            }
        }
        Ok(())
    }

    async fn compare_unwatched(&mut self, git: &Git) -> Reply<()> {
        if self.unwatched.is_empty() {
            return Ok(());
        }
        let (paths, ids): (Vec<PathBuf>, Vec<Vec<u8>>) =
            std::mem::take(&mut self.unwatched).into_iter().unzip();
        let hashes = git.run(&["hash-object"], &paths).await?;
        let mut hashes = hashes.split(|byte| *byte == b'\n');
        for (path, id) in paths.iter().zip(ids) {
            if hashes.next() != Some(&id) {
                self.draft.unstaged.insert(self.name(path, false));
            }
        }
        Ok(())
    }
}

fn records(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// Returns a few paths that cover all targets. No paths stand for the whole checkout.
fn pathspecs<'a>(targets: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let mut paths: BTreeSet<&Path> = targets.map(PathBuf::as_path).collect();
    while paths.len() > PATHSPEC_LIMIT {
        paths = paths.iter().map(|path| path.parent().unwrap_or(path)).collect();
    }
    if paths.contains(Path::new("")) { Vec::new() } else { paths.into_iter().map(Path::to_owned).collect() }
}

fn holds_file(folder: PathBuf, cancel: &CancellationToken) -> Reply<bool> {
    let mut unread = vec![folder];
    while let Some(folder) = unread.pop() {
        check_cancelled(cancel)?;
        let Ok(entries) = fs::read_dir(folder) else { return Ok(true) };
        for entry in entries {
            match entry {
                Ok(entry) if entry.file_type().is_ok_and(|kind| kind.is_dir()) => unread.push(entry.path()),
                _ => return Ok(true),
            }
        }
    }
    Ok(false)
}
