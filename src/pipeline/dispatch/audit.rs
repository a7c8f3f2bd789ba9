//! Writes the audit log, which has one JSON line for each hook call.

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

/// The most bytes of a hook's reason that are logged, to keep each line short.
const REASON_LIMIT: usize = 2048;
const ID_LIMIT: usize = 256;

#[derive(Serialize)]
struct AuditLine<'a> {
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

/// The audit entry of a call in progress. If it is dropped unfinished, the call is logged as cancelled.
pub struct PendingEntry<'a> {
    job: &'a JobState,
    hook: &'a Hook,
    prepared: &'a PreparedEvent,
    began: Instant,
    logged: bool,
}

impl<'a> PendingEntry<'a> {
    pub fn begin(job: &'a JobState, hook: &'a Hook, prepared: &'a PreparedEvent) -> Self {
        Self { job, hook, prepared, began: Instant::now(), logged: false }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Drops the entry without logging it, because the hook turned out not to take the event.
    pub fn discard(mut self) {
        self.logged = true;
    }

    /// Logs the finished call. `record` is the id of its entry in the event log, if it has one.
    pub fn finish(mut self, call: &Call, record: Option<&str>) {
        self.logged = true;
        let reason = call.reason.as_deref().map(|reason| text::clip(reason, REASON_LIMIT));
        let Call { answer, failure, fuel, micros, .. } = *call;
        self.write(&AuditLine {
            answer,
            failure,
            fuel,
            micros,
            reason: reason.as_deref(),
            record,
            ..self.cancelled_record()
        });
        for line in &call.log {
            tracing::info!("hook {} [{}]: {}", call.hook, line.channel, text::one_line(&line.text));
        }
    }

    fn cancelled_record(&self) -> AuditLine<'a> {
        let event = &self.prepared.event;
        let tool = || self.prepared.known_secrets(self.job).redact(&text::clip(event.text("tool"), 200));
        AuditLine {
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

    fn write(&self, record: &AuditLine<'_>) {
        let session = &self.job.session;
        if let Err(error) = session.host.audit.append(record) {
            session.tell_once("", &format!("Hooks run, and are not being logged: {error:#}"));
        }
    }
}

impl Drop for PendingEntry<'_> {
    fn drop(&mut self) {
        if !self.logged {
            self.write(&self.cancelled_record());
        }
    }
}
