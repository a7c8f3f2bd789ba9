//! Several files that change together. All are written out before any takes its place, so a full
//! disk changes none.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::file::{self, Lock};
use crate::platform::files;

pub struct Batch {
    drafts: Vec<Draft>,
    /// Drafts have fixed names, so that the next batch clears away what a crash left.
    _lock: Option<Lock>,
}

struct Draft {
    written: PathBuf,
    place: PathBuf,
}

impl Batch {
    /// Waits for any other batch of this user's. What is read after this does not change under it.
    pub async fn begin(home: &super::home::Home) -> anyhow::Result<Self> {
        Ok(Self { drafts: Vec::new(), _lock: Some(Lock::acquire(&home.data("install")).await?) })
    }

    /// For stores whose [`Lock`]s the caller holds.
    pub fn under_own_locks() -> Self {
        Self { drafts: Vec::new(), _lock: None }
    }

    /// A file of ours.
    pub fn private(&mut self, path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
        self.draft(path.to_owned(), bytes, None)
    }

    /// A file of the person's: a link stays a link, and the mode stays as it was.
    pub fn shared(&mut self, path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
        let (path, mode) = file::shared_place(path);
        self.draft(path, bytes, Some(mode))
    }

    fn draft(&mut self, place: PathBuf, bytes: &[u8], mode: Option<fs::Permissions>) -> anyhow::Result<()> {
        let earlier = self.drafts.iter().filter(|draft| draft.place == place).count();
        let name = format!(".{}.{earlier}.draft", place.file_name().unwrap_or_default().to_string_lossy());
        let written = place.with_file_name(name);
        let attempt = || -> io::Result<()> {
            // A project could have put a link at this name.
            file::optional(fs::remove_file(&written))?;
            let mut open =
                file::in_folder(&written, |_| files::private().write(true).create_new(true).open(&written))?;
            open.write_all(bytes)?;
            mode.into_iter().try_for_each(|mode| open.set_permissions(mode))?;
            open.sync_data()
        };
        let result =
            attempt().with_context(|| format!("nothing was changed: cannot write {}", place.display()));
        self.drafts.push(Draft { written, place });
        result
    }

    /// Files take their places in the order in which they were given. That order must leave every
    /// step usable, since a crash may end it anywhere.
    pub fn commit(self) -> anyhow::Result<()> {
        self.drafts.iter().try_for_each(|Draft { written, place }| {
            fs::rename(written, place)
                .with_context(|| format!("cannot replace {}; mend that, and run this again", place.display()))
        })
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.drafts.iter().for_each(|draft| drop(fs::remove_file(&draft.written)));
    }
}
