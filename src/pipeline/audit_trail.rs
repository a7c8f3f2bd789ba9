//! Holds the audit lines of one event until it is known what became of each hook's answer. That can depend on
//! later hooks, on a person and on the front end.

use std::{
    collections::VecDeque,
    fmt,
    sync::{Arc, Mutex},
};

use serde::Serialize;

use crate::types::{
    answer::{AnswerKind, Failure},
    digest::Digest,
    event::EventKind,
    keyword::keywords,
    mutex::locked,
    toml_source::Version,
};

keywords! {
    /// What became of a hook's answer, or of the answer that its failure counts as.
    pub enum Effect {
        /// The answer was carried out.
        Obeyed = "obeyed",
        /// A person approved the escalation.
        Approved = "approved",
        /// A person refused the escalation, or nobody approved it in time.
        Refused = "refused",
        /// The escalation was put to a person, whose answer is not known.
        Asked = "asked",
        /// The answer changed nothing.
        Ignored = "ignored",
    }
}

keywords! {
    /// What became of a hook's request to skip the agent's permission prompt.
    pub enum PermitEffect {
        /// The agent was told to run the call without a prompt.
        Used = "used",
        /// The permit waits for the agent's permission request for the call.
        Deferred = "deferred",
        /// A hook objected, changed the call, failed or could not run.
        Voided = "voided",
        /// The hook is in monitor mode, or the agent cannot skip its prompt.
        Ignored = "ignored",
    }
}

#[derive(Serialize)]
pub struct AuditLine {
    pub version: Version,
    pub time: String,
    pub session: String,
    pub job: String,
    pub agent: String,
    pub workspace: String,
    /// The main checkout, if the workspace is a linked worktree. That may be gone when the line is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    pub event: EventKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub hook: String,
    pub digest: Option<Digest>,
    pub answer: Option<AnswerKind>,
    pub failure: Option<Failure>,
    pub effect: Effect,
    /// The id under which `hookcage why` explains the hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
    /// The id of the lasting exception that lifted the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permit: Option<PermitEffect>,
    /// Why the permit was not used, or not yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permit_reason: Option<String>,
    pub fuel: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel_limit: Option<u64>,
    pub micros: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What the jail refused the hook or one of its commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub monitor: bool,
    /// The id of the call's entry in the event log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
    /// The answer that the pipeline acts on, for as long as the effect may still change.
    #[serde(skip)]
    pub open_as: Option<AnswerKind>,
}

/// Where audit lines go.
pub trait AuditSink: Send + Sync {
    fn write(&self, line: &AuditLine);
}

/// The audit lines of one event that have not been written yet. An answer counts as ignored until it is
/// settled otherwise. Dropping the last clone writes the lines, so a cancelled event is logged too.
#[derive(Clone, Default)]
pub struct AuditTrail(Arc<Mutex<Unwritten>>);

#[derive(Default)]
struct Unwritten {
    sink: Option<Arc<dyn AuditSink>>,
    lines: VecDeque<AuditLine>,
}

impl AuditTrail {
    /// Sets the effect of every open line whose answer counts as one of `answers`. The lines stay open.
    pub fn settle(&self, answers: &[AnswerKind], effect: Effect) {
        for line in &mut locked(&self.0).lines {
            if line.open_as.is_some_and(|answer| answers.contains(&answer)) {
                line.effect = effect;
            }
        }
    }

    /// Says in each line with a permit what became of it. That is also the effect of an `allow`.
    pub fn settle_permits(&self, effect: PermitEffect, reason: Option<&str>) {
        for line in locked(&self.0).lines.iter_mut().filter(|line| line.permit.is_some() && !line.monitor) {
            (line.permit, line.permit_reason) = (Some(effect), reason.map(str::to_owned));
            if line.answer == Some(AnswerKind::Allow)
                && matches!(effect, PermitEffect::Used | PermitEffect::Deferred)
            {
                line.effect = Effect::Obeyed;
            }
        }
    }

    /// Sets the effect of the latest call for good, if its line is open.
    pub fn close_last(&self, effect: Effect) {
        if let Some(line) = locked(&self.0).lines.back_mut().filter(|line| line.open_as.is_some()) {
            (line.effect, line.open_as) = (effect, None);
        }
    }

    /// Makes the latest call's open line count as another answer than the hook gave.
    pub fn count_last_as(&self, answer: AnswerKind) {
        if let Some(line) = locked(&self.0).lines.back_mut().filter(|line| line.open_as.is_some()) {
            line.open_as = Some(answer);
        }
    }

    /// Closes the latest call's line as approved by a lasting exception.
    pub fn lift_last(&self, exception: &str) {
        if let Some(line) = locked(&self.0).lines.back_mut().filter(|line| line.open_as.is_some()) {
            line.exception = Some(exception.to_owned());
        }
        self.close_last(Effect::Approved);
    }

    /// Gives the id of a hold to the open lines of these hooks, unless they have one.
    pub fn note_hold(&self, id: &str, hooks: &[&str]) {
        for line in &mut locked(&self.0).lines {
            if line.open_as.is_some() && hooks.contains(&line.hook.as_str()) {
                line.hold.get_or_insert_with(|| id.to_owned());
            }
        }
    }

    /// Writes the remaining lines, with the effects that they have now.
    pub fn write(&self) {
        locked(&self.0).write_while(|_| true);
    }

    /// Adds a line. It is written at once if neither it nor an earlier line is open.
    pub fn push(&self, sink: Arc<dyn AuditSink>, line: AuditLine) {
        let mut unwritten = locked(&self.0);
        unwritten.sink = Some(sink);
        unwritten.lines.push_back(line);
        unwritten.write_while(|line| line.open_as.is_none());
    }
}

impl fmt::Debug for AuditTrail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuditTrail").finish_non_exhaustive()
    }
}

impl Unwritten {
    fn write_while(&mut self, is_ready: fn(&AuditLine) -> bool) {
        let Some(sink) = &self.sink else { return };
        while let Some(line) = self.lines.pop_front_if(|line| is_ready(line)) {
            sink.write(&line);
        }
        // An outcome that an embedder keeps must not keep the session's servers alive.
        if self.lines.is_empty() {
            self.sink = None;
        }
    }
}

impl Drop for Unwritten {
    fn drop(&mut self) {
        self.write_while(|_| true);
    }
}
