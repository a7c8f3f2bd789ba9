//! Stores a session's state between `adapt` processes, each of which handles only one event.
//!
//! The file also detects duplicates: an agent sends the same event once for each settings file that names
//! hookcage.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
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

const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// How long after an event was answered a duplicate of it is still recognized, in seconds.
const DUPLICATE_WINDOW: u64 = 10;
const RECENT_EVENTS_LIMIT: usize = 32;

const SIZE_LIMIT: usize = 64 << 20;

/// How many bytes of padding may stay at the end of a file that has shrunk, before it is truncated.
const PADDING_LIMIT: usize = 4096;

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
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub changed: BTreeSet<PathBuf>,
    firings: Vec<RecentEvent>,
}

/// A recent event, and the settings files through which it has arrived.
#[derive(Clone, Serialize, Deserialize)]
struct RecentEvent {
    keys: Vec<String>,
    sources: Vec<String>,
    /// The answer and its time in seconds since the Unix epoch, or `None` while the hooks are running.
    answer: Option<(Hold, u64)>,
}

pub enum Arrival {
    First,
    /// The same event arrived through another settings file, and got this answer.
    Duplicate(Hold),
    /// The same event arrived through another settings file, and has not been answered yet.
    InProgress,
}

impl SessionFile {
    pub fn into_snapshot(self) -> Snapshot {
        let Self { job, request, budget, told, spent, changed, .. } = self;
        Snapshot { job: job.unwrap_or_else(|| fresh_id("job")), request, budget, told, spent, changed }
    }

    pub fn arrive(&mut self, key: &str, source: &str) -> Arrival {
        let now = file::now();
        self.firings
            .retain(|recent| recent.answer.as_ref().is_none_or(|(_, at)| now <= at + DUPLICATE_WINDOW));
        let is_same = |recent: &RecentEvent| recent.keys.iter().any(|own| own == key);
        match self
            .firings
            .iter_mut()
            .find(|recent| is_same(recent) && recent.sources.iter().all(|own| own != source))
        {
            Some(RecentEvent { answer: None, .. }) => Arrival::InProgress,
            Some(RecentEvent { answer: Some((hold, _)), sources, .. }) => {
                sources.push(source.to_owned());
                Arrival::Duplicate(hold.clone())
            }
            None => {
                self.firings.retain(|recent| !is_same(recent));
                self.firings.drain(..self.firings.len().saturating_sub(RECENT_EVENTS_LIMIT));
                self.firings.push(RecentEvent {
                    keys: vec![key.to_owned()],
                    sources: vec![source.to_owned()],
                    answer: None,
                });
                Arrival::First
            }
        }
    }

    /// Stores the answer to an event. `changed` is the event's key after hooks modified it, and replaces the
    /// old key. Modified values are not stored, so a duplicate with the old value must run the hooks itself.
    pub fn answer(&mut self, key: &str, hold: &Hold, changed: Option<String>) {
        if let Some(recent) =
            self.firings.iter_mut().find(|recent| recent.keys[0] == key && recent.answer.is_none())
        {
            recent.answer = Some((hold.clone(), file::now()));
            if let Some(changed) = changed {
                recent.keys = vec![changed];
            }
        }
    }
}

/// Returns the folder that holds an agent's session files.
pub fn folder(home: &Home, agent: Agent) -> PathBuf {
    home.data("sessions").join(agent.name())
}

pub fn path(home: &Home, agent: Agent, session: &str) -> PathBuf {
    folder(home, agent).join(digest::key(&[session.as_bytes()]) + ".json")
}

/// Applies `change` to the session file while holding its lock. A damaged file is treated as empty.
///
/// The file is overwritten in place, because replacing a file takes longer than a whole hook call.
pub async fn update<T>(path: &Path, change: impl FnOnce(&mut SessionFile) -> T) -> anyhow::Result<T> {
    let attempt = async {
        let file = file::in_folder(path, |_| files::private().read(true).write(true).open(path))?;
        tokio::time::timeout(Duration::from_secs(5), file::wait_for_lock(&file)).await??;
        let old = file::read_open(&file, SIZE_LIMIT)?;
        if let Some(folder) = path.parent().filter(|_| old.is_empty()) {
            file::prune(folder, MAX_AGE);
        }
        let mut contents = serde_json::from_slice(&old).unwrap_or_default();
        let result = change(&mut contents);
        let mut new = serde_json::to_vec(&contents)?;
        // Pad the file with spaces first, so that a full disk leaves the old contents intact.
        files::write_at(&file, &vec![b' '; new.len().saturating_sub(old.len())], old.len() as u64)?;
        let length = new.len();
        new.resize(length.max(old.len()), b' ');
        files::write_at(&file, &new, 0)?;
        if new.len() > length + PADDING_LIMIT {
            file.set_len(length as u64)?;
        }
        anyhow::Ok(result)
    };
    attempt.await.with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_a_duplicate_only_if_it_comes_through_another_settings_file() {
        let (mut session, hold) = (SessionFile::default(), Hold::Block("No.".to_owned()));
        assert!(matches!(session.arrive("key", "user"), Arrival::First));
        assert!(matches!(session.arrive("key", "project"), Arrival::InProgress));
        session.answer("key", &hold, None);
        assert!(matches!(session.arrive("key", "project"), Arrival::Duplicate(answer) if answer == hold));
        assert!(matches!(session.arrive("key", "user"), Arrival::First));
    }

    #[test]
    fn the_answer_to_a_modified_event_is_reused_only_for_the_modified_value() {
        let mut session = SessionFile::default();
        session.arrive("old", "user");
        session.answer("old", &Hold::None, Some("new".to_owned()));
        assert!(matches!(session.arrive("old", "project"), Arrival::First));
        assert!(matches!(session.arrive("new", "project"), Arrival::Duplicate(Hold::None)));
    }
}
