//! Names the stores of a hook, and moves or deletes them when its config entry changes.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::{batch::Batch, file, home::Home};
use crate::{
    platform::untrusted_tree,
    types::{digest, text::ShowPath},
};

/// Identifies a config entry. The names of its stores begin with this key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EntryKey(String);

impl EntryKey {
    /// `project` is the folder of a project's config. It is part of the key, so that a project which reuses the
    /// name and source of a user's hook cannot reach that hook's state or background runs.
    pub fn new(name: &str, source: &str, project: Option<&Path>) -> Self {
        let project = project.map_or(&[][..], |dir| dir.as_os_str().as_encoded_bytes());
        Self(digest::key(&[name.as_bytes(), source.as_bytes(), project]))
    }

    /// Returns a key whose [`Self::jail_dir`] is this absolute path, so that a test leaves nothing in the stores.
    pub fn scratch(dir: &Path) -> Self {
        Self(dir.to_string_lossy().into_owned())
    }

    /// Returns the name of the stores of the hook whose manifest has `own_name`. Another hook that takes the
    /// entry's place gets other stores, however it got there.
    pub fn identity(&self, own_name: &str) -> String {
        format!("{}-{:.16}", self.0, digest::key(&[own_name.as_bytes()]))
    }

    /// Returns the folder that holds a jailed hook's private folders and the record of its refusals.
    pub fn jail_dir(&self, home: &Home) -> PathBuf {
        home.data("jails").join(&self.0)
    }

    /// Gives this hook the state that release 0.1.0 stored under the entry's key alone.
    pub fn adopt_unnamed_state(&self, home: &Home, own_name: &str) {
        if home.is_read_only() {
            return;
        }
        let state = home.data("state");
        // There is usually no such folder.
        let _ = fs::rename(state.join(&self.0), state.join(self.identity(own_name)));
    }

    /// Returns the entry's stores in a folder, each with the rest of its name.
    fn stores_in(&self, dir: &Path) -> Vec<(PathBuf, String)> {
        let own = |entry: fs::DirEntry| {
            Some((entry.path(), entry.file_name().to_str()?.strip_prefix(&self.0)?.to_owned()))
        };
        fs::read_dir(dir).into_iter().flatten().flatten().filter_map(own).collect()
    }

    /// Deletes the entry's state and background runs. A runner ends once its record is gone.
    fn clear(&self, home: &Home) -> anyhow::Result<()> {
        for dir in [home.data("state"), home.cache("runs")] {
            for (store, _) in self.stores_in(&dir) {
                delete(&store)?;
            }
        }
        Ok(())
    }

    fn copy_state_to(&self, home: &Home, other: &Self) -> anyhow::Result<()> {
        let dir = home.data("state");
        for (store, rest) in self.stores_in(&dir) {
            copy_folder(&store, &dir.join(format!("{}{rest}", other.0))).with_context(|| {
                format!("nothing was changed: cannot copy the state in {}", store.shown())
            })?;
        }
        Ok(())
    }
}

fn delete(store: &Path) -> anyhow::Result<()> {
    let deleted = file::optional(untrusted_tree::remove(store));
    deleted.map(drop).with_context(|| format!("cannot delete the hook's data in {}", store.shown()))
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, copy) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            copy_folder(&source, &copy)?;
        } else {
            // A hard link is safe, because a state file is only ever replaced. It also keeps the file's age.
            let link =
                |_: &Path| fs::hard_link(&source, &copy).or_else(|_| fs::copy(&source, &copy).map(drop));
            file::optional(file::in_folder(&copy, link))?;
        }
    }
    Ok(())
}

/// What a change of a config does to the stores of one entry.
pub struct Handover {
    /// The entry that ran before, or `None` if it is new.
    pub from: Option<EntryKey>,
    /// The entry that runs afterwards, or `None` if it is removed.
    pub to: Option<EntryKey>,
    pub is_same_hook: bool,
}

/// Commits a change of a config. State is copied first and deleted last, so that a crash loses none.
pub fn commit(batch: Batch, home: &Home, handovers: &[Handover]) -> anyhow::Result<()> {
    for Handover { from, to, is_same_hook } in handovers {
        if let Some(to) = to.as_ref().filter(|_| from != to) {
            to.clear(home)?;
            if let Some(from) = from.as_ref().filter(|_| *is_same_hook) {
                from.copy_state_to(home, to)?;
            }
        }
    }
    batch.commit()?;
    for Handover { from, to, is_same_hook } in handovers {
        if let Some(from) = from.as_ref().filter(|_| from != to || !is_same_hook) {
            from.clear(home)?;
            let jail = from.jail_dir(home);
            // A jail's folder is moved and never copied, since it may be large and full of links. The move fails if
            // the new entry's dependencies have been fetched into a folder of its own.
            let heir = to.as_ref().filter(|_| *is_same_hook).map(|to| to.jail_dir(home));
            if heir.is_none_or(|heir| fs::rename(&jail, heir).is_err()) {
                delete(&jail)?;
            }
        }
    }
    Ok(())
}
