//! Writes the cases that `fuzz` has found, so that `test` runs each on the right hook.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;

use super::{case::Case, runner::HookUnderTest};
use crate::{
    store::file,
    types::{
        digest,
        manifest::Name,
        text::{self, ShowPath},
    },
};

/// What a saved case says about its hook.
#[derive(Clone, Default)]
pub struct Label {
    /// The case's `use`.
    pub source: Option<String>,
    /// The hook's name in a config.
    pub hook: Option<Name>,
    /// The hook, if it is a script or an MCP server, and so was jailed.
    pub process: Option<Arc<HookUnderTest>>,
}

impl Label {
    /// Writes the case into `dir`, under a name that starts with `stem`.
    pub fn save(&self, case: Case, dir: &Path, stem: &str, comment: &str) -> anyhow::Result<PathBuf> {
        let case = Case { source: None, hook: self.hook.clone(), jail: self.process.is_some(), ..case };
        // The name has a hash of the case, so that a later finding never overwrites a different case.
        let path = dir.join(format!("{stem}-{:.8}.toml", digest::key(&[case.to_toml()?.as_bytes()])));
        let text = Case { source: self.source.clone(), ..case }.to_toml()?;
        let text =
            format!("# Found by `hookcage fuzz`: {}\n{text}", text::one_line(&text::clip(comment, 300)));
        std::fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.shown()))?;
        file::write_shared(&path, text.as_bytes()).map(|()| path)
    }
}
