//! Lists and deletes what hookcage has stored. The user's own config is never among it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;

use crate::{
    config::project::real_path,
    platform::untrusted_tree,
    store::{file, home::Home},
    types::text::{ShowPath, among},
};

/// The folders of the data folder, and the files up to their first dot or number.
const NAMES: &str = "adopted approvals audit dependencies events exceptions holds ignored install jails last-good \
    launchers manifests model pause paused-hooks sessions setup state trust unknown-tools";

/// The folders whose names a user may also give to their own code beside their config.
const SHARED_FOLDERS: &str = "bin hooks plugins scripts";

const ENDINGS: [&str; 4] = [".json", ".jsonl", ".jsonl.gz", ".lock"];

/// Returns the folders that hold the stores.
pub fn folders(home: &Home) -> Vec<PathBuf> {
    let (data, cache) = (home.data_dir().to_owned(), home.cache("").components().collect::<PathBuf>());
    let mut folders = if cache.starts_with(&data) { vec![data] } else { vec![data, cache] };
    folders.retain(|folder| folder.exists());
    folders
}

pub fn delete(home: &Home) -> anyhow::Result<()> {
    let (data, config) = (home.data_dir(), real_path(&home.config_file()));
    // `HOOKCAGE_HOME` puts the stores beside the config, in a folder where the user may keep anything.
    let is_shared =
        |folder: &Path| home.config_file().starts_with(folder) || config.starts_with(real_path(folder));
    let cache: PathBuf = home.cache("").components().collect();
    if !is_shared(&cache) {
        remove(&cache)?;
    }
    if !is_shared(data) {
        return remove(data);
    }
    for (name, path) in entries(data) {
        if among(&name, SHARED_FOLDERS) {
            let stored = entries(&path).filter(|(name, _)| starts_with_digest(name));
            stored.map(|(_, path)| path).try_for_each(|path| remove(&path))?;
            // This fails if the user has files there.
            let _ = fs::remove_dir(path);
        } else if is_store(&name) {
            remove(&path)?;
        }
    }
    let _ = fs::remove_dir(data);
    Ok(())
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let listed = fs::read_dir(folder).into_iter().flatten().flatten();
    listed.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
}

fn starts_with_digest(name: &str) -> bool {
    name.bytes().take_while(u8::is_ascii_hexdigit).count() >= 32
}

fn is_store(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    let stem = stem.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('-');
    among(name, NAMES) || among(stem, NAMES) && ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn remove(path: &Path) -> anyhow::Result<()> {
    let removed = if path.is_dir() { untrusted_tree::remove(path) } else { fs::remove_file(path) };
    file::optional(removed).map(drop).with_context(|| format!("cannot delete {}", path.shown()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_hookcage_gives_is_taken_for_a_store() {
        for name in ["trust", "audit.jsonl", "audit-000012.holds.jsonl.gz", "events.2.jsonl", "install.lock"]
        {
            assert!(is_store(name), "{name}");
        }
        for name in
            ["hookcage.toml", "hookcage.lock", "audit.py", "setup.sh", "model.wasm", "state-2", "notes"]
        {
            assert!(!is_store(name), "{name}");
        }
    }
}
