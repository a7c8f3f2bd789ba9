//! A line of the audit log as it is read, and the filters over it.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{
    store::{home::Home, journal_reader::Reader},
    types::{
        answer::{AnswerKind, Failure},
        event::EventKind,
        keyword,
        toml_source::Version,
    },
};

/// Far more than any line that hookcage writes.
const LINE_LIMIT: usize = 1024 * 1024;

pub fn reader(home: &Home) -> anyhow::Result<Reader> {
    Reader::open(&home.audit_log(), LINE_LIMIT)
}

/// Its words are kept as text, so that a line with one that a later release added is still shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    version: Version,
    pub time: String,
    pub session: String,
    pub job: String,
    pub agent: String,
    pub event: String,
    pub tool: Option<String>,
    pub hook: String,
    pub digest: Option<String>,
    pub answer: Option<String>,
    pub failure: Option<String>,
    pub fuel: Option<u64>,
    pub micros: u64,
    pub reason: Option<String>,
    #[serde(default)]
    pub monitor: bool,
    /// The id of its record, if events were being recorded.
    pub record: Option<String>,
}

impl Entry {
    /// The answer, or else the failure.
    pub fn outcome(&self) -> &str {
        self.failure.as_deref().or(self.answer.as_deref()).unwrap_or_default()
    }

    /// Whether it answered against going on: a denial, an escalation, or an objection to a stop.
    pub fn holds(&self) -> bool {
        matches!((self.outcome(), &*self.event), ("deny" | "escalate", _) | ("text", "stop"))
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

/// An empty list lets all through.
#[derive(Default)]
pub struct Filter {
    pub sessions: Vec<String>,
    pub jobs: Vec<String>,
    pub hooks: Vec<String>,
    pub events: Vec<EventKind>,
    pub outcomes: Vec<Outcome>,
}

/// How much of an id a table shows.
pub const SHORT_ID: usize = 12;

fn any<T>(wanted: &[T], fits: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(fits)
}

impl Filter {
    pub fn accepts_call(&self, session: &str, job: &str, hook: &str) -> bool {
        // A short id such as `s1` must not also stand for `s10`.
        let is_id = |id: &str, given: &str| id == given || given.len() >= 8 && id.starts_with(given);
        any(&self.sessions, |given| is_id(session, given))
            && any(&self.jobs, |given| is_id(job, given))
            && any(&self.hooks, |given| hook == given)
    }

    pub fn accepts(&self, entry: &Entry) -> bool {
        self.accepts_call(&entry.session, &entry.job, &entry.hook)
            && any(&self.events, |event| entry.event == event.name())
            && any(&self.outcomes, |outcome| match outcome {
                Outcome::Held => entry.holds(),
                Outcome::Failed => entry.failure.is_some(),
                Outcome::Object => entry.holds() && entry.event == "stop",
                Outcome::Exactly(name) => entry.outcome() == *name,
            })
    }
}
