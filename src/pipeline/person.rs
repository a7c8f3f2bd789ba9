//! Defines `Person`, the trait through which a front end shows notices and asks for approvals.

use futures::future::BoxFuture;

use super::outcome::{Call, Question};
use crate::types::event::EventKind;

/// The pipeline's interface to the user. All text that the pipeline passes is free of control characters.
pub trait Person: Send + Sync {
    /// Shows a notice, for example that a hook failed, a config changed or an approval is pending.
    fn tell(&self, notice: &str);

    /// Asks the person to decide an escalation. The pipeline waits for the answer without a time limit.
    fn ask<'a>(&'a self, _question: &'a Question) -> BoxFuture<'a, Consent> {
        Box::pin(async { Consent::CannotAsk })
    }

    /// Observes each hook call when it ends.
    fn watch(&self, _event: EventKind, _call: &Call) {}
}

/// A person's answer to an escalation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Consent {
    /// The person approves, so the event goes on.
    Yes,
    /// The person refuses, so the event is denied.
    No,
    /// This front end cannot ask, so the escalation becomes a pending approval.
    CannotAsk,
}
