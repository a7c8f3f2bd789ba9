//! Remembers the manifest of each hook file that a config runs. If the file is lost, the hook then fails only
//! on its own events and by its own failure rule. The records are data and not cache, because answers depend
//! on them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::{
    store::{file, home::Home},
    types::{
        digest::{self, Digest},
        manifest::Manifest,
        toml_source::Version,
    },
    wasm::file::HookFile,
};

/// What identifies the file that an entry runs.
pub enum Key<'a> {
    Pinned(Digest),
    Unpinned(&'a Path),
}

#[derive(Serialize, Deserialize)]
pub struct Record<M> {
    version: Version,
    digest: Digest,
    manifest: M,
}

fn path(home: &Home, key: &Key<'_>) -> PathBuf {
    home.data("manifests").join(match key {
        Key::Pinned(digest) => digest.hex() + ".json",
        Key::Unpinned(path) => digest::record_name(path),
    })
}

/// Returns the file's record and its path, unless that record is stored already.
pub fn unsaved<'a>(
    home: &Home,
    key: &Key<'_>,
    file: &'a HookFile,
) -> Option<(PathBuf, Record<&'a Manifest>)> {
    let path = path(home, key);
    let is_stored =
        matches!(file::load::<Record<IgnoredAny>>(&path), Ok(Some(stored)) if stored.digest == file.digest);
    (!is_stored).then_some((path, Record { version: Version, digest: file.digest, manifest: &file.manifest }))
}

pub fn remember(home: &Home, key: &Key<'_>, file: &HookFile) {
    if let Some((path, record)) = unsaved(home, key, file).filter(|_| !home.is_read_only()) {
        // Without the record, a lost hook is presumed to be a guard, which is safe.
        let _ = file::save_quickly(&path, &record);
    }
}

pub fn load(home: &Home, key: &Key<'_>) -> Option<Manifest> {
    file::load::<Record<Manifest>>(&path(home, key)).ok().flatten().map(|record| record.manifest)
}
