//! Finds and hashes the files that a hook's build may read.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use crate::{
    platform::files::{self, Stamp},
    store::file,
    types::digest::Digest,
};

/// The folder of a hook's test cases.
pub const CASES_FOLDER: &str = "cases";

/// The folder in which `fuzz` saves the ways round a guard. They are advice, so they are not among its cases.
pub const BYPASSES_FOLDER: &str = "fuzz-bypasses";

/// A larger file is told from its earlier versions by its metadata.
const HASHED_LIMIT: usize = 64 * 1024 * 1024;

/// Ends a walk that a link has led into the whole disk.
pub const ENTRIES_LIMIT: usize = 200_000;

/// What a toolchain reads besides the hook's own folder.
#[derive(Default, Serialize, Deserialize)]
pub struct Dependencies {
    /// Files and folders, some of which may not exist yet.
    pub paths: Vec<PathBuf>,
    /// Folders of installed packages. Their entries are named after the packages' versions, so those names are
    /// enough.
    pub package_folders: Vec<PathBuf>,
    /// When the build finished installing npm packages into the hook's folder, which it did before it read them.
    #[serde(skip)]
    pub installed: Option<SystemTime>,
}

pub struct Input {
    pub digest: Digest,
    pub metadata: Metadata,
}

/// Returns every input of the hook in `dir` by its path. `output` is the built file, which is not an input.
pub fn scan(dir: &Path, output: &Path, dependencies: &Dependencies) -> BTreeMap<String, Input> {
    let mut inputs = BTreeMap::new();
    for root in std::iter::once(dir).chain(dependencies.paths.iter().map(PathBuf::as_path)) {
        let (cases, output) = (dir.join(CASES_FOLDER), output.to_owned());
        let mut walk = ignore::WalkBuilder::new(root);
        // A build reads hidden and ignored files like any others.
        walk.standard_filters(false).follow_links(true);
        walk.filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            entry.path() != cases
                && entry.path() != output
                && !(is_folder && is_generated_folder(entry.path()))
        });
        let is_inside = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(dir));
        for entry in walk.build().take(ENTRIES_LIMIT).flatten() {
            if let Some(metadata) = entry.metadata().ok().filter(Metadata::is_file) {
                let key = entry.path().to_string_lossy().into_owned();
                inputs.entry(key).or_insert_with(|| Input {
                    digest: digest_of(entry.path(), &metadata, is_inside),
                    metadata,
                });
            }
        }
    }
    for folder in &dependencies.package_folders {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if let Some(metadata) = entry.metadata().ok().filter(|_| entry.file_name() != "__pycache__") {
                let input = Input { digest: Digest::of(""), metadata };
                inputs.entry(entry.path().to_string_lossy().into_owned()).or_insert(input);
            }
        }
    }
    inputs
}

/// Checks whether this is a folder that tools write to as they run.
pub fn is_generated_folder(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let is_cargo_output = || name == "target" && path.with_file_name("Cargo.toml").exists();
    name == ".git"
        || name == "__pycache__"
        || name == BYPASSES_FOLDER
        || is_cargo_output()
        || files::is_cache_dir(path)
}

/// A stranger's link or build can name any file outside the hook's folder, so the host opens none of those.
fn digest_of(path: &Path, metadata: &Metadata, is_inside: impl Fn(&Path) -> bool) -> Digest {
    // Installed packages hold hundreds of megabytes, which would take seconds to read at each run.
    let is_installed = path.iter().any(|name| name == "node_modules" || name == "site-packages");
    let bytes = if is_installed || !is_inside(path) { None } else { file::read(path, HASHED_LIMIT).ok() };
    Digest::of(bytes.unwrap_or_else(|| format!("{:?}", Stamp::of(metadata)).into_bytes()))
}
