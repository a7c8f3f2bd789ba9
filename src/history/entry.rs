//! Parses and filters the lines of the audit log.

use std::{path::Path, str::FromStr, time::SystemTime};

use serde::{Deserialize, Serialize};

use super::{project::Project, since::Since};
use crate::{
    pipeline::audit_trail::Effect,
    store::{holds, home::Home, journal_reader::Reader},
    types::{
        answer::{AnswerKind, Failure},
        event::EventKind,
        keyword,
        toml_source::Version,
    },
};

/// The longest line that is read. It is far longer than any line that hookcage writes.
const LINE_LIMIT: usize = 1024 * 1024;

pub fn reader(home: &Home) -> anyhow::Result<Reader> {
    Reader::open(&home.audit_log(), LINE_LIMIT)
}

/// One hook call in the audit log. The event, answer, failure and effect are strings, so that a line with a value
/// from a later release is still shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    version: Version,
    pub time: String,
    pub session: String,
    pub job: String,
    pub agent: String,
    /// Lines from release 0.1.0 have no workspace, repository, subject or refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// The main checkout, if the workspace is a linked worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    pub event: String,
    pub tool: Option<String>,
    /// The call's commands, paths or URLs, one to a line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub hook: String,
    pub digest: Option<String>,
    pub answer: Option<String>,
    pub failure: Option<String>,
    /// What became of the answer. Lines from release 0.1.0 do not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<String>,
    /// The id under which `hookcage why` explains the hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
    /// The id of the lasting exception that lifted the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
    /// What became of the hook's permit, and why it was not used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permit_reason: Option<String>,
    pub fuel: Option<u64>,
    /// Lines from release 0.1.0 do not have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel_limit: Option<u64>,
    pub micros: u64,
    pub reason: Option<String>,
    /// What the jail refused the hook or one of its commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    #[serde(default)]
    pub monitor: bool,
    /// The id of the call's record, if events were being recorded.
    pub record: Option<String>,
}

impl Entry {
    /// Returns when the call ended.
    pub fn ended(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339_weak(&self.time).ok()
    }

    pub fn is_in(&self, project: &Project) -> bool {
        [&self.workspace, &self.repository].into_iter().flatten().any(|dir| project.contains(Path::new(dir)))
    }

    /// Returns the failure if there was one, or else the answer.
    pub fn outcome(&self) -> &str {
        self.failure.as_deref().or(self.answer.as_deref()).unwrap_or_default()
    }

    /// Checks whether the answer is a denial, an escalation or an objection to a stop, whatever its effect.
    pub fn holds(&self) -> bool {
        holds::is_hold(self.outcome(), &self.event)
    }
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Held,
    Failed,
    /// An objection to a stop, as `call` names it.
    Object,
    Exactly(&'static str),
}

impl FromStr for Outcome {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let answers = AnswerKind::ALL.iter().map(|answer| answer.name());
        let exact = answers.chain(Failure::ALL.iter().map(|failure| failure.name()));
        let mut all = vec![("held", Self::Held), ("failed", Self::Failed), ("object", Self::Object)];
        all.extend(exact.map(|name| (name, Self::Exactly(name))));
        let found = all.iter().find(|(name, _)| keyword::same_word(name, word)).map(|(_, outcome)| *outcome);
        found.ok_or_else(|| {
            keyword::unknown("outcome", word, &all.iter().map(|(name, _)| *name).collect::<Vec<_>>())
        })
    }
}

/// Selects log entries. An entry must match every list, and an empty list matches everything.
#[derive(Default)]
pub struct Filter {
    pub sessions: Vec<String>,
    pub jobs: Vec<String>,
    pub hooks: Vec<String>,
    pub events: Vec<EventKind>,
    pub outcomes: Vec<Outcome>,
    pub effects: Vec<Effect>,
    pub since: Option<Since>,
}

/// The number of characters of an id that a table shows.
pub const SHORT_ID: usize = 12;

fn empty_or_any<T>(wanted: &[T], fits: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(fits)
}

impl Filter {
    pub fn accepts_call(&self, session: &str, job: &str, hook: &str) -> bool {
        // A prefix needs at least 8 bytes, so that a short id such as `s1` does not also match `s10`.
        let is_id = |id: &str, given: &str| id == given || given.len() >= 8 && id.starts_with(given);
        empty_or_any(&self.sessions, |given| is_id(session, given))
            && empty_or_any(&self.jobs, |given| is_id(job, given))
            && empty_or_any(&self.hooks, |given| hook == given)
    }

    pub fn accepts(&self, entry: &Entry) -> bool {
        self.accepts_call(&entry.session, &entry.job, &entry.hook)
            && self.since.is_none_or(|since| entry.ended().is_some_and(|ended| ended >= since.0))
            && empty_or_any(&self.events, |event| entry.event == event.name())
            && empty_or_any(&self.effects, |effect| entry.effect.as_deref() == Some(effect.name()))
            && empty_or_any(&self.outcomes, |outcome| match outcome {
                Outcome::Held => entry.holds(),
                Outcome::Failed => entry.failure.is_some(),
                Outcome::Object => entry.holds() && entry.event == "stop",
                Outcome::Exactly(name) => entry.outcome() == *name,
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_matches_by_prefix_only_from_eight_characters() {
        let accepts = |given: &str, id: &str| {
            Filter { sessions: vec![given.to_owned()], ..Filter::default() }.accepts_call(id, "job", "hook")
        };
        assert!(accepts("s1", "s1"));
        assert!(!accepts("0123456", "0123456789"));
        assert!(accepts("01234567", "0123456789"));
    }
}
