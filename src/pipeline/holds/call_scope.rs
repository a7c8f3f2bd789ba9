//! Decides which tool calls count as the same for a lasting exception.
//!
//! That is the whole text of a command with its folder, or the whole set of a call's paths or URLs. It is the same
//! under every agent and in every worktree. A call that is not understood counts with all of its arguments.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::types::{
    action::{self, ActionKind},
    event::Event,
    json,
    keyword::keywords,
};

/// The arguments in which a model explains a call, or says how to wait for it. Models vary them on a retry.
pub const INCIDENTAL: [&str; 13] = [
    "description",
    "explanation",
    "justification",
    "instruction",
    "timeout",
    "timeout_ms",
    "yield_time_ms",
    "initial_wait",
    "delay_ms",
    "max_output_tokens",
    "is_background",
    "run_in_background",
    "wait_for_previous",
];

keywords! {
    pub enum PartKind {
        Command = "command",
        /// The folder in which the call runs, if that is not the workspace.
        Folder = "folder",
        Read = "read",
        /// A write or an edit.
        Write = "write",
        Delete = "delete",
        Fetch = "fetch",
        /// The tool, if it is not one of the agent's own or is not understood.
        Tool = "tool",
        /// The arguments that the other parts leave out, as JSON.
        Arguments = "arguments",
    }
}

/// One thing that a call does. A path in the workspace is relative to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part {
    pub kind: PartKind,
    pub text: String,
}

/// Returns the parts of a tool call, which are equal for two calls only if one exception covers both.
pub fn of(event: &Event, workspace: &Path, real_path: impl Fn(&Path) -> PathBuf) -> Vec<Part> {
    let (actions, cwd) = (json::items(event.get("actions")), Path::new(event.text("cwd")));
    let part = |kind, text: &str| Part { kind, text: text.to_owned() };
    let relative = |path: &Path| match path.strip_prefix(workspace) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
        inside => inside.unwrap_or(path).to_string_lossy().into_owned(),
    };
    let folder_of = |given: &str| {
        let folder = real_path(&cwd.join(given));
        (folder != workspace).then(|| part(PartKind::Folder, &relative(&folder)))
    };
    // Commands keep their order, which the order of a patch's files need not.
    let (mut parts, mut targets) = (Vec::new(), BTreeSet::new());
    let mut is_understood = !actions.is_empty() && !action::is_incomplete(event.get("actions"));
    for action in actions {
        let path = |kind| part(kind, &relative(Path::new(json::text(&action["path"]))));
        match json::text(&action["kind"]).parse().unwrap_or(ActionKind::Unknown) {
            ActionKind::Shell => {
                parts.push(part(PartKind::Command, json::text(&action["command"])));
                parts.extend(folder_of(json::text(&action["cwd"])));
            }
            ActionKind::Read => _ = targets.insert(path(PartKind::Read)),
            ActionKind::Write | ActionKind::Edit => _ = targets.insert(path(PartKind::Write)),
            ActionKind::Delete => _ = targets.insert(path(PartKind::Delete)),
            ActionKind::Fetch => _ = targets.insert(part(PartKind::Fetch, json::text(&action["url"]))),
            ActionKind::Todo | ActionKind::Unknown => is_understood = false,
        }
    }
    let runs_commands = !parts.is_empty();
    parts.extend(targets);
    let is_built_in =
        event.text("tool").split_once('.').is_some_and(|(source, _)| source == event.text("agent"));
    if !is_understood || !is_built_in {
        parts.push(part(PartKind::Tool, event.text("tool")));
    }
    // The other arguments of an agent's own file tools only say which lines to read, or what to write.
    if is_understood && is_built_in && !runs_commands {
        return parts;
    }
    let mut arguments = event.get("arguments").clone();
    match arguments.as_object_mut() {
        Some(fields) if is_understood => {
            fields.retain(|key, value| {
                !INCIDENTAL.contains(&key.as_str())
                    && !value.is_null()
                    && !is_in_actions(key, value, actions, cwd)
            });
            if fields.is_empty() {
                return parts;
            }
        }
        _ if runs_commands => {}
        _ => parts.extend(folder_of("")),
    }
    arguments.sort_all_objects();
    parts.push(part(PartKind::Arguments, &arguments.to_string()));
    parts
}

