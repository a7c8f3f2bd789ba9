//! Defines `Person`, the trait through which a front end shows notices and asks for approvals.

use futures::future::BoxFuture;

use super::outcome::{Call, Question};
use crate::{
    platform::desktop,
    types::{event::EventKind, text},
};

/// The pipeline's interface to the user. All text that the pipeline passes is free of control characters.
pub trait Person: Send + Sync {
    /// Shows a notice, for example that a hook failed, a config changed or an approval is pending.
    fn tell(&self, notice: &str);

    /// Shows a notice that the pipeline has also sent as a desktop notification. A front end whose only way to
    /// reach the person is the desktop overrides this, so that the person gets the notice once.
    fn tell_notified(&self, notice: &str) {
        self.tell(notice);
    }

    /// Asks the person to decide an escalation. The pipeline waits for the answer without a time limit.
    fn ask<'a>(&'a self, _question: &'a Question) -> BoxFuture<'a, Consent> {
        Box::pin(async { Consent::CannotAsk })
    }

    /// Observes each hook call when it ends.
    fn watch(&self, _event: EventKind, _call: &Call) {}
}

/// Sends a desktop notification, and gives the front end `notice`, which says the same.
pub(crate) fn notify(person: &dyn Person, title: &str, body: &str, notice: &str) {
    desktop::show(title, &text::printable(body));
    person.tell_notified(&text::printable(notice));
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
