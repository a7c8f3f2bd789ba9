//! Tells the person when the model has read a result that a hook wanted to withhold or change.

use serde_json::Value;

use crate::{
    pipeline::{
        job::Job,
        messages,
        outcome::{Outcome, Verdict},
        person::{self, Person},
    },
    services::secrets::KnownSecrets,
    types::{answer::AnswerKind, text},
};

pub const CANNOT_WITHHOLD: &str = "This agent cannot withhold this result, so the model has read it.";
const CANNOT_REPLACE: &str =
    "A hook changed a result that this agent cannot replace, so the model has read the original.";

/// How many secrets a notice names.
const NAMES_LIMIT: usize = 20;

/// Reports what the model should not have read of `result`. The notice also goes to the desktop, because agents
/// show no notices when they run without a terminal.
pub fn report(person: &dyn Person, job: &Job, result: &Value, outcome: &Outcome) {
    let known = KnownSecrets::load(&job.settings().secrets);
    let replacement = outcome.value.as_ref().filter(|_| outcome.verdict == Verdict::Allow);
    let mut names = secrets_in(&known, result);
    let still_shown = replacement.map(|value| secrets_in(&known, value)).unwrap_or_default();
    names.retain(|name| !still_shown.contains(name));
    let mut sentences = Vec::from_iter(leak(&names));
    sentences.push(if replacement.is_some() { CANNOT_REPLACE } else { CANNOT_WITHHOLD }.to_owned());
    for call in outcome.calls.iter().filter(|call| !call.monitor) {
        if let Some(answer @ (AnswerKind::Deny | AnswerKind::Modify | AnswerKind::Escalate)) = call.answer {
            let reason = text::clip(call.reason.as_deref().unwrap_or_default(), 500);
            sentences.push(format!(
                "Hook {} answered `{answer}`: {}",
                call.hook,
                messages::reason_given(&reason)
            ));
        }
    }
    let notice = sentences.join(" ");
    person::notify(person, "hookcage: a result reached the model", &text::clip(&notice, 500), &notice);
}

/// Returns the names of the known secrets that a value holds in any form.
fn secrets_in<'a>(known: &'a KnownSecrets, value: &Value) -> Vec<&'a str> {
    let (plain, redacted) = (value.to_string(), known.redact_json(value));
    let mut names = Vec::new();
    for (name, mark) in known.placeholders() {
        // The value may quote a placeholder, which is no secret.
        if redacted.matches(&mark).count() > plain.matches(&mark).count() && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn leak(names: &[&str]) -> Option<String> {
    let listed = text::one_line(&names[..names.len().min(NAMES_LIMIT)].join(", "));
    match names.len() {
        0 => None,
        1 => Some(format!("The secret {listed} reached the model; replace it.")),
        2..=NAMES_LIMIT => Some(format!("The secrets {listed} reached the model; replace them.")),
        all => Some(format!(
            "The secrets {listed} and {} more reached the model; replace them.",
            all - NAMES_LIMIT
        )),
    }
}
