//! Where the user's config and the stores lie.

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
    /// `HOOKCAGE_HOME` if it is set, and the platform's folders if not.
    pub fn from_env() -> Self {
        match std::env::var_os("HOOKCAGE_HOME").filter(|dir| !dir.is_empty()) {
            Some(dir) => Self::at(Path::new(&dir)),
            None => Self::conventional(),
        }
    }

    /// Everything in one folder.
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
            // With no home there is no safe place: anyone can write to the temporary folder.
            _ => Self::at(Path::new(platform::NOWHERE)),
        }
    }

    pub fn is_nowhere(&self) -> bool {
        self.data == Path::new(platform::NOWHERE)
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join(CONFIG_NAME)
    }

    /// The folder of the stores.
    pub fn data_dir(&self) -> &Path {
        &self.data
    }

    /// A store: what is lost if it is deleted.
    pub fn data(&self, name: &str) -> PathBuf {
        self.data.join(name)
    }

    /// The log with a line for each hook call.
    pub fn audit_log(&self) -> PathBuf {
        self.data("audit.jsonl")
    }

    /// The log of events and host replies that `replay` reads.
    pub fn event_log(&self) -> PathBuf {
        self.data("events.jsonl")
    }

    /// The log with a line for each question that a hook put to a model.
    pub fn model_log(&self) -> PathBuf {
        self.data("model.jsonl")
    }

    /// What can be made again.
    pub fn cache(&self, name: &str) -> PathBuf {
        self.cache.join(name)
    }
}

/// The user's home folder, as events name it.
pub fn user_dir() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}
