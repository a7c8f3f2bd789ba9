//! Applies the `[[rule]]` tables of one config.
//!
//! An event is split into subjects, such as each program of a command line. A rule matches if all of its conditions
//! hold for one subject. Of the rules that match, a denial goes before a question, and a question before advice.

mod fit;
mod glob;
mod matcher;
mod options;
mod paths;
mod permits;
mod plain;
mod program;
mod regex;
mod rule;
mod shell;
mod subject;
#[cfg(test)]
mod tests;
mod url;
mod written;

use hookcage_sdk::{Decision, ErrorKind, Event, Hook, Result, log, permit, state, workspace};
use shell_effects::Unreadable;

use fit::Fit;
use matcher::Matcher;
use permits::Permits;
use rule::{Outcome, Rule};

/// The most rules whose messages one denial or question gives.
const REASON_LIMIT: usize = 5;

struct Rules;

impl Hook for Rules {
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        decide(event)
    }

    fn post_tool_call(event: &Event) -> Result<Decision> {
        decide(event)
    }

    fn permission_request(event: &Event) -> Result<Decision> {
        decide(event)
    }

    fn job_start(event: &Event) -> Result<Decision> {
        decide(event)
    }

    fn job_end(event: &Event) -> Result<Decision> {
        decide(event)
    }

    fn session_start(event: &Event) -> Result<Decision> {
        decide(event)
    }

    fn session_end(event: &Event) -> Result<Decision> {
        decide(event)
    }

    fn subagent_start(event: &Event) -> Result<Decision> {
        decide(event)
    }

    fn pre_compact(event: &Event) -> Result<Decision> {
        decide(event)
    }

    fn notification(event: &Event) -> Result<Decision> {
        decide(event)
    }

    fn stop(event: &Event) -> Result<Option<String>> {
        text_for_model(event)
    }

    fn subagent_stop(event: &Event) -> Result<Option<String>> {
        text_for_model(event)
    }

    fn post_compact(event: &Event) -> Result<Option<String>> {
        text_for_model(event)
    }
}

fn text_for_model(event: &Event) -> Result<Option<String>> {
    Ok(match decide(event)? {
        Decision::Deny(text) => Some(text),
        // Any text sends the model back to work, which advice should do only once.
        Decision::Advise(text) if event.rejections == 0 => Some(text),
        _ => None,
    })
}

fn decide(event: &Event) -> Result<Decision> {
    let mut regexes = Vec::new();
    let rules = Rule::all(event, &mut regexes);
    if rules.is_empty() {
        return Ok(Decision::Allow);
    }
    let Findings { matched, doubtful, unreadable } = Findings::of(event, &rules, regexes)?;
    let denials =
        Vec::from_iter(matched.iter().filter(|rule| matches!(rule.outcome, Outcome::Deny(_))).copied());
    for rule in &matched {
        log::info(format!("{} matches.", rule.label(event)));
    }
    // A call that is denied does not happen, so nothing comes after it but the denial.
    for name in if denials.is_empty() { &matched } else { &denials }.iter().filter_map(|rule| rule.name) {
        if rule::is_awaited(name, event) {
            if_granted(state::session().set(name, &true))?;
        }
    }
    let reason = |rule: &&Rule| match rule.outcome {
        Outcome::Deny(text) | Outcome::Ask(text) => Some(format!("{}: {text}", rule.label(event))),
        _ => None,
    };
    let join = |rules: &[&Rule]| Vec::from_iter(rules.iter().filter_map(reason).take(REASON_LIMIT)).join(" ");
    if !denials.is_empty() {
        return Ok(Decision::deny(join(&denials)));
    }
    if matched.iter().any(|rule| matches!(rule.outcome, Outcome::Ask(_))) {
        return Ok(Decision::escalate(join(&matched)));
    }
    if let Some(rule) = doubtful {
        let why =
            unreadable.map_or("a part of it is known only once it runs".to_owned(), |why| why.to_string());
        return Ok(Decision::escalate(format!(
            "{} Whether the call falls under that rule cannot be told, since {why}.",
            join(&[rule])
        )));
    }
    if matched.iter().any(|rule| rule.outcome == Outcome::Permit) {
        if_granted(permit::request())?;
    }
    let advice = Vec::from_iter(matched.iter().filter_map(|rule| advice(rule, event)));
    Ok(if advice.is_empty() { Decision::Allow } else { Decision::advise(advice.join("\n\n")) })
}

/// A config that is not trusted runs with no grants.
fn if_granted(result: Result<()>) -> Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotGranted { Ok(()) } else { Err(error) })
}

fn advice(rule: &Rule, event: &Event) -> Option<String> {
    match rule.outcome {
        Outcome::Advise(text) => Some(text.to_owned()),
        // Failing would hold the call, or lose the other rules' advice. The host tells the person about such a file.
        Outcome::AdviseFile(path) => {
            let bytes = workspace::read(&format!("{}/{path}", event.base));
            let bytes =
                bytes.inspect_err(|error| log::warn(format!("{}: {error}", rule.label(event)))).ok()?;
            // The decoders of `read_text` would make the hook a third larger.
            Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
        }
        _ => None,
    }
}

struct Findings<'a, 'r> {
    /// The rules that match, in the config's order. Permits are among them only if they cover the whole call.
    matched: Vec<&'r Rule<'a>>,
    /// The first rule that denies or asks, and that may match.
    doubtful: Option<&'r Rule<'a>>,
    unreadable: Option<Unreadable>,
}

impl<'a, 'r> Findings<'a, 'r> {
    fn of(event: &'a Event, rules: &'r [Rule<'a>], regexes: Vec<&'a str>) -> Result<Self> {
        let subjects = subject::of_event(event, !regexes.is_empty());
        let (matcher, mut fits) = (Matcher::new(event, regexes), vec![Fit::No; rules.len()]);
        let permits = Vec::from_iter(rules.iter().filter(|rule| rule.outcome == Outcome::Permit));
        // Permits go first, so that an `after` of theirs counts only earlier calls.
        let covering = if permits.is_empty() {
            None
        } else {
            Permits { matcher: &matcher, rules: permits }.covering(&subjects)
        };
        for subject in &subjects {
            let mut names = Vec::new();
            for (rule, fit) in rules.iter().zip(&mut fits) {
                if *fit != Fit::Yes && !matches!(rule.outcome, Outcome::Permit) {
                    *fit = matcher.fit(rule, subject).max(*fit);
                    if *fit == Fit::Yes {
                        names.extend(rule.name);
                    }
                }
            }
            names.into_iter().for_each(|name| matcher.note_match(name));
        }
        matcher.check()?;
        let (mut matched, mut doubtful) = (Vec::new(), None);
        for (rule, fit) in rules.iter().zip(fits) {
            if fit == Fit::Yes || covering.iter().flatten().any(|used| std::ptr::eq(*used, rule)) {
                matched.push(rule);
            } else if fit == Fit::Maybe && matches!(rule.outcome, Outcome::Deny(_) | Outcome::Ask(_)) {
                doubtful = doubtful.or(Some(rule));
            }
        }
        Ok(Self { matched, doubtful, unreadable: subjects.iter().find_map(|subject| subject.unreadable) })
    }
}

hookcage_sdk::export!(Rules);