/// Checks whether an argument only repeats what the actions say, or holds the text that they write.
fn is_in_actions(key: &str, value: &Value, actions: &[Value], cwd: &Path) -> bool {
    let names = |field: &Value| {
        value.as_str().zip(field.as_str()).is_some_and(|(given, path)| cwd.join(given) == Path::new(path))
    };
    // An argument is known by its name too, since `host = "ls"` could otherwise pass as the command `ls`.
    actions.iter().any(|action| match key {
        "command" | "cmd" => action["command"] == *value,
        "cwd" | "workdir" | "dir_path" | "working_directory" => names(&action["cwd"]),
        "path" | "file_path" => names(&action["path"]),
        "url" => action["url"] == *value,
        "content" | "contents" | "file_text" | "edits" | "old_str" | "new_str" => {
            action["content"].is_string()
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::types::action::Base;

    fn scope_in(workspace: &str, cwd: &str, tool: &str, arguments: Value) -> Vec<Part> {
        let agent = if tool.starts_with("codex.") { "codex" } else { "claude" };
        let event = Event::pre_tool_call(tool, arguments).with("agent", agent.into()).with("cwd", cwd.into());
        let actions = action::of_event(&event, Base { cwd: Path::new(cwd), home: Path::new("/h") }, &[]);
        of(&event.with("actions", actions.into()), Path::new(workspace), action::normalize)
    }

    fn scope(tool: &str, arguments: Value) -> Vec<Part> {
        scope_in("/w", "/w", tool, arguments)
    }

    #[test]
    fn a_command_is_the_same_under_each_agent_and_in_each_worktree() {
        let claude =
            scope_in("/w", "/w/api", "claude.Bash", json!({ "command": "make", "description": "Build" }));
        let arguments = json!({ "cmd": "make", "workdir": "/other/api" });
        assert_eq!(claude, scope_in("/other", "/other", "codex.exec_command", arguments));
    }

    #[test]
    fn another_text_folder_tool_or_argument_is_another_call() {
        let make = json!({ "command": "make" });
        let all = [
            scope("claude.Bash", make.clone()),
            scope("claude.Bash", json!({ "command": "make " })),
            scope("claude.Bash", json!({ "command": "make", "dangerouslyDisableSandbox": true })),
            scope_in("/w", "/w/api", "claude.Bash", make.clone()),
            scope("prod.run_command", make),
            scope("prod.run_command", json!({ "command": "make", "host": "make" })),
            scope("db.query", json!({ "description": "one" })),
            scope("db.query", json!({ "description": "two" })),
            scope("claude.Read", json!({ "file_path": "/w/a" })),
            scope("claude.Write", json!({ "file_path": "/w/a", "content": "" })),
            scope("claude.Write", json!({ "file_path": "/a", "content": "" })),
            scope("hub.create_file", json!({ "path": "a", "content": "", "repo": "one" })),
            scope("hub.create_file", json!({ "path": "a", "content": "", "repo": "two" })),
        ];
        assert_eq!(BTreeSet::from_iter(&all).len(), all.len(), "{all:#?}");
    }

    #[test]
    fn the_text_that_is_written_to_a_path_does_not_count() {
        let edit = json!({ "file_path": "a", "old_string": "1", "new_string": "2" });
        assert_eq!(
            scope("claude.Edit", edit),
            scope("claude.Write", json!({ "file_path": "/w/a", "content": "3" }))
        );
        let write = |content| scope("files.write_file", json!({ "path": "a", "content": content }));
        assert_eq!(write("1"), write("2"));
    }
}
