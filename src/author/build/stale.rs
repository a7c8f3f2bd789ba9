//! Tells whether a hook's built file is older than its source.

use std::{ffi::OsStr, path::Path};

/// The folder of a hook's test cases.
pub const CASES_FOLDER: &str = "cases";

/// Checks whether `output` is missing or older than a source file in `dir`. Test cases are not source files.
pub fn is_stale(dir: &Path, output: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let is_source = |entry: &ignore::DirEntry| {
        let extensions = ["rs", "py", "js", "mjs", "toml"];
        entry.path().extension().is_some_and(|extension| extensions.iter().any(|known| extension == *known))
    };
    let is_skipped =
        |name: &OsStr| [CASES_FOLDER, "target", "node_modules"].iter().any(|known| name == *known);
    let walk = ignore::WalkBuilder::new(dir)
        .parents(false)
        .filter_entry(move |entry| !is_skipped(entry.file_name()))
        .build();
    let newest = walk.flatten().filter(is_source).filter_map(|entry| modified(entry.path())).max();
    modified(output) < newest
}
