//! Locates the user's config file and hookcage's data and cache folders.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::platform;

pub const CONFIG_NAME: &str = "hookcage.toml";

#[derive(Clone, Debug)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
    cache: PathBuf,
}

impl Home {
    /// Uses `HOOKCAGE_HOME` if it is set, and otherwise the platform's standard folders.
    pub fn from_env() -> Self {
        match std::env::var_os("HOOKCAGE_HOME").filter(|dir| !dir.is_empty()) {
            Some(dir) => Self::at(Path::new(&dir)),
            None => Self::conventional(),
        }
    }

    /// Keeps the config, the data and the cache under one folder.
    pub fn at(dir: &Path) -> Self {
        let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.to_owned());
        Self { config: dir.clone(), cache: dir.join("cache"), data: dir }
    }

    pub fn conventional() -> Self {
        match etcetera::choose_base_strategy() {
            Ok(base) if base.home_dir().is_absolute() => Self {
                config: base.config_dir().join("hookcage"),
                data: base.data_dir().join("hookcage"),
                cache: base.cache_dir().join("hookcage"),
            },
            // Do not fall back to the temporary folder, because anyone can write to it.
            _ => Self::at(Path::new(platform::NOWHERE)),
        }
    }

    /// Returns whether no home folder was found, in which case nothing can be stored.
    pub fn is_nowhere(&self) -> bool {
        self.data == Path::new(platform::NOWHERE)
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join(CONFIG_NAME)
    }

    /// Returns the folder for persistent data.
    pub fn data_dir(&self) -> &Path {
        &self.data
    }

    /// Returns a path in the data folder, for data that cannot be regenerated.
    pub fn data(&self, name: &str) -> PathBuf {
        self.data.join(name)
    }

    /// Returns the path of the log that has a line for each hook call.
    pub fn audit_log(&self) -> PathBuf {
        self.data("audit.jsonl")
    }

    /// Returns the path of the log of events and host replies, which `replay` reads.
    pub fn event_log(&self) -> PathBuf {
        self.data("events.jsonl")
    }

    /// Returns the path of the log that has a line for each model request by a hook.
    pub fn model_log(&self) -> PathBuf {
        self.data("model.jsonl")
    }

    /// Returns a path in the cache folder, for data that can be regenerated.
    pub fn cache(&self, name: &str) -> PathBuf {
        self.cache.join(name)
    }
}

/// Returns the user's home folder, as it appears in events.
pub fn user_dir() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}
