//! Describes the settings through which an administrator makes an agent run hookcage for every user.

use std::path::{Path, PathBuf};

use super::obstacle::{Layer, Obstacle, managed_folder};
use crate::types::text::ShowPath;

pub struct ManagedSettings {
    /// The file that takes hookcage's entries, in the form of the user's settings.
    pub path: PathBuf,
    pub switch: Option<Switch>,
    /// The config whose `plugin` list must name `path`, if that is a plugin.
    pub plugin_list: Option<PathBuf>,
    /// How a user without root can still turn the entries off.
    pub gap: Option<&'static str>,
}

/// A managed setting that must be `true`, or else a user's own setting could turn all hooks off.
pub struct Switch {
    /// The file of the entries, or a TOML file.
    pub file: PathBuf,
    pub table: &'static str,
    pub key: &'static str,
}

impl ManagedSettings {
    pub(super) fn at(path: PathBuf) -> Self {
        Self { path, switch: None, plugin_list: None, gap: None }
    }
}

impl Switch {
    pub fn is_toml(&self) -> bool {
        self.file.extension().is_some_and(|extension| extension == "toml")
    }

    /// Returns an obstacle unless the switch is on.
    pub fn obstacle(&self) -> Option<Obstacle> {
        let layer =
            if self.is_toml() { Layer::toml(self.file.clone()) } else { Layer::json(self.file.clone()) };
        let (file, setting) = (self.file.shown(), format!("{}.{}", self.table, self.key));
        (layer.value[self.table][self.key] != true).then(|| {
            Obstacle::new(
                format!("{file} does not set `{setting}` to true, so hooks can be turned off."),
                "set it there, as root",
            )
        })
    }
}

/// Returns the folder of an agent's managed settings, given its name on Linux and on macOS.
pub(super) fn folder(linux: &str, macos: &str) -> PathBuf {
    managed_folder(Path::new("/"), linux, macos)
}
