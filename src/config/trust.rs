//! The copies of project configs that the user has trusted. They lie outside every project, so
//! neither a pull nor the agent can arm or disarm a hook.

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
    /// The config as it was shown.
    pub text: String,
    /// The text of its lock, as it was then.
    pub lock: String,
    pub hooks: BTreeMap<Name, TrustedHook>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrustedHook {
    /// Of a Wasm hook's file, whose copy is in the blob store.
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

    /// Whether trusting `other` would change nothing.
    pub fn is_like(&self, other: &Self) -> bool {
        let alike = |(a, b): (&TrustedHook, &TrustedHook)| {
            a.digest == b.digest
                && a.pins.len() == b.pins.len()
                && a.pins.iter().zip(&b.pins).all(|(a, b)| a.is_like(b))
        };
        same_text(&self.text, &other.text)
            && same_text(&self.lock, &other.lock)
            && self.hooks.values().zip(other.hooks.values()).all(alike)
    }

    /// Whether there was anything to revoke.
    pub fn revoke(home: &Home, config: &Path) -> anyhow::Result<bool> {
        Ok(file::optional(std::fs::remove_file(record_path(home, config)))?.is_some())
    }
}

/// Where the copy of a hook with this digest lies.
pub fn blob_path(home: &Home, digest: Digest) -> PathBuf {
    home.data("hooks").join(digest.hex() + ".wasm")
}

/// Whether two texts are one config, whatever their line ends.
pub fn same_text(a: &str, b: &str) -> bool {
    a == b || a.lines().eq(b.lines())
}
