//! Looks up files for the tools that choose a file by what exists.

use std::{
    collections::VecDeque,
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{store::file, types::disk::Disk};

/// Gemini CLI searches 50 folders, nearest first. Its settings say whether ignored folders count, so both
/// orders are searched here, each with room to spare.
const ALL_FOLDERS_LIMIT: usize = 64;
const UNIGNORED_FOLDERS_LIMIT: usize = 1000;

const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".geminiignore"];
const IGNORE_FILE_LIMIT: usize = 64 * 1024;

#[derive(Debug)]
pub struct LocalDisk;

impl Disk for LocalDisk {
    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn find(&self, dir: &Path, name: &str) -> Vec<PathBuf> {
        let (mut found, is_complete) = search(dir, name, ALL_FOLDERS_LIMIT, false);
        if !is_complete {
            found.extend(search(dir, name, UNIGNORED_FOLDERS_LIMIT, true).0);
        }
        found.sort();
        found.dedup();
        found
    }
}

/// Searches breadth first and in order of name, without following links. Also returns whether the search
/// reached every folder.
fn search(root: &Path, name: &str, limit: usize, skips_ignored: bool) -> (Vec<PathBuf>, bool) {
    let (mut found, mut queue) =
        (Vec::new(), VecDeque::from([(root.to_owned(), Vec::<Rc<Gitignore>>::new())]));
    for _ in 0..limit {
        let Some((dir, mut rules)) = queue.pop_front() else { break };
        let mut folders = Vec::new();
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else if entry.file_name() == name {
                found.push(entry.path());
            }
        }
        if skips_ignored && !folders.is_empty() {
            rules.extend(ignore_rules(&dir).map(Rc::new));
            folders.retain(|folder| !is_ignored(folder, &rules));
        }
        folders.sort();
        queue.extend(folders.into_iter().take(limit).map(|folder| (folder, rules.clone())));
        queue.truncate(limit);
    }
    (found, queue.is_empty())
}

fn ignore_rules(dir: &Path) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(dir);
    for bytes in IGNORE_FILES.iter().filter_map(|name| file::read(&dir.join(name), IGNORE_FILE_LIMIT).ok()) {
        for line in String::from_utf8_lossy(&bytes).lines() {
            // Git skips a line that is no pattern, too.
            let _ = builder.add_line(None, line);
        }
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}

fn is_ignored(folder: &Path, rules: &[Rc<Gitignore>]) -> bool {
    let nearest = rules.iter().rev().map(|rules| rules.matched(folder, true)).find(|rule| !rule.is_none());
    folder.ends_with(".git") || nearest.is_some_and(|rule| rule.is_ignore())
}
