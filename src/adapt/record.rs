//! What one process must know of the earlier ones in its session.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{answer::Hold, dialect::Agent};
use crate::{
    pipeline::gate::Tally,
    services::model::{Identity, Spent},
    store::{
        file::{self, Lock},
        home::Home,
    },
    types::{digest, toml_source::Version},
};

const LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

/// How long after an event was answered its twin may still come, in seconds.
const TWIN_WINDOW: u64 = 10;
const FIRINGS_KEPT: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    version: Version,
    pub began_in: Option<PathBuf>,
    pub model: Option<Identity>,
    pub job: Option<String>,
    pub request: String,
    pub tally: Tally,
    /// The last objection, which some agents send back through the prompt event.
    pub objection: Option<String>,
    pub spent: BTreeMap<String, Spent>,
    pub told: HashSet<String>,
    firings: Vec<Firing>,
}

/// An event, and the settings files through which it has come.
#[derive(Clone, Serialize, Deserialize)]
struct Firing {
    keys: Vec<String>,
    sources: Vec<String>,
    /// With when it was answered; `None` while the hooks run.
    answer: Option<(Hold, u64)>,
}

pub enum Arrival {
    First,
    /// The same event has come through another settings file, and this was its answer.
    Twin(Hold),
    /// As `Twin`, but that one is not answered yet.
    Early,
}

impl Record {
    pub fn arrive(&mut self, key: &str, source: &str) -> Arrival {
        let now = file::now();
        self.firings.retain(|firing| firing.answer.as_ref().is_none_or(|(_, at)| now <= at + TWIN_WINDOW));
        let is_same = |firing: &Firing| firing.keys.iter().any(|own| own == key);
        match self
            .firings
            .iter_mut()
            .find(|firing| is_same(firing) && firing.sources.iter().all(|own| own != source))
        {
            Some(Firing { answer: None, .. }) => Arrival::Early,
            Some(Firing { answer: Some((hold, _)), sources, .. }) => {
                sources.push(source.to_owned());
                Arrival::Twin(hold.clone())
            }
            None => {
                self.firings.retain(|firing| !is_same(firing));
                self.firings.drain(..self.firings.len().saturating_sub(FIRINGS_KEPT));
                self.firings.push(Firing {
                    keys: vec![key.to_owned()],
                    sources: vec![source.to_owned()],
                    answer: None,
                });
                Arrival::First
            }
        }
    }

    /// `changed` is the key of the event as hooks changed it. Values are not stored, so a twin
    /// that still has the old one must go to the hooks itself.
    pub fn answer(&mut self, key: &str, hold: &Hold, changed: Option<String>) {
        if let Some(firing) =
            self.firings.iter_mut().find(|firing| firing.keys[0] == key && firing.answer.is_none())
        {
            firing.answer = Some((hold.clone(), file::now()));
            changed.into_iter().for_each(|changed| firing.keys = vec![changed]);
        }
    }
}

/// Where an agent's sessions are kept.
pub fn folder(home: &Home, agent: Agent) -> PathBuf {
    home.data("sessions").join(agent.name())
}

pub fn path(home: &Home, agent: Agent, session: &str) -> PathBuf {
    folder(home, agent).join(digest::key(&[session.as_bytes()]) + ".json")
}

/// Changes the record, under its lock. One that is damaged starts afresh.
pub async fn update<T>(path: &Path, change: impl FnOnce(&mut Record) -> T) -> anyhow::Result<T> {
    let _lock = tokio::time::timeout(Duration::from_secs(5), Lock::acquire(path)).await??;
    let stored = file::load(path).ok().flatten();
    if let Some(folder) = path.parent().filter(|_| stored.is_none()) {
        file::prune(folder, LIFE);
    }
    let mut record = stored.unwrap_or_default();
    let result = change(&mut record);
    file::save_quickly(path, &record).map(|()| result)
}
