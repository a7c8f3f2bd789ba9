//! Applies the user's `--sha256`, `--key`, `--grant` and `--set` to a hook that `add` or `update` installs.

use std::path::Path;

use anyhow::{Context, anyhow, bail};

use super::{fetch::Checks, grant_table, key_rule};
use crate::{
    store::file,
    types::{digest::Digest, key::Key},
};

#[derive(Default)]
pub struct Terms {
    pub sha256: Option<Digest>,
    /// A minisign public key, or the path of its file.
    pub key: Option<String>,
    /// The values of `--grant`.
    pub grants: Vec<String>,
    /// The values of `--set`.
    pub settings: Vec<String>,
    /// The values of `--unset`.
    pub unset: Vec<String>,
}

impl Terms {
    pub fn are_given(&self) -> bool {
        self.sha256.is_some() || self.key.is_some() || self.change_the_entry()
    }

    pub fn change_the_entry(&self) -> bool {
        !self.grants.is_empty() || !self.settings.is_empty() || !self.unset.is_empty()
    }

    /// Returns the checks that the fetched file must pass. `pinned` is the key that the hook is already
    /// pinned to, which `--key` cannot replace.
    pub fn checks(&self, pinned: Option<&Key>) -> anyhow::Result<Checks> {
        let read = |given: &String| match given.parse::<Key>() {
            Ok(key) => Ok(key),
            Err(why) => {
                let text =
                    file::read_text(Path::new(given))?.ok_or_else(|| anyhow!("--key: {why}, nor a file"))?;
                text.parse().map_err(|why| anyhow!("{given}: {why}; give the .pub file"))
            }
        };
        let key = self.key.as_ref().map(read).transpose()?.or(pinned.cloned());
        if let Err(pinned) = key_rule::check_unchanged(pinned, key.as_ref()) {
            bail!(
                "the hook is pinned to the key {pinned}; to take another, `hookcage remove` it and add it again"
            );
        }
        Ok(Checks { digest: self.sha256, key, ..Checks::default() })
    }

    pub fn apply(&self, entry: &mut toml::Table) -> anyhow::Result<()> {
        let grants = grant_table::grant_lines(&self.grants)?;
        grant_table::offer(&grants)?;
        grant_table::merge_lines(entry, "grant", &grants)?;
        for setting in &self.settings {
            let usage = || format!("--set {setting}: write it like max_items=5");
            let (key, value) = setting.split_once('=').with_context(usage)?;
            grant_table::check_depth("--set", &format!("k = {value}"))?;
            let value = value.trim().parse().unwrap_or_else(|_| toml::Value::from(value));
            grant_table::merge_lines(entry, "config", &format!("{key} = {value}")).with_context(usage)?;
        }
        Ok(())
    }
}
