//! The person behind a front end.

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;

use super::outcome::Call;
use crate::types::event::EventKind;

/// How the pipeline reaches the person. Text that it passes is free of control characters.
pub trait Person: Send + Sync {
    /// Shows a notice: a hook failed, a config changed, an approval is pending.
    fn tell(&self, notice: &str);

    /// Asks about an escalation. The wait has no time limit.
    fn ask<'a>(&'a self, _question: &'a Question) -> BoxFuture<'a, Consent> {
        Box::pin(async { Consent::CannotAsk })
    }

    /// Sees each hook call as it ends.
    fn watch(&self, _event: EventKind, _call: &Call) {}
}

/// A person's answer to an escalation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Consent {
    /// Go on.
    Yes,
    /// Deny it.
    No,
    /// Nobody can be asked this way, so it becomes a pending approval.
    CannotAsk,
}

/// What a hook wants a person to decide.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Question {
    /// The hook's name.
    pub hook: String,
    /// Its reason, on one line.
    pub reason: String,
    /// The event that is held.
    pub event: EventKind,
    /// The tool, if it is a tool call.
    pub tool: Option<String>,
    /// The arguments, result, prompt or answer that a yes goes on with.
    pub value: Value,
}
