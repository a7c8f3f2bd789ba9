//! The person behind a front end.

use futures::future::BoxFuture;

use super::outcome::{Call, Question};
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
