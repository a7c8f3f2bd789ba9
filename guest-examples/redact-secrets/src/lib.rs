//! Puts `[redacted:NAME]` in the place of secrets, and keeps that placeholder out of files.

mod shapes;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use hookcage_sdk::{Action, Decision, Event, Hook, Result, Secret, Value};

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
        Ok(redact(event, event.result.clone()))
    }

    fn job_end(event: &Event) -> Result<Decision> {
        Ok(redact(event, event.output.as_str().into()))
    }
}

fn redact(event: &Event, mut value: Value) -> Decision {
    let mut by_path: BTreeMap<&str, Vec<&Secret>> = BTreeMap::new();
    event.secrets.iter().for_each(|secret| by_path.entry(&secret.path).or_default().push(secret));
    let mut names = BTreeSet::new();
    for (path, secrets) in by_path {
        match value.pointer_mut(path) {
            Some(Value::String(text)) => *text = replaced(text, in_bytes(text, &secrets), &mut names),
            // The value as a whole must keep its type; a part of it need not.
            Some(number @ Value::Number(_)) if !path.is_empty() => {
                let text = number.to_string();
                *number = replaced(&text, in_bytes(&text, &secrets), &mut names).into();
            }
            _ => {
                return Decision::deny(format!(
                    "it holds the secret {}, which cannot be replaced",
                    secrets[0].name
                ));
            }
        }
    }
    if event.config["token_shapes"] != false {
        redact_shapes(&mut value, &mut names);
    }
    match Vec::from_iter(names).join(", ") {
        names if names.is_empty() => Decision::Allow,
        names => Decision::modify(value, format!("redacted {names}")),
    }
}

fn redact_shapes(value: &mut Value, names: &mut BTreeSet<String>) {
    let mut clean = |text: &str| {
        let spans = shapes::find(text);
        (!spans.is_empty()).then(|| replaced(text, spans, names))
    };
    match value {
        Value::String(text) => clean(text).into_iter().for_each(|clean| *text = clean),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_shapes(item, names)),
        Value::Object(fields) => {
            let renamed: Vec<_> = fields.keys().filter_map(|key| Some((clean(key)?, key.clone()))).collect();
            for (index, (clean, key)) in renamed.into_iter().enumerate() {
                // Two tokens of one kind must not become one key.
                let clean = if fields.contains_key(&clean) { format!("{clean}{index}") } else { clean };
                let field = fields.remove(&key).unwrap_or_default();
                fields.insert(clean, field);
            }
            fields.values_mut().for_each(|field| redact_shapes(field, names));
        }
        _ => {}
    }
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
