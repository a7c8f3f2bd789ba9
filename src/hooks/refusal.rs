//! Keeps a jail from crippling a guard in silence.
//!
//! A guard that cannot read its rules or write its log may pass what it would have denied. So after a refusal that
//! matters, only a denial stands as it is.

use super::{
    hook::Hook,
    interface::{BackendResponse, Notice},
};
use crate::{
    script::event::is_guarded,
    types::{answer::Answer, event::EventKind, text},
};

/// Turns the response's refusal into an escalation, or else into a notice.
pub fn apply(hook: &Hook, kind: EventKind, response: &mut BackendResponse) {
    let Some(refusal) = response.refusal.take() else { return };
    response.overridden.refused = Some(Box::new((response.answer.clone(), refusal.clone())));
    let is_denied = match &response.answer {
        Ok(answer) => matches!(answer, Answer::Deny(_)),
        Err(_) => hook.must_deny_on_failure || hook.is_managed,
    };
    // The user may have caused the refusal, and must not get to approve what the hook could not judge.
    response.must_ask |= hook.is_managed && response.answer.is_err() && is_guarded(kind);
    if is_denied || !is_guarded(kind) {
        response.notices.push(Notice::AboutHook(format!("Hook {}: {refusal}", hook.name)));
        return;
    }
    let (did, value) = match std::mem::replace(&mut response.answer, Ok(Answer::Allow)) {
        Err(fault) => (format!("It failed ({}): {}", fault.kind, fault.summary()), None),
        Ok(Answer::Escalate { reason, value }) => (reason, value),
        Ok(answer) => {
            if let Answer::Advise(advice) = &answer {
                response.advice = Some(advice.clone());
            }
            ("It did not object, but its jail may be why".to_owned(), answer.value().cloned())
        }
    };
    let reason = format!("{} {refusal}", text::sentence(&text::clip(&did, text::HOOK_TEXT_LIMIT / 2)));
    response.answer = Ok(Answer::Escalate { reason, value });
}
