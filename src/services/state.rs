//! Implements the `state` grant: a small key-value store for each hook, per session and per workspace.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    access::Access,
    refusal::{Refusal, Reply, blocking},
    world::{Changed, Entries, Scope},
};
use crate::{
    store::{
        batch::Batch,
        file::{self, Lock},
    },
    types::toml_source::Version,
};

const SIZE_LIMIT: usize = 1024 * 1024;

/// The bytes charged for each entry on top of its text, so that empty entries count toward the limit.
const ENTRY_COST: usize = 8;

/// A session's state is deleted this long after it was last written.
const SESSION_MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// The scopes that a call has opened, with the writes that are not committed yet.
#[derive(Default)]
pub struct Transaction(BTreeMap<Scope, OpenScope>);

struct OpenScope {
    entries: Entries,
    size: usize,
    changed: bool,
}

fn cost(key: &str, value: &str) -> usize {
    ENTRY_COST + key.len() + value.len()
}

impl Transaction {
    async fn opened(&mut self, access: &Access, scope: Scope) -> Reply<&mut OpenScope> {
        use std::collections::btree_map::Entry;
        if !access.grants.state {
            return Err(Refusal::not_granted("state"));
        }
        Ok(match self.0.entry(scope) {
            Entry::Occupied(opened) => opened.into_mut(),
            Entry::Vacant(slot) => {
                let entries = access.world.open_state(scope).await?;
                let size = entries.iter().map(|(key, value)| cost(key, value)).sum();
                slot.insert(OpenScope { entries, size, changed: false })
            }
        })
    }

    pub async fn get(&mut self, access: &Access, scope: Scope, key: &str) -> Reply<Option<String>> {
        Ok(self.opened(access, scope).await?.entries.get(key).cloned())
    }

    /// Sets a key, or deletes it if `value` is `None`.
    pub async fn set(
        &mut self,
        access: &Access,
        scope: Scope,
        key: String,
        value: Option<String>,
    ) -> Reply<()> {
        let opened = self.opened(access, scope).await?;
        let old = opened.entries.get(&key);
        let size = opened.size + value.as_ref().map_or(0, |value| cost(&key, value))
            - old.map_or(0, |old| cost(&key, old));
        if size > SIZE_LIMIT {
            return Err(Refusal::OverLimit(format!("the {scope} state would pass 1 MiB")));
        }
        opened.changed |= old != value.as_ref();
        opened.size = size;
        match value {
            Some(value) => opened.entries.insert(key, value),
            None => opened.entries.remove(&key),
        };
        Ok(())
    }

    /// Saves the call's writes. Dropping the transaction instead discards them.
    pub async fn commit(self, access: &Access) -> Reply<()> {
        let changed = self.0.into_iter().filter(|(_, opened)| opened.changed);
        let changed: Changed = changed.map(|(scope, opened)| (scope, opened.entries)).collect();
        if changed.is_empty() { Ok(()) } else { access.world.save_state(changed).await }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: Version,
    entries: Entries,
}

/// One hook's state files, and the locks that a call holds on them.
pub struct Files {
    session: PathBuf,
    workspace: PathBuf,
    held: std::sync::Arc<tokio::sync::Mutex<Vec<Lock>>>,
}

impl Files {
    pub fn new(dir: &Path, session_key: &str, workspace_key: &str) -> Self {
        Self {
            session: dir.join("sessions").join(format!("{session_key}.json")),
            workspace: dir.join("workspaces").join(format!("{workspace_key}.json")),
            held: Default::default(),
        }
    }

    fn path(&self, scope: Scope) -> &Path {
        match scope {
            Scope::Session => &self.session,
            Scope::Workspace => &self.workspace,
        }
    }

    pub async fn open(&self, scope: Scope) -> Reply<Entries> {
        let mut held = self.held.lock().await;
        // Every call locks the scopes in the same order, to avoid deadlock.
        for needed in Scope::ALL.iter().filter(|needed| **needed <= scope).skip(held.len()) {
            held.push(Lock::acquire(self.path(*needed)).await?);
        }
        let path = self.path(scope).to_owned();
        blocking(move || Ok(file::load::<Stored>(&path)?.map(|stored| stored.entries).unwrap_or_default()))
            .await
    }

    /// Saves the changed scopes. Both files are written before either is renamed into place, so a full disk
    /// changes neither.
    pub async fn save(&self, changed: Changed) -> Reply<()> {
        let (session, workspace, held) = (self.session.clone(), self.workspace.clone(), self.held.clone());
        blocking(move || {
            // The locks must last as long as the write, even if the call is cancelled.
            let _held = held;
            let mut batch = Batch::without_lock();
            for (scope, entries) in changed {
                let path = if scope == Scope::Session { &session } else { &workspace };
                if let Some(dir) = path.parent().filter(|_| scope == Scope::Session && !path.exists()) {
                    file::prune(dir, SESSION_MAX_AGE);
                }
                let stored = serde_json::to_vec(&Stored { version: Version, entries });
                batch.private(path, &stored.map_err(anyhow::Error::from)?)?;
            }
            Ok(batch.commit()?)
        })
        .await
    }
}
