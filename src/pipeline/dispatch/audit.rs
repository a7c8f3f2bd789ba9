//! The audit log: one JSON line for each hook call.

use std::{
    borrow::Cow,
    time::{Duration, Instant, SystemTime},
};

use serde::Serialize;

use crate::{
    hooks::hook::Hook,
    pipeline::{
        outcome::Call,
        state::{event::PreparedEvent, job::JobState},
    },
    types::{
        answer::{AnswerKind, Failure},
        digest::Digest,
        event::EventKind,
        text,
        toml_source::Version,
    },
};

/// Of a hook's reason, so that a line stays a line.
const REASON_LIMIT: usize = 2048;
const ID_LIMIT: usize = 256;

#[derive(Serialize)]
struct Record<'a> {
    version: Version,
    time: String,
    session: Cow<'a, str>,
    job: Cow<'a, str>,
    agent: Cow<'a, str>,
    event: EventKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<&'a str>,
}

/// A call in progress. One that is dropped unfinished was cancelled, and is logged as that.
pub struct Pending<'a> {
    job: &'a JobState,
    hook: &'a Hook,
    prepared: &'a PreparedEvent,
    began: Instant,
    logged: bool,
}

impl<'a> Pending<'a> {
    pub fn begin(job: &'a JobState, hook: &'a Hook, prepared: &'a PreparedEvent) -> Self {
        Self { job, hook, prepared, began: Instant::now(), logged: false }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// The hook was not called after all.
    pub fn discard(mut self) {
        self.logged = true;
    }

    /// `record` is the id of the call's record, if it has one.
    pub fn finish(mut self, call: &Call, record: Option<&str>) {
        self.logged = true;
        let reason = call.reason.as_deref().map(|reason| text::clip(reason, REASON_LIMIT));
        let Call { answer, failure, fuel, micros, .. } = *call;
        self.write(&Record {
            answer,
            failure,
            fuel,
            micros,
            reason: reason.as_deref(),
            record,
            ..self.blank()
        });
        for line in &call.log {
            tracing::info!("hook {} [{}]: {}", call.hook, line.channel, text::one_line(&line.text));
        }
    }

    fn blank(&self) -> Record<'a> {
        let event = &self.prepared.event;
        let tool = || self.prepared.known_secrets(self.job).redact(&text::clip(event.text("tool"), 200));
        Record {
            version: Version,
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            session: text::clip(&self.job.session.id, ID_LIMIT),
            job: text::clip(&self.job.id, ID_LIMIT),
            agent: text::clip(&self.job.session.agent, ID_LIMIT),
            event: event.kind,
            tool: event.kind.is_tool_call().then(tool),
            hook: &self.hook.name,
            digest: self.hook.digest(),
            answer: None,
            failure: Some(Failure::Error),
            fuel: None,
            micros: self.elapsed().as_micros() as u64,
            reason: Some("the call was cancelled"),
            monitor: self.hook.monitor,
            record: None,
        }
    }

    fn write(&self, record: &Record<'_>) {
        let session = &self.job.session;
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
