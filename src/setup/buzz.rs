//! Writes the launcher script for Buzz, which accepts one MCP server for its agent, as a path with no
//! arguments.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::command::{Launch, NOT_INSTALLED, Parsed, quote};
use crate::{
    dialects::obstacle::Obstacle,
    platform::{files, process::is_installed},
    store::{file, home::Home},
    types::{digest, text::ShowPath, toml_source::Version},
};

pub const UPSTREAM: &str = "buzz-dev-mcp";

const HEAD: &str = "#!/bin/sh\n# Written by `hookcage setup buzz`.\n";

pub fn launcher(home: &Home, project: Option<&Path>) -> PathBuf {
    project.map_or_else(|| home.data("bin"), |project| project.join(".hookcage")).join("hookcage-buzz")
}

/// The record of a launcher, by which `uninstall` finds it from any folder.
#[derive(Serialize, Deserialize)]
struct Record {
    version: Version,
    path: PathBuf,
}

const RECORDS: &str = "launchers";

fn record_path(home: &Home, launcher: &Path) -> PathBuf {
    home.data(RECORDS).join(digest::record_name(launcher))
}

pub fn recorded(home: &Home) -> Vec<PathBuf> {
    file::load_all(&home.data(RECORDS)).into_iter().map(|record: Record| record.path).collect()
}

pub fn is_own(path: &Path) -> bool {
    matches!(read_own(path), Ok(Some(_)))
}

fn read_own(path: &Path) -> anyhow::Result<Option<String>> {
    let text = file::read_text(path)?;
    ensure!(
        text.as_ref().is_none_or(|text| text.starts_with(HEAD)),
        "{} is not ours; move it away first",
        path.shown()
    );
    Ok(text)
}

/// Writes the launcher script, and returns whether the file changed.
pub fn write(home: &Home, path: &Path, launch: &Launch) -> anyhow::Result<bool> {
    let mut lines =
        Vec::from_iter(launch.home.iter().map(|home| format!("export HOOKCAGE_HOME={}", quote(home))));
    lines.extend(launch.attempts(&format!("serve --agent buzz \"$@\" -- {UPSTREAM}")));
    // The agent has no other tools, so it gets them even without hookcage.
    lines.push(format!("echo {} >&2\nexec {UPSTREAM}", shell_words::quote(NOT_INSTALLED)));
    let text = format!("{HEAD}{}\n", lines.join("\n"));
    let is_changed = read_own(path)?.as_ref() != Some(&text);
    file::save(&record_path(home, path), &Record { version: Version, path: path.to_owned() })?;
    if is_changed {
        file::write_shared(path, text.as_bytes())?;
    }
    fs::set_permissions(path, files::program_mode())?;
    Ok(is_changed)
}

/// Returns why an existing launcher would not start hookcage, if it would not.
pub fn obstacle(path: &Path, is_project: bool) -> Option<Obstacle> {
    let setup = format!("hookcage setup buzz --{}", if is_project { "project" } else { "user" });
    let text = match read_own(path) {
        Ok(text) => text?,
        Err(error) => return Some(Obstacle::new(format!("{error:#}"), setup)),
    };
    if !is_installed(&path.to_string_lossy()) {
        return Some(Obstacle::new(format!("{} is not executable.", path.shown()), setup));
    }
    let parsed = Parsed::of_words(&shell_words::split(&text).unwrap_or_default(), ["serve", "--agent"]);
    let why =
        if parsed.programs.is_empty() { "no hookcage".to_owned() } else { parsed.why_not_runnable()? };
    Some(Obstacle::new(
        format!("{} runs {why}.", path.shown()),
        format!("put hookcage on PATH, or run: {setup}"),
    ))
}

/// Removes the launcher script, and returns whether it existed.
pub fn remove(home: &Home, path: &Path) -> anyhow::Result<bool> {
    let was_there = read_own(path)?.is_some();
    if was_there {
        fs::remove_file(path)?;
        if let Some(folder) = path.parent() {
            let _ = fs::remove_dir(folder);
        }
    }
    file::optional(fs::remove_file(record_path(home, path)))?;
    Ok(was_there)
}
