//! Gives each file of the audit log a second name, which never changes, for log shippers.
//!
//! Shippers lose or repeat lines when a file is renamed, and cannot read on in one that was compressed while they were
//! down. So `audit/000042.jsonl` is a hard link to the current file, and stays as it is through the next rotation.

use std::{
    fs::{self, Metadata},
    io,
    path::{Path, PathBuf},
};

use super::file;
use crate::platform::files;

/// Links the current file of the log at `path`, and deletes all older links but the last. The caller must hold the
/// file's lock. `full_size` is the size at which a file is rotated.
pub fn link(path: &Path, current: &Metadata, full_size: u64) -> io::Result<()> {
    let dir = path.with_extension("");
    let mut older = list(&dir)?;
    let last = older.pop();
    let mut number = 1;
    if let Some((last_number, last_path)) = last {
        let metadata = fs::symlink_metadata(&last_path)?;
        // Some file systems do not count links.
        if files::is_same(&metadata, current) {
            return Ok(());
        }
        number = last_number.saturating_add(1);
        // A file that never filled up was deleted by the user, who does not expect a copy to stay.
        if metadata.len() < full_size {
            older.push((last_number, last_path));
        }
    }
    let (target, link) = (path.canonicalize()?, dir.join(name(number)));
    file::in_folder(&link, |_| fs::hard_link(&target, &link))?;
    older.into_iter().try_for_each(|(_, path)| fs::remove_file(path))
}

fn name(number: u32) -> String {
    format!("{number:06}.jsonl")
}

/// Returns the number and path of each link, oldest first.
fn list(dir: &Path) -> io::Result<Vec<(u32, PathBuf)>> {
    let mut links = Vec::new();
    for entry in file::optional(fs::read_dir(dir))?.into_iter().flatten() {
        let path = entry?.path();
        let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        links.extend(number.filter(|number| path.ends_with(name(*number))).map(|number| (number, path)));
    }
    links.sort();
    Ok(links)
}
