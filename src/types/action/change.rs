//! Works out what a tool call would do to the contents of files. Actions say only which text comes and goes.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    base::Base,
    call::{self, NEW_TEXT_KEYS, OLD_TEXT_KEYS},
    kind::ActionKind,
    patch,
    tables::Use,
    tool::Tool,
};
use crate::types::json;

/// What a call does to one path.
#[derive(Debug, PartialEq)]
pub enum Change {
    Write(String),
    Delete,
    /// The path gets the contents of this file or folder.
    Copy(PathBuf),
    /// The replacements are made in turn.
    Replace(Vec<Replacement>),
    /// The hunks of an `apply_patch` update.
    Patch(String),
    /// The call changes the file, but its arguments do not say how.
    Unknown,
}

#[derive(Debug, PartialEq)]
pub struct Replacement {
    pub old: String,
    pub new: String,
    /// Whether every occurrence is replaced, and not only the first.
    pub is_everywhere: bool,
}

/// Returns the changes of a tool event's fields, in the order in which the tool makes them. `real` resolves links.
pub fn of_fields(event: &Value, real: &dyn Fn(PathBuf) -> PathBuf) -> Vec<(PathBuf, Change)> {
    let (tool, arguments) = (Tool::named(json::text(&event["tool"])), &event["arguments"]);
    let folder = |key| Path::new(json::text(&event[key]));
    let base = Base { cwd: folder("cwd"), home: folder("home") };
    let workdir = tool.workdir(arguments).map(|dir| base.resolve(dir));
    let base = Base { cwd: workdir.as_deref().unwrap_or(base.cwd), ..base };
    let resolve = |path: &str| real(base.resolve(path));
    let actions = json::items(&event["actions"]);
    let is_guess = actions.iter().any(|action| action["kind"] == ActionKind::Unknown.name());
    let uses = tool.uses.unwrap_or_default();
    let is_patch = arguments.is_string() || uses.iter().any(|tool_use| matches!(tool_use, Use::Patch));
    let source = uses.iter().find_map(|tool_use| match tool_use {
        Use::Move(from, _) | Use::Copy(from, _) => arguments[from].as_str(),
        _ => None,
    });
    let mut changes = if is_patch { of_patch(arguments, &resolve) } else { Vec::new() };
    let patched = HashSet::<PathBuf>::from_iter(changes.iter().map(|(path, _)| path.clone()));
    // A case may give a hook nothing but actions.
    let is_bare = arguments.as_object().is_none_or(|fields| fields.is_empty()) && !is_patch;
    let (mut removals, mut seen) = (Vec::new(), HashSet::new());
    for action in actions {
        let (path, content) = (real(json::text(&action["path"]).into()), json::text(&action["content"]));
        // A path that leads through a link has a second action, with its real name.
        if !seen.insert((path.clone(), ["kind", "content", "old"].map(|key| json::text(&action[key])))) {
            continue;
        }
        let change = match json::text(&action["kind"]).parse() {
            Ok(ActionKind::Write | ActionKind::Edit | ActionKind::Delete) if patched.contains(&path) => {
                continue;
            }
            Ok(ActionKind::Write | ActionKind::Edit | ActionKind::Delete) if is_guess || is_patch => {
                Change::Unknown
            }
            Ok(ActionKind::Delete) => {
                removals.push((path, Change::Delete));
                continue;
            }
            Ok(ActionKind::Write) => match source {
                Some(source) => Change::Copy(resolve(source)),
                None if is_bare || has_text(arguments, content) => Change::Write(content.to_owned()),
                None => Change::Unknown,
            },
            Ok(ActionKind::Edit) if is_bare => {
                let (old, new) = (json::text(&action["old"]).to_owned(), content.to_owned());
                Change::Replace(vec![Replacement { old, new, is_everywhere: false }])
            }
            Ok(ActionKind::Edit) => replacements(arguments).map_or(Change::Unknown, Change::Replace),
            _ => continue,
        };
        changes.push((path, change));
    }
    // A move removes its source last.
    changes.extend(removals);
    changes
}

fn of_patch(arguments: &Value, resolve: &dyn Fn(&str) -> PathBuf) -> Vec<(PathBuf, Change)> {
    let mut changes = Vec::new();
    for text in call::patch_texts(arguments) {
        patch::for_each_file(text, |file| {
            let (path, source) = (resolve(file.path), file.source.map(resolve));
            changes.extend(source.clone().map(|source| (path.clone(), Change::Copy(source))));
            let change = match file.kind {
                ActionKind::Delete => Change::Delete,
                ActionKind::Write if source.is_none() => Change::Write(file.lines_with('+')),
                _ => Change::Patch(file.body.to_owned()),
            };
            changes.push((path, change));
            changes.extend(source.map(|source| (source, Change::Delete)));
        });
    }
    changes
}

/// Checks whether an argument is this text. An action's `content` may also be several of them, or none.
fn has_text(arguments: &Value, text: &str) -> bool {
    arguments.as_object().is_some_and(|fields| fields.values().any(|value| value == text))
}

/// Reads an edit, or a list of edits. If a text is given under two names, it is not known which one the tool takes.
fn replacements(arguments: &Value) -> Option<Vec<Replacement>> {
    let given = |edit: &Value, keys: &[&str]| {
        Vec::from_iter(keys.iter().filter_map(|key| edit[key].as_str().map(str::to_owned)))
    };
    let one = |edit: &Value| {
        let ([old], [new]) =
            (given(edit, OLD_TEXT_KEYS).try_into().ok()?, given(edit, NEW_TEXT_KEYS).try_into().ok()?);
        let is_everywhere = edit["replace_all"] == true
            || edit["replaceAll"] == true
            || edit["allow_multiple"] == true
            || edit["expected_replacements"].as_u64() > Some(1);
        Some(Replacement { old, new, is_everywhere })
    };
    match arguments["edits"].as_array() {
        Some(edits) if given(arguments, NEW_TEXT_KEYS).is_empty() => edits.iter().map(one).collect(),
        Some(_) => None,
        None => Some(vec![one(arguments)?]),
    }
}
