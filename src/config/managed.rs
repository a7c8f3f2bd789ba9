//! Locates the machine's managed config, and checks that only root can change what it depends on.
//!
//! The place is fixed at compile time, because a variable or a flag that moved it would turn its hooks off.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};

use crate::{
    platform::{files, links::Resolver},
    store::{
        file,
        home::{CONFIG_NAME, Home},
    },
    types::text::ShowPath,
};

const FOLDER: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/hookcage" } else { "/etc/hookcage" };

/// The `PATH` of a managed hook's processes. The user's own could put another program in an interpreter's place.
pub const SEARCH_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The variables that choose what a process runs, with the values that a managed hook gets.
pub const VARIABLES: [(&str, &str); 5] = [
    ("PATH", SEARCH_PATH),
    ("SHELL", "/bin/sh"),
    ("PYTHONNOUSERSITE", "1"),
    ("PYTHONPATH", ""),
    ("NODE_PATH", ""),
];

pub fn folder() -> &'static Path {
    Path::new(FOLDER)
}

pub fn config_file() -> PathBuf {
    folder().join(CONFIG_NAME)
}

/// Returns the store of the managed hooks' pinned copies and compiled code, which root writes and everyone reads.
pub fn store() -> Home {
    Home::at(&folder().join("store"))
}

/// Checks whether the machine has a managed config, even one that cannot be used.
pub fn exists() -> bool {
    match file::optional(folder().symlink_metadata()) {
        Ok(None) => false,
        // Whoever can write to the folder may have deleted the file.
        _ => {
            !matches!(file::optional(config_file().symlink_metadata()), Ok(None))
                || check_owner(folder()).is_err()
        }
    }
}

/// Checks whether a path names the managed config.
pub fn is_config(path: &Path) -> bool {
    path == config_file() || folder().exists() && file::link_target(path) == file::link_target(&config_file())
}

/// Fails unless only root can change what is at this absolute path: the file, each folder above it, and each
/// folder that holds a link on the way. A missing file passes if only root could create it.
pub fn check_owner(path: &Path) -> anyhow::Result<()> {
    let resolved = Resolver::default().resolve(path);
    let holders = resolved.links.iter().filter_map(|(link, _)| link.parent());
    // Whoever can write above the managed folder owns the machine, and a sandbox may show another owner there.
    let system = file::link_target(folder().parent().unwrap_or(folder()));
    for start in [resolved.real.as_path()].into_iter().chain(holders) {
        let mut holds_roots_entry = false;
        for part in start.ancestors().take_while(|part| !system.starts_with(part)) {
            let Some(metadata) = file::optional(fs::metadata(part)).with_context(|| part.shown())? else {
                continue;
            };
            let quoted = || shell_words::quote(&part.shown()).into_owned();
            if !files::is_roots(&metadata) {
                bail!("{} does not belong to root; run `sudo chown root {}`", part.shown(), quoted());
            }
            if files::others_can_write(&metadata) && !(holds_roots_entry && files::is_sticky(&metadata)) {
                bail!("others than root can write to {}; run `sudo chmod go-w {}`", part.shown(), quoted());
            }
            holds_roots_entry = true;
        }
    }
    Ok(())
}
