//! What one process must know of the earlier ones in its session.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::{
    dialects::{agent::Agent, reply::Hold},
    pipeline::{job::Snapshot, state::stop_budget::StopBudget},
    platform::files,
    services::{model::Spent, world::Identity},
    store::{file, home::Home},
    types::{digest, id::fresh_id, toml_source::Version},
};

const LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

/// How long after an event was answered its twin may still come, in seconds.
const TWIN_WINDOW: u64 = 10;
const FIRINGS_KEPT: usize = 32;

const SIZE_LIMIT: usize = 64 << 20;

/// How many blanks may stay at the end of a record that has shrunk.
const SLACK: usize = 4096;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SessionFile {
    version: Version,
    pub began_in: Option<PathBuf>,
    pub model: Option<Identity>,
    pub job: Option<String>,
    pub request: String,
    #[serde(rename = "tally")]
    pub budget: StopBudget,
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

impl SessionFile {
    pub fn into_snapshot(self) -> Snapshot {
        let Self { job, request, budget, told, spent, .. } = self;
        Snapshot { job: job.unwrap_or_else(|| fresh_id("job")), request, budget, told, spent }
    }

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
///
/// It is written over in place: replacing a file costs more than all of a hook's call.
pub async fn update<T>(path: &Path, change: impl FnOnce(&mut SessionFile) -> T) -> anyhow::Result<T> {
    let attempt = async {
        let file = file::in_folder(path, |_| files::private().read(true).write(true).open(path))?;
        tokio::time::timeout(Duration::from_secs(5), file::wait_for_lock(&file)).await??;
        let old = file::read_open(&file, SIZE_LIMIT)?;
        if let Some(folder) = path.parent().filter(|_| old.is_empty()) {
            file::prune(folder, LIFE);
        }
        let mut record = serde_json::from_slice(&old).unwrap_or_default();
        let result = change(&mut record);
        let mut new = serde_json::to_vec(&record)?;
        // The file grows by blanks first, so that a full disk leaves the old record whole.
        files::write_at(&file, &vec![b' '; new.len().saturating_sub(old.len())], old.len() as u64)?;
        let length = new.len();
        new.resize(length.max(old.len()), b' ');
        files::write_at(&file, &new, 0)?;
        if new.len() > length + SLACK {
            file.set_len(length as u64)?;
        }
        anyhow::Ok(result)
    };
    attempt.await.with_context(|| format!("cannot write {}", path.display()))
}
