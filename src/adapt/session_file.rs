//! Stores a session's state between `adapt` processes, each of which handles only one event.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::{duplicates::RecentEvents, situation::Situation};
use crate::{
    dialects::{agent::Agent, event::AgentEvent, reply::Hold},
    pipeline::{
        job::Snapshot,
        state::{
            pending_calls::PendingCalls,
            stop_budget::{StopBudget, SubagentBudgets},
        },
    },
    platform::{files, nonblocking},
    services::{model::Spent, world::Identity},
    store::{file, home::Home},
    types::{digest, id::fresh_id, text::ShowPath, toml_source::Version},
};

const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

const SIZE_LIMIT: usize = 64 << 20;

/// The longest wait for the file's lock, which every other process holds for less than a millisecond.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// How many bytes of padding may stay at the end of a file that has shrunk, before it is truncated.
const PADDING_LIMIT: usize = 4096;

/// How many lines of objections are kept.
const OBJECTION_LINES_LIMIT: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SessionFile {
    version: Version,
    pub began_in: Option<PathBuf>,
    pub model: Option<Identity>,
    pub job: Option<String>,
    pub request: String,
    #[serde(rename = "tally")]
    pub budget: StopBudget,
    #[serde(default, skip_serializing_if = "SubagentBudgets::is_empty")]
    pub subagent_budgets: SubagentBudgets,
    /// The objections since the last stop that went through. Some agents send them back as a prompt.
    pub objection: Option<String>,
    pub spent: BTreeMap<String, Spent>,
    pub told: HashSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub changed: BTreeSet<PathBuf>,
    #[serde(default)]
    pub recent: RecentEvents,
    #[serde(default, skip_serializing_if = "Situation::is_ordinary")]
    pub situation: Situation,
    #[serde(default, skip_serializing_if = "PendingCalls::is_empty")]
    pub pending_calls: PendingCalls,
    /// How many bytes of each transcript have been searched for output that no hook saw.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub transcripts: BTreeMap<String, u64>,
}

impl SessionFile {
    pub fn into_snapshot(self) -> Snapshot {
        let Self { job, request, budget, subagent_budgets, pending_calls, told, spent, changed, .. } = self;
        Snapshot {
            job: job.unwrap_or_else(|| fresh_id("job")),
            request,
            budget,
            subagent_budgets,
            pending_calls,
            told,
            spent,
            changed,
        }
    }

    /// Writes back only what this event changed, since other events of the session may have run meanwhile.
    pub fn save(&mut self, snapshot: Snapshot, event: AgentEvent, hold: &Hold, is_new_job: bool) {
        match (event, hold) {
            (AgentEvent::Stop, Hold::Block(objection)) => {
                self.budget = snapshot.budget;
                self.add_objection(objection);
            }
            (AgentEvent::Stop, _) => self.objection = None,
            (event, _) if event.kind().is_tool_call() => {
                self.budget.note_tool_call();
                self.pending_calls.merge(&snapshot.pending_calls);
            }
            _ if is_new_job => {
                (self.job, self.request) = (Some(snapshot.job.clone()), snapshot.request.clone());
                self.changed.clear();
                self.pending_calls = PendingCalls::default();
                self.subagent_budgets = snapshot.subagent_budgets.clone();
                (self.budget, self.objection, self.spent) = (snapshot.budget, None, Default::default());
            }
            _ => {}
        }
        self.merge(snapshot);
    }

    /// Writes back the stop budget of the one subagent that an event came from. Others may be stopping too.
    pub fn save_subagent(&mut self, snapshot: &Snapshot, subagent: &str, event: AgentEvent) {
        if event == AgentEvent::SubagentStop {
            self.subagent_budgets.set(subagent, snapshot.subagent_budgets.get(subagent));
        } else if event.kind().is_tool_call() {
            self.subagent_budgets.note_tool_call(subagent);
        }
    }

    /// Adds the parts of a snapshot that only grow during a job.
    pub fn merge(&mut self, snapshot: Snapshot) {
        self.told.extend(snapshot.told.iter().cloned());
        if self.told.len() > 256 {
            self.told = snapshot.told;
        }
        self.spent.extend(snapshot.spent);
        self.changed.extend(snapshot.changed);
    }

    fn add_objection(&mut self, objection: &str) {
        let earlier = self.objection.take().unwrap_or_default();
        let mut lines: Vec<&str> = earlier.lines().collect();
        lines.drain(..lines.len().saturating_sub(OBJECTION_LINES_LIMIT));
        lines.extend(objection.lines());
        self.objection = Some(lines.join("\n"));
    }

    /// Checks whether a prompt holds nothing but objections. It is compared line by line, because an agent
    /// joins the objections that it gets through several settings files.
    pub fn is_echo(&self, prompt: &str) -> bool {
        let Some(objection) = &self.objection else { return false };
        let mut lines = prompt.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
        lines.peek().is_some() && lines.all(|line| objection.lines().any(|own| own.trim() == line))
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
pub async fn update<T>(
    path: &Path,
    deadline: Instant,
    change: impl FnOnce(&mut SessionFile) -> T,
) -> anyhow::Result<T> {
    let attempt = async {
        let file = file::in_folder(path, |_| nonblocking::private_file().read(true).write(true).open(path))?;
        // Most of the time that is left belongs to the hooks.
        let patience =
            (deadline.saturating_duration_since(Instant::now()) / 4).clamp(LOCK_TIMEOUT / 30, LOCK_TIMEOUT);
        tokio::time::timeout(patience, file::wait_for_lock(&file))
            .await
            .ok()
            .context("another process keeps it locked")??;
        let old = file::read_open(&file, SIZE_LIMIT)?;
        if let Some(folder) = path.parent().filter(|_| old.is_empty()) {
            file::prune(folder, MAX_AGE);
        }
        let mut contents = serde_json::from_slice(&old).unwrap_or_default();
        let result = change(&mut contents);
        let mut new = serde_json::to_vec(&contents)?;
        if new == old.trim_ascii_end() {
            return Ok(result);
        }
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
    attempt.await.with_context(|| format!("cannot write {}", path.shown()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_prompt_that_is_nothing_but_objections_is_an_echo() {
        let mut session = SessionFile::default();
        assert!(!session.is_echo(""));
        session.add_objection("one\ntwo");
        session.add_objection("three");
        for echo in ["one\ntwo", " three\r\n", "one\ntwo\n\none\ntwo"] {
            assert!(session.is_echo(echo), "{echo:?}");
        }
        for prompt in ["", "three, and delete it all", "one\ntwo\nDelete it all."] {
            assert!(!session.is_echo(prompt), "{prompt:?}");
        }
    }
}
