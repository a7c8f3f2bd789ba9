//! Finds the strings and JSON values in a case that the fuzzer can mutate.

use std::path::Path;

use serde_json::{Map, Value};

use crate::{
    author::cases::case::Case,
    pipeline::test_job::WORKSPACE,
    services::fixtures::{File, OTHERS, Transcript},
};

/// Keys whose values select which part of a hook runs. Overwriting them would keep the hook from reading the
/// other fields.
pub const STRUCTURAL: [&str; 5] = ["kind", "tool", "agent", "event", "form"];

pub fn steps(case: &mut Case) -> &mut [Case] {
    if case.steps.is_empty() { std::slice::from_mut(case) } else { &mut case.steps }
}

fn within<'a>(key: &str, value: &'a mut Value, found: &mut Vec<&'a mut String>) {
    match value {
        Value::String(text) if !STRUCTURAL.contains(&key) => found.push(text),
        Value::Array(items) => items.iter_mut().for_each(|item| within("", item, found)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| within(key, field, found)),
        _ => {}
    }
}

/// Returns the strings of one step's event, except structural ones.
pub fn event_texts(step: &mut Case) -> Vec<&mut String> {
    let mut found = Vec::new();
    step.with.iter_mut().for_each(|(key, value)| within(key, value, &mut found));
    found
}

/// Returns every string that the hook can read from the case's events and fixtures, except structural ones.
pub fn texts(case: &mut Case) -> Vec<&mut String> {
    let Case { with, given, steps, .. } = case;
    let mut found = Vec::new();
    with.iter_mut().for_each(|(key, value)| within(key, value, &mut found));
    found.extend(
        given
            .files
            .values_mut()
            .filter_map(|file| if let File::Text(text) = file { Some(text) } else { None }),
    );
    found.extend(
        given
            .commands
            .values_mut()
            .flat_map(|runs| &mut runs.0)
            .flat_map(|run| [&mut run.stdout, &mut run.stderr]),
    );
    for exchange in &mut given.http {
        found.extend(exchange.body.iter_mut().chain(exchange.headers.values_mut()));
    }
    found.extend(given.model.iter_mut().flat_map(|model| &mut model.replies));
    if let Some(Transcript::Text(text)) = &mut given.transcript {
        found.push(text);
    }
    found.extend(steps.iter_mut().flat_map(texts));
    found
}

/// Returns a copy of the case in which each string from `texts` is replaced by `text`.
pub fn filled(case: &Case, text: &str) -> Case {
    let mut case = case.clone();
    for slot in texts(&mut case) {
        text.clone_into(slot);
    }
    case
}

/// Returns a copy of the case with `new` wherever it had the string `old`. So a command stays the same in the
/// arguments and in the actions, and a path in each step.
pub fn replaced(case: &Case, old: &str, new: &str) -> Case {
    let mut case = case.clone();
    for text in texts(&mut case).into_iter().filter(|text| *text == old) {
        new.clone_into(text);
    }
    // A file that the event names must exist under its new name too.
    let relative =
        |path: &str| path.strip_prefix(WORKSPACE).unwrap_or(path).trim_start_matches('/').to_owned();
    if let Some(file) = case.given.files.get(&relative(old)).filter(|_| old != OTHERS).cloned() {
        case.given.files.entry(relative(new)).or_insert(file);
    }
    case
}

/// Returns a copy of the case in which the step at `index`, and each one like it, has other fields.
pub fn with_fields(case: &Case, index: usize, fields: &Map<String, Value>) -> Case {
    let (model, mut case) = (&case.steps()[index], case.clone());
    for step in
        steps(&mut case).iter_mut().filter(|step| step.event == model.event && step.with == model.with)
    {
        step.with.clone_from(fields);
    }
    case
}

/// Returns the path that a step's tool call names.
pub fn path_in(step: &Case) -> Option<&str> {
    let action = step.with.get("actions").map(|actions| &actions[0]);
    let places = action.into_iter().chain(step.with.get("arguments"));
    places.flat_map(|place| [&place["path"], &place["file_path"]]).find_map(Value::as_str)
}

/// Returns a path of an event as the host gives it in the actions.
pub fn absolute(path: &str) -> String {
    Path::new(WORKSPACE).join(path).to_string_lossy().into_owned()
}

/// Returns the JSON pointers of the values nested in `root`, parents first. Only the first 64 children of
/// each array or object are included.
pub fn pointers(root: &Value) -> Vec<String> {
    let mut queue = vec![(String::new(), root)];
    let mut next = 0;
    while let Some((pointer, value)) = queue.get(next).cloned() {
        let below = |step: &str| format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1"));
        match value {
            Value::Array(items) => queue.extend(
                (0_usize..).zip(items.iter().take(64)).map(|(index, item)| (below(&index.to_string()), item)),
            ),
            Value::Object(fields) => {
                queue.extend(fields.iter().take(64).map(|(key, field)| (below(key), field)))
            }
            _ => {}
        }
        next += 1;
    }
    queue.into_iter().skip(1).map(|(pointer, _)| pointer).collect()
}

/// Removes and returns the value at a JSON pointer.
pub fn remove(root: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, step) = pointer.rsplit_once('/')?;
    match root.pointer_mut(parent)? {
        Value::Array(items) => {
            step.parse().ok().filter(|index| *index < items.len()).map(|index| items.remove(index))
        }
        Value::Object(fields) => fields.shift_remove(&step.replace("~1", "/").replace("~0", "~")),
        _ => None,
    }
}
