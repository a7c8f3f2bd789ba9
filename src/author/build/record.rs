//! Records which inputs a hook's last build was made from, so that `test` and `fuzz` never run an older one.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::inputs::{self, Dependencies, Input};
use crate::{
    platform::files,
    store::{file, home::Home},
    types::{
        digest::{self, Digest},
        toml_source::Version,
    },
    wasm::file::SIZE_LIMIT,
};

#[derive(Serialize, Deserialize)]
pub struct BuildRecord {
    version: Version,
    began: SystemTime,
    output: Digest,
    dependencies: Dependencies,
    /// The digest of each input, or `None` if it changed while the build ran.
    inputs: BTreeMap<String, Option<Digest>>,
}

/// How a hook's inputs compare with those of its last build.
#[derive(PartialEq)]
pub enum Freshness {
    Fresh,
    Stale,
    /// A file has changed, but is dated before the last build, as after `mv` or `cp -p`. A tool that goes by
    /// dates would not notice.
    Backdated,
}

fn record_path(home: &Home, dir: &Path) -> PathBuf {
    home.cache("builds").join(digest::record_name(dir))
}

impl BuildRecord {
    /// Records the inputs of the build of `dir` that has just ended. `output` is the usual path of its result.
    pub fn capture(
        dir: &Path,
        output: &Path,
        began: SystemTime,
        built: Digest,
        dependencies: Dependencies,
    ) -> Self {
        let as_read = |(path, Input { digest, metadata }): (String, Input)| {
            let is_npm_s = path.contains("/node_modules/") || path.ends_with("/package-lock.json");
            let read = dependencies.installed.filter(|_| is_npm_s).unwrap_or(began);
            // Cargo writes its lock file before it compiles anything.
            let is_as_read = files::changed_at(&metadata) <= read || path.ends_with("/Cargo.lock");
            (path, is_as_read.then_some(digest))
        };
        let inputs = inputs::scan(dir, output, &dependencies).into_iter().map(as_read).collect();
        Self { version: Version, began, output: built, dependencies, inputs }
    }

    pub fn save(&self, home: &Home, dir: &Path) {
        // Without the record, the next run only builds again.
        let _ = file::save_quickly(&record_path(home, dir), self);
    }
}

/// Returns the digest of the file that the last build of `dir` made.
pub fn last_output(home: &Home, dir: &Path) -> Option<Digest> {
    Some(file::load::<BuildRecord>(&record_path(home, dir)).ok()??.output)
}

/// Returns what the last build of the hook in `dir`, a real path, read from outside that folder.
pub fn last_dependencies(home: &Home, dir: &Path) -> Dependencies {
    let record = file::load::<BuildRecord>(&record_path(home, dir)).ok().flatten();
    record.map(|record| record.dependencies).unwrap_or_default()
}

/// Compares the hook in `dir`, and its built file at `output`, with the last build.
pub fn freshness(home: &Home, dir: &Path, output: &Path) -> Freshness {
    let Ok(Some(record)) = file::load::<BuildRecord>(&record_path(home, dir)) else {
        return Freshness::Stale;
    };
    let now = inputs::scan(dir, output, &record.dependencies);
    let mut is_fresh = now.len() == record.inputs.len();
    for (path, input) in &now {
        if record.inputs.get(path) != Some(&Some(input.digest)) {
            if input.metadata.modified().is_ok_and(|modified| modified <= record.began) {
                return Freshness::Backdated;
            }
            is_fresh = false;
        }
    }
    let is_built = || file::read(output, SIZE_LIMIT).is_ok_and(|bytes| Digest::of(bytes) == record.output);
    if is_fresh && is_built() { Freshness::Fresh } else { Freshness::Stale }
}
