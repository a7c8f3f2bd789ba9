//! `hookcage.lock`: the bytes that each installed hook of a config is held to.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::entry::HookEntry;
use crate::{
    store::file,
    types::{
        digest::Digest,
        key::Key,
        manifest::Name,
        toml_source::{Check, TomlSource, ValidationError, Version},
    },
};

const HEADER: &str = "# Written by `hookcage add` and `hookcage update`. Keep it with the config.\n";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct LockFile {
    version: Version,
    #[serde(rename = "hook", skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<Locked>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    pub name: Name,
    /// The entry's `use`, as it was written.
    #[serde(rename = "use")]
    pub source: String,
    pub digest: Digest,
    pub key: Option<Key>,
    /// The key's signature of these bytes, so that whoever gets them needs nothing else to check it.
    pub signature: Option<String>,
}

/// Where a config's lock lies.
pub fn path(config: &Path) -> PathBuf {
    config.with_extension("lock")
}

/// The text of a config's lock; empty if it has none.
pub fn read(config: &Path) -> anyhow::Result<String> {
    Ok(file::read_typed(&path(config))?.unwrap_or_default())
}

impl LockFile {
    pub fn parse(config: &Path, text: &str) -> anyhow::Result<Self> {
        TomlSource { path: &path(config), text }.parse()
    }

    pub fn to_toml(&self) -> anyhow::Result<String> {
        Ok(HEADER.to_owned() + &toml::to_string(self)?)
    }

    /// An entry keeps its pin under a new name, and loses it with a new `use`.
    pub fn pin_of(&self, entry: &HookEntry) -> Option<&Locked> {
        let mut same_source = self.hooks.iter().filter(|pin| Some(&pin.source) == entry.source.as_ref());
        let first = same_source.next()?;
        same_source.find(|pin| pin.name == entry.name()).or(Some(first))
    }

    /// A key outlasts a change of the entry's name, or of its `use`.
    pub fn key_of(&self, name: &str, source: &str) -> Option<&Key> {
        let key_where = |fits: &dyn Fn(&Locked) -> bool| {
            self.hooks.iter().filter(|pin| fits(pin)).find_map(|pin| pin.key.as_ref())
        };
        key_where(&|pin| *pin.name == *name).or_else(|| key_where(&|pin| pin.source == source))
    }

    /// With `pin` in the place of what was pinned under `name`. In order, so that merges are easy.
    pub fn with(mut self, name: &Name, pin: Option<&Locked>) -> Self {
        self.hooks.retain(|old| old.name != *name);
        self.hooks.extend(pin.cloned());
        self.hooks.sort_by(|a, b| a.name.cmp(&b.name));
        self
    }
}

impl Check for LockFile {
    fn check(&self) -> Result<(), ValidationError> {
        match self.hooks.iter().position(|pin| pin.key.is_some() != pin.signature.is_some()) {
            Some(index) => {
                Err(ValidationError::at("key", "`key` and `signature` go together; restore the file")
                    .under(&index.to_string())
                    .under("hook"))
            }
            None => Ok(()),
        }
    }
}
