//! Recorded calls as cases, and another version of a hook on them.

use serde::Serialize;
use serde_json::Value;

use crate::{
    author::cases::{
        case::{Case, Expected},
        runner::{Played, Runner, Subject},
    },
    config::entry::HookEntry,
    pipeline::{dispatch::recording::Record, host::Host},
    store::{home::Home, journal_reader::Reader},
    types::{
        answer::{Answer, AnswerKind, Failure},
        json,
        manifest::EscalateOnly,
        quantity::Size,
    },
    wasm::file::HookFile,
};

/// An event, a new value and the replies, with room for their escapes.
const LINE_LIMIT: usize = 16 * json::SIZE_LIMIT;

pub struct Records(pub Reader);

impl Records {
    pub fn open(home: &Home) -> anyhow::Result<Self> {
        Reader::open(&home.event_log(), LINE_LIMIT).map(Self)
    }

    pub fn next(&mut self) -> anyhow::Result<Option<Record>> {
        loop {
            // An event may be nested as deep as serde_json goes, and its record is deeper.
            let Some((serde::de::IgnoredAny, line)) = self.0.next()? else { return Ok(None) };
            match parse(&line) {
                Some(record) => return Ok(Some(record)),
                None => self.0.skipped += 1,
            }
        }
    }
}

pub fn parse(line: &[u8]) -> Option<Record> {
    serde_json::from_value(json::parse(str::from_utf8(line).ok()?).ok()?).ok()
}

/// What a hook said.
#[derive(Clone, PartialEq, Serialize)]
pub struct Response {
    pub answer: Option<AnswerKind>,
    pub failure: Option<Failure>,
    pub reason: Option<String>,
    pub value: Option<Value>,
}

impl Response {
    pub fn recorded(record: &Record) -> Self {
        let Record { answer, failure, reason, value, .. } = record;
        Self { answer: *answer, failure: *failure, reason: reason.clone(), value: value.clone() }
    }

    fn played(played: &Played) -> Self {
        let Some(result) = &played.result else {
            return Self { answer: Some(AnswerKind::Allow), failure: None, reason: None, value: None };
        };
        let value = result.answer.as_ref().ok().and_then(Answer::value).cloned();
        Self {
            answer: result.call.answer,
            failure: result.call.failure,
            reason: result.call.reason.clone(),
            value,
        }
    }

    pub fn word(&self) -> &'static str {
        self.failure.map(Failure::name).or(self.answer.map(AnswerKind::name)).unwrap_or_default()
    }

    /// A failure's detail has addresses and times in it, so only its kind counts.
    pub fn is_like(&self, other: &Self) -> bool {
        self.failure.is_some() && self.failure == other.failure || self == other
    }
}

/// Whether the hook answered by itself, from no more than the record holds.
pub fn repeats(record: &Record) -> bool {
    !record.partial && !matches!(record.failure, Some(Failure::Unavailable | Failure::Deadline))
}

/// A case that expects what was answered.
pub fn case_of(record: &Record) -> Case {
    let mut given = record.replies.clone();
    // Only the secrets that stood in the event are of use, and the others' names are nobody's business.
    let event = serde_json::to_string(&record.event).unwrap_or_default();
    given.secrets.retain(|_, mark| event.contains(&**mark));
    Case {
        hook: record.hook.parse().ok(),
        event: Some(record.kind),
        timeout: record.rules.timeout.filter(|timeout| !timeout.0.is_zero()),
        clock: Some(record.clock),
        expect: record.failure.map(Expected::Failure).or(record.answer.map(Expected::Answer)),
        says: record
            .reason
            .iter()
            .filter(|reason| record.failure.is_none() && !reason.is_empty())
            .cloned()
            .collect(),
        value: record.value.clone(),
        config: Some(record.rules.config.clone()).filter(|config| !config.is_empty()),
        with: record.event.clone(),
        given,
        ..Case::default()
    }
}

/// The text of a case file.
pub fn case_text(record: &Record) -> anyhow::Result<String> {
    let case = case_of(record);
    // TOML cannot hold every JSON value.
    case.to_toml().or_else(|_| Case { value: None, ..case }.to_toml())
}

pub struct Replayed {
    pub said: Response,
    /// Why the answer may not be what a real call would have given.
    pub notes: Vec<String>,
}

/// Blocks, as [`Runner`] does.
pub fn play(host: &Host, runner: &Runner, file: &HookFile, record: &Record) -> anyhow::Result<Replayed> {
    let (case, rules) = (case_of(record), &record.rules);
    let rules = HookEntry {
        matcher: Some(rules.matcher.clone()),
        decisions: rules.escalate_only.then_some(EscalateOnly),
        fuel: rules.fuel,
        memory: rules.memory.map(Size),
        ..HookEntry::default()
    };
    let subject = runner.wait_for(Subject::wasm(host, file.clone(), &[&case], rules))?;
    let played = match runner.play(&subject, &case).map(|mut steps| steps.pop()) {
        Ok(Some(played)) => played,
        Ok(None) => anyhow::bail!("the record {} has no event", record.id),
        Err(why) => {
            let (failure, reason) = (Some(Failure::Unavailable), Some(why));
            return Ok(Replayed {
                said: Response { answer: None, failure, reason, value: None },
                notes: Vec::new(),
            });
        }
    };
    let mut notes: Vec<String> =
        played.missed.iter().map(|what| format!("it asked for {what}, which the record lacks")).collect();
    notes.extend(played.result.is_none().then(|| "its `events` or `match` leave this out".to_owned()));
    Ok(Replayed { said: Response::played(&played), notes })
}
