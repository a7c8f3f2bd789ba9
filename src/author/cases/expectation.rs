//! Compares the result of a step with what its case expects.

use serde_json::Value;

use super::{
    case::{Case, Expected},
    runner::StepResult,
};
use crate::types::{
    answer::{Answer, AnswerKind, Failure},
    text::{self, grouped},
};

/// Returns a message for each expectation that the step failed. An empty list means that the step passed.
pub fn differences(step: &Case, played: &StepResult) -> Vec<String> {
    let call = played.result.as_ref().map(|result| &result.call);
    let answer = played.result.as_ref().and_then(|result| result.answer.as_ref().ok());
    // A refusal by the jail, or another handler's advice, can hide a crash, which must not pass for an answer.
    let hidden = played.process.as_ref().and_then(|process| process.answer.as_ref().err());
    let hidden = hidden.filter(|_| played.fault().is_none() && step.expect == Some(Expected::NoFailure));
    let said = hidden
        .map(|fault| &*fault.detail)
        .or(call.and_then(|call| call.reason.as_deref()))
        .unwrap_or_default();
    let got = match played.fault().or(hidden) {
        Some(fault) => Expected::Failure(fault.kind),
        None => Expected::Answer(answer.map_or(AnswerKind::Allow, Answer::kind)),
    };
    let mut found = Vec::new();
    let fits = |expected: &Expected| match expected {
        Expected::Any => matches!(got, Expected::Answer(_) | Expected::Failure(Failure::Error)),
        Expected::NoFailure => matches!(got, Expected::Answer(_)),
        _ => *expected == got,
    };
    if let Some(expected) = step.expect.filter(|expected| !fits(expected)) {
        let why = match (call, said) {
            (None, _) => ": the hook was not called, since its `events` or `match` leave this out".to_owned(),
            (_, "") => String::new(),
            _ => format!(": {said}"),
        };
        let expected = match expected {
            Expected::Any | Expected::NoFailure => "an answer".to_owned(),
            _ => expected.to_string(),
        };
        found.push(format!("expected {expected}, got {got}{why}"));
    }
    match (step.permit, call.is_some_and(|call| call.gives_permit())) {
        (Some(true), false) => found.push("expected a permit, got none".to_owned()),
        (Some(false), true) => found.push("expected no permit, got one".to_owned()),
        _ => {}
    }
    let missing = step.says.iter().filter(|wanted| !said.contains(*wanted));
    found.extend(missing.map(|wanted| format!("expected it to say {wanted:?}\n  it said {said:?}")));
    let unwanted = step.lacks.iter().filter(|unwanted| said.contains(*unwanted));
    found.extend(unwanted.map(|unwanted| format!("expected it not to say {unwanted:?}\n  it said {said:?}")));
    let value = answer.and_then(Answer::value);
    if let Some(expected) = step.value.as_ref().filter(|expected| Some(*expected) != value) {
        found.push(format!("the value differs:\n{}", diff(&lines_of(Some(expected)), &lines_of(value))));
    }
    if let Some(expected) = step.did.as_ref().filter(|expected| !effects_fit(expected, &played.effects)) {
        let list = |effects: &[String]| {
            effects.iter().map(|effect| text::one_line(effect) + "\n").collect::<String>()
        };
        found.push(format!("what it did differs:\n{}", diff(&list(expected), &list(&played.effects))));
    }
    if let Some(most) = step.max_fuel.filter(|most| played.fuel() > *most) {
        found.push(format!("it burned {} fuel, and `max_fuel` is {}", grouped(played.fuel()), grouped(most)));
    }
    if !found.is_empty() {
        let log = call
            .iter()
            .flat_map(|call| &call.log)
            .filter(|line| played.fault().is_none() || line.channel.name() != "error");
        found.extend(log.map(|line| format!("[{}] {}", line.channel, line.text)));
    }
    found
}

fn effects_fit(globs: &[String], effects: &[String]) -> bool {
    let fits = |(glob, effect): (&String, &String)| wildmatch::WildMatch::new(glob).matches(effect);
    globs.len() == effects.len() && globs.iter().zip(effects).all(fits)
}

fn lines_of(value: Option<&Value>) -> String {
    match value {
        None => "(no value)\n".to_owned(),
        Some(Value::String(text)) if text.contains('\n') => {
            text.split_inclusive('\n').map(|line| format!("{line:?}\n")).collect()
        }
        Some(value) => format!("{value:#}\n"),
    }
}

/// Returns a unified diff in which `-` marks what the case expects and `+` what the hook produced.
fn diff(expected: &str, got: &str) -> String {
    let (expected, got) = (text::clip(expected, 64 * 1024), text::clip(got, 64 * 1024));
    let diff =
        similar::TextDiff::from_lines(&*expected, &*got).unified_diff().header("expected", "got").to_string();
    diff.lines().filter(|line| !line.starts_with("@@")).collect::<Vec<_>>().join("\n")
}
