//! Writes the launcher script for Buzz, which accepts one MCP server for its agent, as a path with no
//! arguments.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::ensure;

use super::wiring::Command;
use crate::{
    platform::files,
    store::{file, home::Home},
};

pub const UPSTREAM: &str = "buzz-dev-mcp";

const HEAD: &str = "#!/bin/sh\n# Written by `hookcage setup buzz`.\n";

pub fn launcher(home: &Home, project: Option<&Path>) -> PathBuf {
    project.map_or_else(|| home.data("bin"), |project| project.join(".hookcage")).join("hookcage-buzz")
}

fn read_own(path: &Path) -> anyhow::Result<Option<String>> {
    let text = file::read_text(path)?;
    ensure!(
        text.as_ref().is_none_or(|text| text.starts_with(HEAD)),
        "{} is not ours; move it away first",
        path.display()
    );
    Ok(text)
}

/// Writes the launcher script, and returns whether the file changed.
pub fn write(path: &Path, command: &Command) -> anyhow::Result<bool> {
    let quoted = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    let home = command
        .home
        .as_deref()
        .map(|home| format!("export HOOKCAGE_HOME={}\n", quoted(home)))
        .unwrap_or_default();
    let text =
        format!("{HEAD}{home}exec {} serve --agent buzz \"$@\" -- {UPSTREAM}\n", quoted(&command.program));
    let is_changed = read_own(path)?.as_ref() != Some(&text);
    if is_changed {
        file::write_shared(path, text.as_bytes())?;
    }
    fs::set_permissions(path, files::program_mode())?;
    Ok(is_changed)
}

/// Removes the launcher script, and returns whether it existed.
pub fn remove(path: &Path) -> anyhow::Result<bool> {
    let was_there = read_own(path)?.is_some();
    if was_there {
        fs::remove_file(path)?;
        if let Some(folder) = path.parent() {
            let _ = fs::remove_dir(folder);
        }
    }
    Ok(was_there)
}
