//! The audit log: one JSON line for each hook call.

use std::{
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

use serde::Serialize;

use super::{hook::Hook, job::Work, outcome::Call};
use crate::{
    store::home::Home,
    types::{
        answer::{AnswerKind, Failure},
        digest::Digest,
        event::{Event, EventKind},
        text,
        toml_source::Version,
    },
};

/// Of a hook's reason, so that a line stays a line.
const REASON_LIMIT: usize = 2048;

pub fn path(home: &Home) -> PathBuf {
    home.data("audit.jsonl")
}

#[derive(Serialize)]
struct Record<'a> {
    version: Version,
    time: String,
    session: &'a str,
    job: &'a str,
    agent: &'a str,
    event: EventKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<&'a str>,
    hook: &'a str,
    digest: Option<Digest>,
    answer: Option<AnswerKind>,
    failure: Option<Failure>,
    fuel: Option<u64>,
    micros: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    monitor: bool,
}

/// A call in progress. One that is dropped unfinished was cancelled, and is logged as that.
pub struct Pending<'a> {
    work: &'a Work,
    hook: &'a Hook,
    event: &'a Event,
    began: Instant,
    logged: bool,
}

impl<'a> Pending<'a> {
    pub fn begin(work: &'a Work, hook: &'a Hook, event: &'a Event) -> Self {
        Self { work, hook, event, began: Instant::now(), logged: false }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// The hook was not called after all.
    pub fn discard(mut self) {
        self.logged = true;
    }

    pub fn finish(mut self, call: &Call) {
        self.logged = true;
        let reason = call.reason.as_deref().map(|reason| text::clip(reason, REASON_LIMIT));
        let Call { answer, failure, fuel, micros, .. } = *call;
        self.write(&Record { answer, failure, fuel, micros, reason: reason.as_deref(), ..self.blank() });
        for line in &call.log {
            tracing::info!("hook {} [{}]: {}", call.hook, line.channel, text::one_line(&line.text));
        }
    }

    fn blank(&self) -> Record<'a> {
        let tool = self.event.text("tool");
        Record {
            version: Version,
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            session: &self.work.session.id,
            job: &self.work.id,
            agent: &self.work.session.agent,
            event: self.event.kind,
            tool: self.event.kind.is_tool_call().then(|| &tool[..tool.floor_char_boundary(200)]),
            hook: &self.hook.name,
            digest: self.hook.digest(),
            answer: None,
            failure: Some(Failure::Error),
            fuel: None,
            micros: self.elapsed().as_micros() as u64,
            reason: Some("the call was cancelled"),
            monitor: self.hook.monitor,
        }
    }

    fn write(&self, record: &Record<'_>) {
        let session = &self.work.session;
        if let Err(error) = session.host.audit.append(record) {
            session.tell_once("", &format!("Hooks run, and are not being logged: {error:#}"));
        }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if !self.logged {
            self.write(&self.blank());
        }
    }
}
