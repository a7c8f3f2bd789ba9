//! Describes what can keep an agent from running hookcage's entries, and reads the files that decide it.

use std::path::{Path, PathBuf};

use jsonc_parser::{ParseOptions, cst::CstRootNode};
use serde_json::Value;

use super::event::AgentEvent;
use crate::{
    store::file,
    types::{text::ShowPath, toml_source::TomlSource},
};

/// The largest settings file of an agent that is read.
pub const SETTINGS_LIMIT: usize = 16 * 1024 * 1024;

/// One of hookcage's hooks in an agent's settings.
pub struct Entry {
    pub event: AgentEvent,
    /// The index of the hook's group in the event's list, and that of the hook in its group.
    pub position: (usize, usize),
    /// The `matcher` of the hook or of its group.
    pub matcher: Option<String>,
    pub command: String,
    pub hook: Value,
}

/// A settings file with hookcage's entries, and the place where the agent would be started.
pub struct Wiring<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    pub entries: &'a [Entry],
    pub is_project: bool,
    pub cwd: &'a Path,
    pub workspace: &'a Path,
    /// The repository's main checkout. It differs from the workspace in a linked worktree.
    pub main_checkout: &'a Path,
    /// The user's settings folder of this agent.
    pub user_folder: &'a Path,
    /// The folder below which the machine's managed settings are, which is `/` outside tests.
    pub system_root: &'a Path,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certainty {
    /// The agent does not run the entries.
    Certain,
    /// The agent has recorded no decision on these entries, although it has on others. It skips them unless
    /// a flag grants the trust.
    Undecided,
    /// The agent will ask the person, or its files do not tell.
    Possible,
}

#[derive(Debug, PartialEq)]
pub struct Obstacle {
    pub certainty: Certainty,
    pub cause: String,
    pub fix: String,
}

impl Obstacle {
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { certainty: Certainty::Certain, cause: cause.into(), fix: fix.into() }
    }

    pub(super) fn with(self, certainty: Certainty) -> Self {
        Self { certainty, ..self }
    }

    /// Returns the obstacle of a setting that turns hookcage's entries off.
    pub(super) fn switch(layer: &Layer, setting: &str) -> Self {
        let path = layer.path.shown();
        Self::new(format!("{path} turns hooks off with `{setting}`."), "remove that setting")
    }
}

/// One of the files from which an agent merges its settings. A missing or unreadable file holds nothing.
pub(super) struct Layer {
    pub path: PathBuf,
    pub value: Value,
}

impl Layer {
    pub fn json(path: PathBuf) -> Self {
        let parse = |text: String| CstRootNode::parse(&text, &ParseOptions::default()).ok()?.to_serde_value();
        Self { value: read(&path).and_then(parse).unwrap_or_default(), path }
    }

    pub fn toml(path: PathBuf) -> Self {
        let parse = |text: String| {
            TomlSource { path: &path, text: &text }.check_depth().ok()?;
            toml::from_str(&text).ok()
        };
        Self { value: read(&path).and_then(parse).unwrap_or_default(), path }
    }
}

fn read(path: &Path) -> Option<String> {
    let text = String::from_utf8(file::read(path, SETTINGS_LIMIT).ok()?).ok()?;
    Some(text.trim_start_matches('\u{feff}').to_owned())
}

/// Returns the last layer that sets the value at a JSON pointer, since a later layer overrides an earlier one.
pub(super) fn deciding<'a>(layers: &'a [Layer], pointer: &str) -> Option<(&'a Layer, &'a Value)> {
    layers.iter().rev().find_map(|layer| Some((layer, layer.value.pointer(pointer)?)))
}

/// Returns the layer that gives a setting the value `wanted`, unless a later one overrides it.
pub(super) fn setting<'a>(layers: &'a [Layer], pointer: &str, wanted: bool) -> Option<&'a Layer> {
    deciding(layers, pointer).filter(|(_, value)| **value == wanted).map(|(layer, _)| layer)
}

/// Returns the folder of an agent's managed settings, given its name on Linux and on macOS.
pub(super) fn managed_folder(system_root: &Path, linux: &str, macos: &str) -> PathBuf {
    if cfg!(target_os = "macos") {
        system_root.join("Library/Application Support").join(macos)
    } else {
        system_root.join("etc").join(linux)
    }
}

impl Wiring<'_> {
    pub(super) fn managed_folder(&self, linux: &str, macos: &str) -> PathBuf {
        managed_folder(self.system_root, linux, macos)
    }

    /// Returns the obstacle of a file that the agent's own parser refuses, although hookcage's takes it.
    pub(super) fn unreadable(&self, error: impl std::fmt::Display) -> Obstacle {
        Obstacle::new(
            format!("The agent cannot read {}: {error}.", self.path.shown()),
            "make it plain JSON, with no comment, trailing comma, byte order mark or repeated key",
        )
    }

    /// Returns an obstacle for an agent that looks for project settings only in the folder where it starts.
    pub(super) fn started_below_root(&self) -> Option<Obstacle> {
        let (cwd, workspace) = (self.cwd.shown(), self.workspace.shown());
        (self.is_project && self.cwd != self.workspace).then(|| {
            Obstacle::new(
                format!("When it is started in {cwd}, it does not read {}.", self.path.shown()),
                format!("start it in {workspace}, or run `hookcage setup` with --user"),
            )
        })
    }
}
