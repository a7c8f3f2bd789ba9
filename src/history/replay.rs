//! Reads recorded hook calls, turns them into test cases, and replays them on another version of a hook.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use serde::Serialize;
use serde_json::Value;

use super::entry::{self, Entry, Filter};
use crate::{
    author::cases::{
        case::{Case, Expected},
        runner::{HookUnderTest, Runner, StepResult},
    },
    config::entry::HookEntry,
    pipeline::{dispatch::recording::CallRecord, host::Host},
    store::{file, home::Home, journal_reader::Reader},
    types::{
        answer::{Answer, AnswerKind, Failure},
        json,
        manifest::{EscalateOnly, Name},
        quantity::Size,
    },
    wasm::file::HookFile,
};

/// The longest record that is read. It has room for an event, a new value and the replies, with JSON escapes.
const LINE_LIMIT: usize = 16 * json::SIZE_LIMIT;

pub struct Records(pub Reader);

impl Records {
    pub fn open(home: &Home) -> anyhow::Result<Self> {
        Reader::open(&home.event_log(), LINE_LIMIT).map(Self)
    }

    pub fn next(&mut self) -> anyhow::Result<Option<CallRecord>> {
        loop {
            // An event may reach serde_json's nesting limit, and its record is nested deeper still. So the
            // line is parsed by `parse` instead of by the reader.
            let Some((serde::de::IgnoredAny, line)) = self.0.next()? else { return Ok(None) };
            match parse(&line) {
                Some(record) => return Ok(Some(record)),
                None => self.0.skipped += 1,
            }
        }
    }
}

pub fn parse(line: &[u8]) -> Option<CallRecord> {
    serde_json::from_value(json::parse(str::from_utf8(line).ok()?).ok()?).ok()
}

/// A hook's answer or failure, either recorded or replayed.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Response {
    pub answer: Option<AnswerKind>,
    pub failure: Option<Failure>,
    pub reason: Option<String>,
    pub value: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub permit: bool,
}

impl Response {
    pub fn recorded(record: &CallRecord) -> Self {
        let CallRecord { answer, failure, reason, value, permit, .. } = record;
        Self {
            answer: *answer,
            failure: *failure,
            reason: reason.clone(),
            value: value.clone(),
            permit: *permit,
        }
    }

    fn played(played: &StepResult) -> Self {
        let Some(result) = &played.result else {
            return Self { answer: Some(AnswerKind::Allow), ..Self::default() };
        };
        let value = result.answer.as_ref().ok().and_then(Answer::value).cloned();
        Self {
            answer: result.call.answer,
            failure: result.call.failure,
            reason: result.call.reason.clone(),
            value,
            permit: result.call.gives_permit(),
        }
    }

    pub fn word(&self) -> &'static str {
        self.failure.map(Failure::name).or(self.answer.map(AnswerKind::name)).unwrap_or_default()
    }

    /// Checks whether two responses are equivalent. Failures are compared only by kind, because their details
    /// contain addresses and times.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        self.failure.is_some() && self.failure == other.failure || self == other
    }
}

/// Checks whether a call can be replayed: its record is complete, and the hook loaded and did not time out.
pub fn is_replayable(record: &CallRecord) -> bool {
    !record.partial && !matches!(record.failure, Some(Failure::Unavailable | Failure::Deadline))
}

/// Returns a test case that expects the recorded response.
pub fn case_of(record: &CallRecord) -> Case {
    let mut given = record.replies.clone();
    // Keep only the secrets that appear in the event. The case does not need the others, and should not
    // reveal their names.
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
        permit: record.permit.then_some(true),
        config: Some(record.rules.config.as_ref().clone()).filter(|config| !config.is_empty()),
        with: record.event.clone(),
        given,
        ..Case::default()
    }
}

/// Returns the TOML text of the case file for a record.
pub fn case_text(record: &CallRecord) -> anyhow::Result<String> {
    let case = case_of(record);
    // TOML cannot hold every JSON value, so the expected value is dropped if it does not serialize.
    case.to_toml().or_else(|_| Case { value: None, ..case }.to_toml())
}

pub struct Replayed {
    pub response: Response,
    /// The reasons why the response may differ from that of a real call.
    pub notes: Vec<String>,
}

