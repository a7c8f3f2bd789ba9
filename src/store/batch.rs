//! Writes several files as one change. Every file is written under a temporary name before the first is
//! renamed into place, so a full disk changes none of them.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::file::{self, Lock};
use crate::{platform::files, types::text::ShowPath};

pub struct Batch {
    staged: Vec<StagedFile>,
    /// The temporary files have fixed names, so that the next batch removes any that a crash left behind. The
    /// lock keeps two batches from using those names at once.
    _lock: Option<Lock>,
}

struct StagedFile {
    temp_path: PathBuf,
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
        self.stage(path.to_owned(), bytes, None)
    }

    /// Stages a file that belongs to the user. A symlink stays a symlink, and the file keeps its permissions.
    pub fn shared(&mut self, path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
        let (path, mode) = file::shared_place(path);
        self.stage(path, bytes, Some(mode))
    }

    fn stage(&mut self, target: PathBuf, bytes: &[u8], mode: Option<fs::Permissions>) -> anyhow::Result<()> {
        let earlier = self.staged.iter().filter(|staged| staged.target == target).count();
        let name = format!(".{}.{earlier}.draft", target.file_name().unwrap_or_default().to_string_lossy());
        let temp_path = target.with_file_name(name);
        let attempt = || -> io::Result<()> {
            // Remove whatever has this name, because a project could have put a symlink there.
            file::optional(fs::remove_file(&temp_path))?;
            let mut temp_file = file::in_folder(&temp_path, |_| {
                files::private().write(true).create_new(true).open(&temp_path)
            })?;
            temp_file.write_all(bytes)?;
            if let Some(mode) = mode {
                temp_file.set_permissions(mode)?;
            }
            temp_file.sync_data()
        };
        let result =
            attempt().with_context(|| format!("nothing was changed: cannot write {}", target.shown()));
        self.staged.push(StagedFile { temp_path, target });
        result
    }

    /// Renames the files into place in the order in which they were staged. A crash can stop this at any
    /// point, so callers must choose an order in which every intermediate state is usable.
    pub fn commit(self) -> anyhow::Result<()> {
        for StagedFile { temp_path, target } in &self.staged {
            fs::rename(temp_path, target).with_context(|| {
                format!("cannot replace {}; mend that, and run this again", target.shown())
            })?;
        }
        Ok(())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        for staged in &self.staged {
            let _ = fs::remove_file(&staged.temp_path);
        }
    }
}
