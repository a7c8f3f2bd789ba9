//! Collects the actions of one call, up to the limits that keep their size linear in the call's.

use std::path::Path;

use serde_json::{Value, json};

use super::{base::Base, kind::ActionKind};
use crate::types::{json, text::among};

/// The most actions of one call.
pub const COUNT_LIMIT: usize = 100_000;

/// The most bytes in the actions of one call. They repeat the text of the arguments, sometimes for two paths.
pub const SIZE_LIMIT: usize = 2 * json::SIZE_LIMIT;

const OVER_LIMIT: &str = "over_limit";

/// Checks whether some of a call's actions were left out. No hook may judge the call by the rest.
pub fn is_incomplete(actions: &Value) -> bool {
    json::items(actions).iter().any(|action| action[OVER_LIMIT] == true)
}

#[derive(Default)]
pub struct ActionList {
    actions: Vec<Value>,
    bytes: usize,
    /// The kinds of the actions that did not fit.
    left_out: Vec<ActionKind>,
}

impl ActionList {
    /// Returns a number that is 0 for an empty list, and grows when the list takes an action.
    pub fn count(&self) -> usize {
        self.actions.len() + self.left_out.len()
    }

    /// Counts the bytes that making an action will copy, and returns whether the action may be made.
    pub fn reserve(&mut self, kind: ActionKind, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        let fits = self.bytes <= SIZE_LIMIT && self.actions.len() < COUNT_LIMIT;
        if !fits && !self.left_out.contains(&kind) {
            self.left_out.push(kind);
        }
        fits
    }

    pub fn read(&mut self, base: Base<'_>, path: &str) {
        self.file(ActionKind::Read, base, path, "", "");
    }

    /// Adds an operation on a file. Only `write` and `edit` include `content`, and only `edit` includes `old`.
    pub fn file(&mut self, kind: ActionKind, base: Base<'_>, path: &str, content: &str, old: &str) {
        let texts = match kind {
            ActionKind::Write => &[("content", content)][..],
            ActionKind::Edit => &[("content", content), ("old", old)],
            _ => &[],
        };
        let bytes: usize = texts.iter().map(|(_, text)| text.len()).sum();
        if self.reserve(kind, base.resolved_length(path) + bytes) {
            let mut action = json!({ "kind": kind, "path": base.resolve(path).to_string_lossy() });
            for (key, text) in texts {
                action[key] = (*text).into();
            }
            self.actions.push(action);
        }
    }

    pub fn shell(&mut self, command: &str, cwd: Option<&Path>) {
        if self.reserve(ActionKind::Shell, command.len() + cwd.map_or(0, |cwd| cwd.as_os_str().len())) {
            let mut action = json!({ "kind": ActionKind::Shell, "command": command });
            if let Some(cwd) = cwd {
                action["cwd"] = cwd.to_string_lossy().into();
            }
            self.actions.push(action);
        }
    }

    pub fn fetch(&mut self, url: &str) {
        if self.reserve(ActionKind::Fetch, url.len()) {
            self.actions.push(json!({ "kind": ActionKind::Fetch, "url": url }));
        }
    }

    pub fn todo(&mut self, items: &[Value]) {
        let bytes = items.iter().map(|item| todo_text(item).len() + r#"{"text":"","done":true}"#.len());
        if self.reserve(ActionKind::Todo, bytes.sum()) {
            let items = items.iter().map(|item| {
                let closed =
                    among(json::text(&item["status"]), "completed done closed cancelled canceled deleted");
                json!({ "text": todo_text(item), "done": closed || item["done"] == true })
            });
            self.actions.push(json!({ "kind": ActionKind::Todo, "items": items.collect::<Value>() }));
        }
    }

    pub fn unknown(&mut self) {
        self.actions.push(json!({ "kind": ActionKind::Unknown }));
    }

    /// Returns the actions. Each kind that was left out gets a marker, so that the hooks which match that kind
    /// still take the call, and fail on it.
    pub fn finish(mut self) -> Vec<Value> {
        self.actions.extend(self.left_out.iter().map(|kind| json!({ "kind": kind, OVER_LIMIT: true })));
        self.actions
    }
}

fn todo_text(item: &Value) -> &str {
    let keys = ["text", "content", "description", "step", "title"];
    item.as_str().or_else(|| keys.iter().find_map(|key| item[key].as_str())).unwrap_or_default()
}
