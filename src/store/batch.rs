//! Writes several files as one change. Every file is written under a temporary name before the first is
//! renamed into place, so a full disk changes none of them.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::file::{self, Lock};
use crate::{
    platform::draft::{Draft, Readers},
    types::text::ShowPath,
};

pub struct Batch {
    staged: Vec<StagedFile>,
    /// The temporary files have fixed names, so that the next batch removes any that a crash left behind. The
    /// lock keeps two batches from using those names at once.
    _lock: Option<Lock>,
}

struct StagedFile {
    draft: Draft,
    target: PathBuf,
}

impl Batch {
    /// Starts a batch after waiting for the user's other batches to end. No other such batch can change a
    /// file that the caller reads after this.
    pub async fn begin(home: &super::home::Home) -> anyhow::Result<Self> {
        Ok(Self { staged: Vec::new(), _lock: Some(Lock::acquire(&home.data("install")).await?) })
    }

    /// Starts a batch without locking. The caller must hold the [`Lock`] of each file that it writes.
    pub fn without_lock() -> Self {
        Self { staged: Vec::new(), _lock: None }
    }

    /// Stages one of hookcage's own files, which only the user can read.
    pub fn private(&mut self, path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
        self.stage(path.to_owned(), bytes, &Readers::OnlyUser)
    }

    /// Stages a file that belongs to the user. A symlink stays a symlink, and the file keeps its permissions.
    pub fn shared(&mut self, path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
        let (path, readers) = file::shared_place(path);
        self.stage(path, bytes, &readers)
    }

    /// Deletes the draft of a user's file that a killed batch left, even if this batch does not write the file.
    pub fn discard_old_draft(&self, path: &Path) {
        let _ = fs::remove_file(file::draft_path(&file::link_target(path), 0));
    }

    fn stage(&mut self, target: PathBuf, bytes: &[u8], readers: &Readers) -> anyhow::Result<()> {
        let earlier = self.staged.iter().filter(|staged| staged.target == target).count();
        let draft_path = file::draft_path(&target, earlier as u32);
        let attempt = || -> io::Result<Draft> {
            // Remove whatever has this name, because a project could have put a symlink there.
            file::optional(fs::remove_file(&draft_path))?;
            let mut draft = file::in_folder(&draft_path, |_| Draft::create(&draft_path, readers))?;
            draft.write_durably(bytes).map(|()| draft)
        };
        let draft = attempt().with_context(|| cannot_write(&target))?;
        self.staged.push(StagedFile { draft, target });
        Ok(())
    }

    /// Renames the files into place in the order in which they were staged. A crash can stop this at any
    /// point, so callers must choose an order in which every intermediate state is usable.
    pub fn commit(mut self) -> anyhow::Result<()> {
        for StagedFile { draft, target } in &mut self.staged {
            draft.link().with_context(|| cannot_write(target))?;
        }
        for StagedFile { draft, target } in self.staged.drain(..) {
            draft.rename_to(&target).with_context(|| {
                format!("cannot replace {}; mend that, and run this again", target.shown())
            })?;
        }
        Ok(())
    }
}

fn cannot_write(target: &Path) -> String {
    format!("nothing was changed: cannot write {}", target.shown())
}
