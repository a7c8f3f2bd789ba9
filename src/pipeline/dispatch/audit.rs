//! Writes the audit log, which has one JSON line for each hook call.

use std::time::{Duration, Instant, SystemTime};

use crate::{
    config::checkout::Checkout,
    hooks::hook::Hook,
    pipeline::{
        audit_trail::{AuditLine, AuditSink, AuditTrail, Effect, PermitEffect},
        state::{event::PreparedEvent, job::JobState, session::SessionState},
    },
    types::{
        answer::{AnswerKind, Failure},
        text,
        toml_source::Version,
    },
};

/// The most bytes of a hook's reason that are logged, to keep each line short.
const REASON_LIMIT: usize = 2048;
const ID_LIMIT: usize = 256;

impl AuditSink for SessionState {
    fn write(&self, line: &AuditLine) {
        if self.host.dry_run.is_some() {
            return;
        }
        let notice = match self.host.audit.append(line) {
            Ok(()) => self.host.audit.lock_notice(),
            Err(error) => Some(format!("Hooks run, and are not being logged: {error:#}")),
        };
        if let Some(notice) = notice {
            self.tell_once("", &notice);
        }
    }
}

/// The audit entry of a call in progress. If it is dropped unfinished, the call is logged as cancelled.
pub struct PendingEntry<'a> {
    job: &'a JobState,
    hook: &'a Hook,
    prepared: &'a PreparedEvent,
    /// The trail that gets the line. It is `None` once the entry has been dealt with.
    trail: Option<&'a AuditTrail>,
    began: Instant,
}

impl<'a> PendingEntry<'a> {
    pub fn begin(
        job: &'a JobState,
        hook: &'a Hook,
        prepared: &'a PreparedEvent,
        trail: &'a AuditTrail,
    ) -> Self {
        Self { job, hook, prepared, trail: Some(trail), began: Instant::now() }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Drops the entry without logging it, because the hook turned out not to take the event.
    pub fn discard(mut self) {
        self.trail = None;
    }

    /// Logs the finished call, whose results `fill` sets. `counts_as` is the answer that the pipeline acts on,
    /// or `None` if it acts on none.
    pub fn finish(mut self, counts_as: Option<AnswerKind>, fill: impl FnOnce(&mut AuditLine)) {
        let mut line = self.cancelled_line();
        fill(&mut line);
        for text in [&mut line.reason, &mut line.refusal].into_iter().flatten() {
            *text = text::clip(text, REASON_LIMIT).into_owned();
        }
        match counts_as {
            // What becomes of a permit depends on the later hooks, whatever this one answered.
            _ if line.permit.is_some() && !line.monitor => {
                line.open_as = counts_as.or(Some(AnswerKind::Allow))
            }
            Some(AnswerKind::Allow) => line.effect = Effect::Obeyed,
            other => line.open_as = other,
        }
        if let Some(trail) = self.trail.take() {
            trail.push(self.job.session.clone(), line);
        }
    }

    fn cancelled_line(&self) -> AuditLine {
        AuditLine {
            digest: self.hook.digest(),
            failure: Some(Failure::Error),
            micros: self.elapsed().as_micros() as u64,
            reason: Some("the call was cancelled".to_owned()),
            monitor: self.hook.monitor,
            ..blank_line(self.job, self.prepared, &self.hook.name)
        }
    }
}

/// Logs that a permission request meets the permit which a hook gave at `pre_tool_call`. No hook is called for it.
pub fn log_carried_permit(job: &JobState, prepared: &PreparedEvent, hook: &str, trail: &AuditTrail) {
    let line = AuditLine {
        answer: Some(AnswerKind::Allow),
        permit: Some(PermitEffect::Ignored),
        reason: Some("it gave its permit at pre_tool_call".to_owned()),
        open_as: Some(AnswerKind::Allow),
        ..blank_line(job, prepared, hook)
    };
    trail.push(job.session.clone(), line);
}

/// Logs a denial that hookcage gives by itself, under the name `hook`. The line stays open.
pub fn log_refusal(job: &JobState, prepared: &PreparedEvent, hook: &str, reason: &str, trail: &AuditTrail) {
    let line = AuditLine {
        answer: Some(AnswerKind::Deny),
        reason: Some(text::clip(&prepared.known_secrets(job).redact(reason), REASON_LIMIT).into_owned()),
        open_as: Some(AnswerKind::Deny),
        ..blank_line(job, prepared, hook)
    };
    trail.push(job.session.clone(), line);
}

fn blank_line(job: &JobState, prepared: &PreparedEvent, hook: &str) -> AuditLine {
    let event = &prepared.event;
    let tool = || prepared.known_secrets(job).redact(&text::clip(event.text("tool"), 200));
    let id = |id: &str| text::clip(id, ID_LIMIT).into_owned();
    let workspace = &job.session.workspace;
    let worktree = Checkout::around(workspace).filter(Checkout::is_linked);
    AuditLine {
        version: Version,
        time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        session: id(&job.session.id),
        job: id(&job.id),
        agent: id(&job.session.agent),
        workspace: workspace.to_string_lossy().into_owned(),
        repository: worktree.map(|worktree| worktree.repository.to_string_lossy().into_owned()),
        event: event.kind,
        tool: event.kind.is_tool_call().then(tool),
        subject: prepared.subject(job).map(str::to_owned),
        hook: hook.to_owned(),
        digest: None,
        answer: None,
        failure: None,
        effect: Effect::Ignored,
        hold: None,
        exception: None,
        permit: None,
        permit_reason: None,
        fuel: None,
        fuel_limit: None,
        micros: 0,
        reason: None,
        refusal: None,
        monitor: false,
        record: None,
        open_as: None,
    }
}

impl Drop for PendingEntry<'_> {
    fn drop(&mut self) {
        if let Some(trail) = self.trail {
            trail.push(self.job.session.clone(), self.cancelled_line());
        }
    }
}
