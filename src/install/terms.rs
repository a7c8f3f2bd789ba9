//! What the person demands of a hook that `add` or `update` installs.

use std::path::Path;

use anyhow::{Context, anyhow, bail};

use super::{fetch::Checks, grant_table, key_rule};
use crate::{
    store::file,
    types::{digest::Digest, key::Key},
};

pub struct Terms {
    pub sha256: Option<Digest>,
    /// A minisign public key, or the path of its file.
    pub key: Option<String>,
    /// The values of `--grant`.
    pub grants: Vec<String>,
    /// The values of `--set`.
    pub settings: Vec<String>,
}

impl Terms {
    pub fn are_given(&self) -> bool {
        self.sha256.is_some() || self.key.is_some() || self.change_the_entry()
    }

    pub fn change_the_entry(&self) -> bool {
        !self.grants.is_empty() || !self.settings.is_empty()
    }

    /// `pinned` is the key that this hook is already held to.
    pub fn checks(&self, pinned: Option<&Key>) -> anyhow::Result<Checks> {
        let read = |given: &String| match given.parse::<Key>() {
            Ok(key) => Ok(key),
            Err(why) => {
                let text =
                    file::read_typed(Path::new(given))?.ok_or_else(|| anyhow!("--key: {why}, nor a file"))?;
                text.parse().map_err(|why| anyhow!("{given}: {why}; give the .pub file"))
            }
        };
        let key = self.key.as_ref().map(read).transpose()?.or(pinned.cloned());
        if let Err(pinned) = key_rule::stays(pinned, key.as_ref()) {
            bail!(
                "the hook is pinned to the key {pinned}; to take another, `hookcage remove` it and add it again"
            );
        }
        Ok(Checks { digest: self.sha256, key })
    }

    pub fn apply(&self, entry: &mut toml::Table) -> anyhow::Result<()> {
        let grants = grant_table::grant_lines(&self.grants)?;
        grant_table::offer(&grants)?;
        grant_table::lay_over(entry, "grant", &grants)?;
        for setting in &self.settings {
            let wrong = || format!("--set {setting}: write it like max_items=5");
            let (key, value) = setting.split_once('=').with_context(wrong)?;
            let value = value.trim().parse().unwrap_or_else(|_| toml::Value::from(value));
            grant_table::lay_over(entry, "config", &format!("{key} = {value}")).with_context(wrong)?;
        }
        Ok(())
    }
}
