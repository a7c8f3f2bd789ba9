//! Stores copies of the project configs that the user has trusted. The copies are kept outside every project,
//! so that neither a `git pull` nor the agent can enable or disable a hook.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::pin::Pin;
use crate::{
    store::{file, home::Home},
    types::{
        digest::{self, Digest},
        manifest::Name,
        toml_source::Version,
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trusted {
    pub version: Version,
    pub path: PathBuf,
    /// The text of the config that the user reviewed.
    pub text: String,
    /// The text of the lock file when the config was trusted.
    pub lock: String,
    pub hooks: BTreeMap<Name, TrustedHook>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrustedHook {
    /// The digest of a Wasm hook's file. A copy of that file is kept at [`blob_path`].
    pub digest: Option<Digest>,
    pub pins: Vec<Pin>,
}

pub fn record_path(home: &Home, config: &Path) -> PathBuf {
    home.data("trust").join(digest::record_name(config))
}

impl Trusted {
    pub fn load(home: &Home, config: &Path) -> anyhow::Result<Option<Self>> {
        file::load(&record_path(home, config))
    }

    pub fn all(home: &Home) -> Vec<Self> {
        file::load_all(&home.data("trust"))
    }

    /// Checks whether trusting `other` instead would change nothing.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let alike = |(a, b): (&TrustedHook, &TrustedHook)| {
            a.digest == b.digest
                && a.pins.len() == b.pins.len()
                && a.pins.iter().zip(&b.pins).all(|(a, b)| a.is_equivalent(b))
        };
        same_text(&self.text, &other.text)
            && same_text(&self.lock, &other.lock)
            && self.hooks.values().zip(other.hooks.values()).all(alike)
    }

    /// Deletes the trusted copy of a config. Returns whether there was one.
    pub fn revoke(home: &Home, config: &Path) -> anyhow::Result<bool> {
        Ok(file::optional(std::fs::remove_file(record_path(home, config)))?.is_some())
    }
}

/// Returns the path of the stored copy of the hook with this digest.
pub fn blob_path(home: &Home, digest: Digest) -> PathBuf {
    home.data("hooks").join(digest.hex() + ".wasm")
}

/// Checks whether two texts are equal apart from their line endings.
pub fn same_text(a: &str, b: &str) -> bool {
    a == b || a.lines().eq(b.lines())
}
