//! Locates the user's config file and hookcage's data and cache folders.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use serde::{Deserialize, Serialize};

use crate::platform;

pub const CONFIG_NAME: &str = "hookcage.toml";
pub const AUDIT_LOG_NAME: &str = "audit.jsonl";

/// The stores without which a hook cannot run, or a stop cannot be refused.
const WRITTEN_BY_CALLS: [&str; 5] = ["sessions", "state", "jails", "approvals", AUDIT_LOG_NAME];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
    cache: PathBuf,
    /// Where hook calls write, if they cannot write the data folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spare: Option<PathBuf>,
    /// Whether loading hooks must leave the data folder as it is.
    #[serde(skip)]
    is_read_only: bool,
}

impl Home {
    /// Keeps the config, the data and the cache under one folder.
    pub fn at(dir: &Path) -> Self {
        let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.to_owned());
        Self { config: dir.clone(), cache: dir.join("cache"), data: dir, spare: None, is_read_only: false }
    }

    /// Has no folders, so that nothing can be stored.
    pub fn nowhere() -> Self {
        Self::at(Path::new(platform::NOWHERE))
    }

    /// Uses the XDG folders. `variable` returns the folder that an XDG variable names, if it is to be heeded.
    pub fn conventional(mut variable: impl FnMut(&'static str) -> Option<PathBuf>) -> Self {
        let user = user_dir();
        // Do not fall back to the temporary folder, because anyone can write to it.
        if !user.is_absolute() {
            return Self::nowhere();
        }
        let mut folder = |name, usual| variable(name).unwrap_or_else(|| user.join(usual)).join("hookcage");
        Self {
            config: folder("XDG_CONFIG_HOME", ".config"),
            data: folder("XDG_DATA_HOME", ".local/share"),
            cache: folder("XDG_CACHE_HOME", ".cache"),
            spare: None,
            is_read_only: false,
        }
    }

    /// Moves the cache and what hook calls write to `dir`. The config, trust and pinned copies are read where they are.
    pub fn writing_to(self, dir: PathBuf) -> Self {
        Self { cache: dir.join("cache"), spare: Some(dir), ..self }
    }

    pub fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }

    pub fn is_read_only(&self) -> bool {
        self.is_read_only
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
        self.spare.as_ref().filter(|_| WRITTEN_BY_CALLS.contains(&name)).unwrap_or(&self.data).join(name)
    }

    /// Returns the path of the log that has a line for each hook call.
    pub fn audit_log(&self) -> PathBuf {
        self.data(AUDIT_LOG_NAME)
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

static REPLACED_USER_DIR: OnceLock<PathBuf> = OnceLock::new();

/// Returns the user's home folder.
pub fn user_dir() -> PathBuf {
    REPLACED_USER_DIR.get().cloned().or_else(std::env::home_dir).unwrap_or_default()
}

/// Makes this process use another home folder than the one in `HOME`.
pub fn replace_user_dir(dir: PathBuf) {
    REPLACED_USER_DIR.get_or_init(|| dir);
}

/// Returns the user's home folder with its links resolved.
pub fn real_user_dir() -> &'static Path {
    static REAL: OnceLock<PathBuf> = OnceLock::new();
    REAL.get_or_init(|| user_dir().canonicalize().unwrap_or_else(|_| user_dir()))
}
