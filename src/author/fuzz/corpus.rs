//! Keeps the cases that reached something new in a folder, so that a later run goes on from them.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::{seeds, slots};
use crate::{
    author::cases::{
        case::{Case, Expected},
        suite,
    },
    store::file,
    types::{digest, text::ShowPath},
};

pub struct Corpus {
    dir: PathBuf,
    /// The cases that were there at the start.
    pub cases: Vec<Case>,
}

impl Corpus {
    /// Opens the folder, which is made if it is missing.
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot make the corpus {}", dir.shown()))?;
        let cases = suite::load(dir).context("the corpus cannot be read; mend or delete this file")?;
        Ok(Self {
            dir: dir.to_owned(),
            cases: cases.into_iter().map(|(_, case)| seeds::prepared(case)).collect(),
        })
    }

    /// Writes a case that passes as long as the hook does not crash on it. Its name is a hash of its text, so no case
    /// is there twice.
    pub fn add(&self, case: &Case) -> anyhow::Result<()> {
        let mut case = case.clone();
        slots::steps(&mut case).iter_mut().for_each(|step| step.expect = Some(Expected::Any));
        let text = case.to_toml()?;
        let path = self.dir.join(format!("{:.16}.toml", digest::key(&[text.as_bytes()])));
        // A case that cannot be read back, such as one with a key `$repeat`, must not spoil the corpus.
        if path.exists() || Case::parse(&path, &text).is_err() {
            return Ok(());
        }
        file::replace(&path, |file| file.write_all(text.as_bytes()))
    }
}
