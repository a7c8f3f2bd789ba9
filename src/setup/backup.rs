//! Stores what an agent's settings were before `setup`, so that `--undo` can restore them byte for byte.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use crate::{
    store::{batch::Batch, file, home::Home},
    types::{
        digest::{self, Digest},
        toml_source::Version,
    },
};

const FOLDER: &str = "setup";

#[derive(Serialize, Deserialize)]
pub struct Backup {
    /// The file's text without hookcage's entries, or `None` if there was no file.
    pub original: Option<String>,
    /// The folders that `setup` created for the file, innermost first.
    pub made: Vec<PathBuf>,
    /// The real path at which `setup` created the file.
    created_at: Option<PathBuf>,
}

/// A backup, which is valid while the file has one of two digests.
#[derive(Serialize, Deserialize)]
struct Record<T> {
    version: Version,
    /// The agent and the place whose settings these are.
    target: T,
    #[serde(flatten)]
    backup: Backup,
    /// The digest of the file as `setup` wrote it.
    written: Digest,
    /// The digest of the file that `setup` was about to replace, which stays if `setup` is killed.
    replaced: Option<Digest>,
}

fn record_path(home: &Home, settings: &Path) -> PathBuf {
    home.data(FOLDER).join(digest::record_name(settings))
}

impl Backup {
    pub fn of_text(original: String) -> Self {
        Self { original: Some(original), made: Vec::new(), created_at: None }
    }

    pub fn of_missing_file(settings: &Path) -> Self {
        let missing = settings.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err());
        let made = missing.map(Path::to_owned).collect();
        Self { original: None, made, created_at: Some(file::link_target(settings)) }
    }

    /// Returns the stored backup, if it still fits the settings, which now hold `text`.
    pub fn load(home: &Home, settings: &Path, text: &str) -> Option<Self> {
        let Record { backup, written, replaced, .. } =
            file::load::<Record<IgnoredAny>>(&record_path(home, settings)).ok()??;
        let is_unchanged = [Some(written), replaced].contains(&Some(Digest::of(text)));
        // A file that the user keeps behind a link is theirs, even if `setup` created it, so it is never deleted.
        let is_behind_link = settings.is_symlink()
            || backup.made.iter().any(|folder| folder.is_symlink())
            || backup.created_at.as_ref().is_some_and(|real| *real != file::link_target(settings));
        (is_unchanged && (backup.original.is_some() || !is_behind_link)).then_some(backup)
    }

    /// Returns the agent and the place of each settings file that has a backup.
    pub fn targets<T: DeserializeOwned>(home: &Home) -> Vec<T> {
        file::load_all(&home.data(FOLDER)).into_iter().map(|record: Record<T>| record.target).collect()
    }

    /// Adds the backup to the batch that changes the settings from `old` to `new`.
    pub fn stage(
        self,
        batch: &mut Batch,
        home: &Home,
        settings: &Path,
        target: &impl Serialize,
        old: Option<&str>,
        new: &str,
    ) -> anyhow::Result<()> {
        let (written, replaced) = (Digest::of(new), old.map(Digest::of));
        let record = Record { version: Version, target, backup: self, written, replaced };
        batch.private(&record_path(home, settings), &serde_json::to_vec(&record)?)
    }

    pub fn delete(home: &Home, settings: &Path) -> anyhow::Result<()> {
        let path = record_path(home, settings);
        for copy in [file::draft_path(&path, 0), path] {
            file::optional(fs::remove_file(copy))?;
        }
        Ok(())
    }
}