/// Replays a record on `file`. It blocks the thread, as [`Runner`] does.
pub fn play(host: &Host, runner: &Runner, file: &HookFile, record: &CallRecord) -> anyhow::Result<Replayed> {
    let (case, rules) = (case_of(record), &record.rules);
    let rules = HookEntry {
        matcher: Some(rules.matcher.clone()),
        decisions: rules.escalate_only.then_some(EscalateOnly),
        fuel: rules.fuel,
        fuel_per_byte: rules.fuel_per_byte,
        memory: rules.memory.map(Size),
        ..HookEntry::default()
    };
    let subject = runner.wait_for(HookUnderTest::wasm(host, file.clone(), &[&case], rules))?;
    let played = match runner.play(&subject, &case).map(|mut steps| steps.pop()) {
        Ok(Some(played)) => played,
        Ok(None) => anyhow::bail!("the record {} has no event", record.id),
        Err(why) => {
            let (failure, reason) = (Some(Failure::Unavailable), Some(why));
            return Ok(Replayed {
                response: Response { failure, reason, ..Response::default() },
                notes: Vec::new(),
            });
        }
    };
    let mut notes: Vec<String> =
        played.missed.iter().map(|what| format!("it asked for {what}, which the record lacks")).collect();
    notes.extend(played.result.is_none().then(|| "its `events` or `match` leave this out".to_owned()));
    Ok(Replayed { response: Response::played(&played), notes })
}

/// How to turn recording on, for messages.
pub const TURN_ON: &str = "events are recorded only with `[log] events = true` in the config";

/// Returns the calls of the last job that the filter accepts, and how many lines of the log were unreadable.
pub fn last_job(home: &Home, filter: &Filter) -> anyhow::Result<(Vec<Entry>, u64)> {
    let (mut reader, mut last) = (entry::reader(home)?, None);
    while let Some((entry, _)) = reader.next::<Entry>()? {
        last = Some(entry).filter(|entry| filter.accepts(entry)).or(last);
    }
    let skipped = reader.total_skipped();
    let Some(last) = last else { return Ok((Vec::new(), skipped)) };
    let (mut reader, mut calls) = (entry::reader(home)?, Vec::new());
    while let Some((entry, _)) = reader.next::<Entry>()? {
        if entry.job == last.job && entry.session == last.session && filter.accepts(&entry) {
            calls.push(entry);
        }
    }
    Ok((calls, skipped))
}

/// Returns the names of the hooks whose records are replayed. With `file`, these are the hooks that had its
/// name, or else the only hook that was recorded.
pub fn hook_names(home: &Home, filter: &Filter, file: Option<&HookFile>) -> anyhow::Result<BTreeSet<String>> {
    let (mut records, mut all, mut matching) = (Records::open(home)?, BTreeSet::new(), BTreeSet::new());
    let name = file.map(|file| file.manifest.name.to_string());
    while let Some(record) = records.next()? {
        if filter.accepts_call(&record.session, &record.job, &record.hook) {
            if name.as_ref().is_none_or(|name| *name == record.hook) || name == record.own_name {
                matching.insert(record.hook.clone());
            }
            all.insert(record.hook);
        }
    }
    ensure!(!all.is_empty(), "there is no such record: {TURN_ON}");
    ensure!(
        !matching.is_empty() || all.len() == 1,
        "no record is of `{}`; say with --name which hook it is a version of: {}",
        name.unwrap_or_default(),
        Vec::from_iter(all).join(", ")
    );
    Ok(if matching.is_empty() { all } else { matching })
}

/// Saves a record as a case in `dir`, and returns its path. Returns `None` without overwriting if the file
/// exists, because it may have been edited.
pub fn save_case(dir: &Path, record: &CallRecord) -> anyhow::Result<Option<PathBuf>> {
    let name = |text: &str| Name::lossy(text);
    let path = dir.join(format!("{}-{}-{}.toml", name(&record.hook), record.kind, name(&record.id)));
    if path.exists() {
        return Ok(None);
    }
    file::write_durably(&path, case_text(record)?.as_bytes()).map(|()| Some(path))
}
