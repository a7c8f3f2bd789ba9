//! Recorded calls as cases, and another version of a hook on them.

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
        runner::{Played, Runner, Subject},
    },
    config::entry::HookEntry,
    pipeline::{dispatch::recording::Record, host::Host},
    store::{file, home::Home, journal_reader::Reader},
    types::{
        answer::{Answer, AnswerKind, Failure},
        json,
        manifest::{EscalateOnly, Name},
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

/// What a hook response.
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
    pub response: Response,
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
                response: Response { answer: None, failure, reason, value: None },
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
    let skipped = reader.skipped_in_all();
    let Some(last) = last else { return Ok((Vec::new(), skipped)) };
    let (mut reader, mut calls) = (entry::reader(home)?, Vec::new());
    while let Some((entry, _)) = reader.next::<Entry>()? {
        if entry.job == last.job && entry.session == last.session && filter.accepts(&entry) {
            calls.push(entry);
        }
    }
    Ok((calls, skipped))
}

/// Returns the names of the hooks whose records are replayed. `file` stands for the hooks that had its
/// name, or for the only hook that was recorded.
pub fn hook_names(home: &Home, filter: &Filter, file: Option<&HookFile>) -> anyhow::Result<BTreeSet<String>> {
    let (mut records, mut all, mut own) = (Records::open(home)?, BTreeSet::new(), BTreeSet::new());
    let name = file.map(|file| file.manifest.name.to_string());
    while let Some(record) = records.next()? {
        if filter.accepts_call(&record.session, &record.job, &record.hook) {
            if name.as_ref().is_none_or(|name| *name == record.hook) || name == record.own_name {
                own.insert(record.hook.clone());
            }
            all.insert(record.hook);
        }
    }
    ensure!(!all.is_empty(), "there is no such record: {TURN_ON}");
    ensure!(
        !own.is_empty() || all.len() == 1,
        "no record is of `{}`; say with --name which hook it is a version of: {}",
        name.unwrap_or_default(),
        Vec::from_iter(all).join(", ")
    );
    Ok(if own.is_empty() { all } else { own })
}

/// `None` if the case is there already: it may have been edited since.
pub fn save_case(dir: &Path, record: &Record) -> anyhow::Result<Option<PathBuf>> {
    let name = |text: &str| Name::lossy(text);
    let path = dir.join(format!("{}-{}-{}.toml", name(&record.hook), record.kind, name(&record.id)));
    if path.exists() {
        return Ok(None);
    }
    file::write_durably(&path, case_text(record)?.as_bytes()).map(|()| Some(path))
}
