//! What the model and the person read. A hook's text is always encoded, or kept to one line.

use serde_json::json;

use super::outcome::Question;
use crate::types::{
    answer::Fault,
    event::{Event, EventKind},
    text::{self, sentence},
};

/// A hook's text for the model: JSON, so that it cannot pass for anything but a quotation.
pub fn report(kind: EventKind, hook: &str, text: &str, rejections_left: Option<u32>) -> String {
    let mut report = json!({ "hook": kind.tool(), "server": hook, "text": text, "advisory": true });
    if let Some(left) = rejections_left {
        report["rejections_left"] = left.into();
    }
    report["untrusted"] = true.into();
    report.to_string()
}

/// What the event holds, for the beginning of a sentence.
fn subject(kind: EventKind, tool: &str) -> String {
    let tool = text::one_line(&text::clip(tool, 200));
    match kind {
        EventKind::PreToolCall => format!("The call to {tool}"),
        EventKind::PostToolCall => format!("The result of the call to {tool}"),
        EventKind::JobStart => "The prompt".to_owned(),
        _ => "The answer".to_owned(),
    }
}

/// `cause` is a whole sentence.
pub fn held(event: &Event, cause: &str) -> String {
    held_back(event.kind, event.text("tool"), cause)
}

fn held_back(kind: EventKind, tool: &str, cause: &str) -> String {
    let fate = match kind {
        EventKind::PreToolCall => "was not made",
        EventKind::JobStart => "was not taken",
        _ => "was withheld",
    };
    format!("{} {fate}: {cause}", subject(kind, tool))
}

pub fn denial(event: &Event, hook: &str, reason: &str) -> String {
    held(event, &denied_by(hook, reason))
}

/// The denial of an escalation that got no yes, and `why` it got none.
pub fn refusal(question: &Question, why: &str) -> String {
    let cause = denied_by(&question.hook, &format!("{} {why}", question.reason));
    held_back(question.event, question.tool.as_deref().unwrap_or_default(), &cause)
}

fn denied_by(hook: &str, reason: &str) -> String {
    format!("hook {hook} denied it: {}", reason_given(reason))
}

pub fn reason_given(reason: &str) -> String {
    sentence(if reason.trim().is_empty() { "it gave no reason" } else { reason })
}

/// A failure as the reason for holding an event.
pub fn failure(fault: &Fault) -> String {
    format!("it failed ({}): {}", fault.kind, fault.summary())
}

/// What is being asked, by one hook or several.
pub fn asking(questions: &[Question]) -> String {
    let Some(first) = questions.first() else { return String::new() };
    let reasons =
        questions.iter().map(|question| format!(" Hook {} asks: {}", question.hook, question.reason));
    let subject = subject(first.event, first.tool.as_deref().unwrap_or_default());
    format!("{subject} needs a person's approval.{}", reasons.collect::<String>())
}
