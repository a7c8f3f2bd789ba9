//! Puts `[redacted:NAME]` in the place of secrets, and keeps that placeholder out of files.

mod redactor;
mod shapes;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use hookcage_sdk::{Action, Decision, Event, Hook, Result, Secret, serde_json};

use redactor::Redactor;

const OPENING: &str = "[redacted:";

/// The bytes that a secret takes up, and its name.
type Span<'a> = (Range<usize>, &'a str);

struct RedactSecrets;

impl Hook for RedactSecrets {
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        let found = event.actions.iter().find_map(|action| match action {
            Action::Write { content, .. } | Action::Edit { content, .. } => placeholder_in(content),
            Action::Shell { command, .. } => placeholder_in(command),
            _ => None,
        });
        Ok(found.map_or(Decision::Allow, |name| {
            Decision::deny(format!(
                "{OPENING}{name}] stands for a secret that was hidden from you, and writing it could destroy \
                 the real value. Edit only the lines around it, or refer to the secret by its variable"
            ))
        }))
    }

    fn post_tool_call(event: &Event) -> Result<Decision> {
        redact(event, event.result.json())
    }

    fn job_end(event: &Event) -> Result<Decision> {
        redact(event, &serde_json::to_string(&event.output)?)
    }
}

fn redact(event: &Event, json: &str) -> Result<Decision> {
    let mut redactor = Redactor::new(json, event.config["token_shapes"] != false);
    let known = event.secrets.iter().map(|secret| (secret.path.as_str(), secret)).collect();
    redactor.value(known)?;
    if let Some(secret) = redactor.missed {
        return Ok(Decision::deny(format!("it holds the secret {}, which cannot be replaced", secret.name)));
    }
    if redactor.names.is_empty() {
        return Ok(Decision::Allow);
    }
    let reason = format!("redacted {}", Vec::from_iter(redactor.names.iter().map(String::as_str)).join(", "));
    Ok(Decision::ModifyJson { json: redactor.finish(), reason })
}

/// The host counts characters. One pass over the text turns all of its positions into bytes.
fn in_bytes<'a>(text: &str, secrets: &[&'a Secret]) -> Vec<Span<'a>> {
    let mut bytes: BTreeMap<usize, usize> =
        secrets.iter().flat_map(|secret| [(secret.start, 0), (secret.end, 0)]).collect();
    let (mut rest, mut passed) = (text.chars(), 0);
    for (position, byte) in &mut bytes {
        if *position > passed {
            rest.nth(position - passed - 1);
        }
        (*byte, passed) = (text.len() - rest.as_str().len(), *position);
    }
    secrets.iter().map(|secret| (bytes[&secret.start]..bytes[&secret.end], secret.name.as_str())).collect()
}

/// Spans may overlap. No byte of any of them is kept.
fn replaced(text: &str, mut spans: Vec<Span>, names: &mut BTreeSet<String>) -> String {
    spans.sort_by_key(|(bytes, _)| (bytes.start, usize::MAX - bytes.end));
    let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
    for (bytes, name) in spans {
        if bytes.end > done.max(bytes.start) {
            // `placeholder_in` must know the name again.
            let name: String = name.chars().take(100).map(|c| if is_in_name(c) { c } else { '_' }).collect();
            clean.extend([text.get(done..bytes.start).unwrap_or_default(), OPENING, &name, "]"]);
            names.insert(name);
            done = bytes.end;
        }
    }
    clean + &text[done..]
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-./".contains(c)
}

/// The name in the first placeholder. A `sed` script would have a backslash before the bracket.
fn placeholder_in(text: &str) -> Option<&str> {
    text.split(OPENING).skip(1).find_map(|rest| {
        let (name, after) = rest.split_at(rest.find(|c| !is_in_name(c))?);
        (!name.is_empty() && (after.starts_with(']') || after.starts_with("\\]"))).then_some(name)
    })
}

hookcage_sdk::export!(RedactSecrets);
