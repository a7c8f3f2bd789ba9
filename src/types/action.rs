//! Derives actions from a tool call. An action describes what the call does, such as running a command or
//! writing a file, in the same form for every agent.

use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{json, keyword::keywords, pattern::NamePattern};

keywords! {
    pub enum ActionKind {
        Shell = "shell",
        Read = "read",
        Write = "write",
        Edit = "edit",
        Delete = "delete",
        Fetch = "fetch",
        Todo = "todo",
        Unknown = "unknown",
    }
}

/// Describes what a tool does, for a tool whose name hookcage does not recognize.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    /// A glob over tool names, which have the form `<source>.<tool>`.
    pub tool: NamePattern,
    pub kind: ActionKind,
    /// The argument that holds the command, path, URL or items.
    pub from: String,
    /// For `write` and `edit`, the argument that holds the new text.
    pub content: Option<String>,
    /// Whether the call keeps its `unknown` action. This is set if an earlier config has hooks, because one
    /// of them may guard against unknown calls.
    #[serde(skip)]
    pub stays_unknown: bool,
}

/// The directories against which relative paths and `~` are resolved.
#[derive(Clone, Copy)]
pub struct Base<'a> {
    pub cwd: &'a Path,
    pub home: &'a Path,
}

impl Base<'_> {
    /// Makes a path absolute without looking at the disk, since the file may not exist yet.
    pub fn resolve(&self, path: &str) -> PathBuf {
        match Path::new(path).strip_prefix("~") {
            Ok(rest) => normalize(&self.home.join(rest)),
            Err(_) => normalize(&self.cwd.join(path)),
        }
    }

    /// Builds the action for an operation on a file. Only `write` and `edit` include `content`.
    pub fn file(&self, kind: ActionKind, path: &str, content: &str) -> Value {
        let mut action = json!({ "kind": kind, "path": self.resolve(path).to_string_lossy() });
        if matches!(kind, ActionKind::Write | ActionKind::Edit) {
            action["content"] = content.into();
        }
        action
    }
}

/// Resolves `.` and `..` in a path without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            Component::ParentDir if normal.has_root() => {}
            part => normal.push(part),
        }
    }
    normal
}

/// Returns the actions of a call to `tool`, which has the form `<source>.<tool>`.
///
/// A mapping adds to the actions that follow from the tool's name and never replaces them, so that a config
/// cannot hide a shell command from a guard hook.
pub fn of_call(tool: &str, arguments: &Value, base: Base<'_>, mappings: &[Mapping]) -> Vec<Value> {
    let workdir =
        ["workdir", "cwd", "dir_path", "working_directory"].iter().find_map(|key| arguments[key].as_str());
    let cwd = workdir.map_or_else(|| base.cwd.to_owned(), |dir| base.resolve(dir));
    let call = Call { arguments, base: Base { cwd: &cwd, ..base }, has_own_cwd: cwd != base.cwd };
    let lower = tool.to_lowercase();
    let (source, name) = lower.rsplit_once('.').unwrap_or(("", &lower));
    let mut actions = call.by_name(if AGENTS.contains(&source) { canonical_name(name) } else { name });
    let mut is_known = !actions.is_empty();
    for mapping in mappings.iter().filter(|mapping| mapping.tool.matches(tool)) {
        let content = mapping.content.as_ref().map_or("", |key| json::text(&arguments[key]));
        let mapped = call.actions(mapping.kind, &arguments[&mapping.from], content);
        is_known |= !mapped.is_empty() && !mapping.stays_unknown;
        actions.extend(mapped);
    }
    if !is_known {
        actions.push(json!({ "kind": ActionKind::Unknown }));
    }
    actions
}

/// The sources that are agents. Their built-in tools have short names such as `read`, which could mean
/// something else on an MCP server.
pub const AGENTS: [&str; 5] = ["claude", "codex", "gemini", "copilot", "cursor"];

/// Translates the name of an agent's built-in tool to a name that `Call::by_name` knows.
fn canonical_name(name: &str) -> &str {
    match name {
        "run_shell_command" | "powershell" | "local_shell" => "shell",
        // A search counts as a read, because it prints the contents of files.
        "read" | "view" | "read_many_files" | "grep" | "grep_search" | "search_file_content" => "read_file",
        "write" | "create" => "write_file",
        "edit" | "multiedit" | "notebookedit" | "replace" | "strreplace" => "edit_file",
        "delete" => "delete_file",
        "webfetch" | "web_fetch" => "fetch",
        "todowrite" | "write_todos" | "update_plan" => "todo",
        other => other,
    }
}

struct Call<'a> {
    arguments: &'a Value,
    base: Base<'a>,
    /// Whether the call's arguments set a working directory other than the event's.
    has_own_cwd: bool,
}

impl Call<'_> {
    /// Returns the value of the first of `keys` that the arguments have, or null.
    fn first_present(&self, keys: &[&str]) -> &Value {
        let present = keys.iter().map(|key| &self.arguments[key]).find(|value| !value.is_null());
        present.unwrap_or(&Value::Null)
    }

    /// Returns the actions for all of `keys`, because the tool may use any one of those arguments.
    fn for_keys(&self, kind: ActionKind, keys: &[&str], content: &str) -> Vec<Value> {
        keys.iter().flat_map(|key| self.actions(kind, &self.arguments[key], content)).collect()
    }

    fn by_name(&self, name: &str) -> Vec<Value> {
        use ActionKind::*;
        const PATH: &[&str] = &["path", "file_path", "paths", "notebook_path"];
        match name {
            "shell" | "bash" | "execute" | "execute_command" | "run_command" => {
                self.for_keys(Shell, &["command"], "")
            }
            "read_file" | "read_text_file" | "read_media_file" | "read_multiple_files" => {
                self.for_keys(Read, PATH, "")
            }
            "view_image" => match json::text(self.first_present(&["source", "path"])) {
                source if source.starts_with("data:") => Vec::new(),
                source if source.contains("://") => self.actions(Fetch, &source.into(), ""),
                _ => self.for_keys(Read, &["source", "path"], ""),
            },
            "write_file" | "create_file" => self.for_keys(
                Write,
                PATH,
                json::text(self.first_present(&["content", "file_text", "contents"])),
            ),
            "str_replace" | "edit_file" => self.for_keys(Edit, PATH, &self.new_text()),
            "delete_file" => self.for_keys(Delete, PATH, ""),
            "move_file" => [
                // A move also counts as a read, because the file can be read under its new name.
                self.for_keys(Read, &["source"], ""),
                self.for_keys(Delete, &["source"], ""),
                self.for_keys(Write, &["destination"], ""),
            ]
            .concat(),
            "apply_patch" => {
                let text =
                    self.arguments.as_str().or(self.first_present(&["command", "input", "patch"]).as_str());
                patch_actions(text.unwrap_or_default(), self.base)
            }
            // Gemini passes its URLs inside a free-text prompt.
            "fetch" if self.arguments["url"].is_null() => {
                let words = json::text(&self.arguments["prompt"]).split_whitespace();
                let urls = words
                    .filter(|word| word.contains("://"))
                    .map(|word| word.trim_matches(|c| "\"'()<>,.".contains(c)));
                self.actions(Fetch, &urls.collect(), "")
            }
            "fetch" => self.for_keys(Fetch, &["url"], ""),
            "todo" => self.for_keys(Todo, &["todos", "plan"], ""),
            _ => Vec::new(),
        }
    }

    /// Returns the text that an edit, or a list of edits, inserts.
    fn new_text(&self) -> String {
        let edits = std::iter::once(self.arguments).chain(json::items(&self.arguments["edits"]));
        let texts = edits.flat_map(|edit| {
            ["new_str", "new_string", "newText", "new_source"]
                .into_iter()
                .filter_map(|key| edit[key].as_str())
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    fn actions(&self, kind: ActionKind, subject: &Value, content: &str) -> Vec<Value> {
        match (kind, subject) {
            (ActionKind::Todo, Value::Array(items)) => {
                vec![json!({ "kind": kind, "items": items.iter().map(todo_item).collect::<Value>() })]
            }
            (ActionKind::Shell, Value::Array(words)) => {
                let command = shell_words::join(words.iter().map(json::text));
                self.actions(kind, &command.into(), content)
            }
            (_, Value::Array(many)) => many.iter().flat_map(|one| self.actions(kind, one, content)).collect(),
            (ActionKind::Shell, Value::String(command)) if self.has_own_cwd => {
                vec![json!({ "kind": kind, "command": command, "cwd": self.base.cwd.to_string_lossy() })]
            }
            (ActionKind::Shell, Value::String(command)) => vec![json!({ "kind": kind, "command": command })],
            (ActionKind::Fetch, Value::String(url)) => vec![json!({ "kind": kind, "url": url })],
            (ActionKind::Todo | ActionKind::Unknown, _) => Vec::new(),
            (_, Value::String(path)) => vec![self.base.file(kind, path, content)],
            _ => Vec::new(),
        }
    }
}

fn todo_item(item: &Value) -> Value {
    let keys = ["text", "content", "description", "step", "title"];
    let text = item.as_str().or_else(|| keys.iter().find_map(|key| item[key].as_str()));
    let closed = matches!(json::text(&item["status"]), "completed" | "done" | "cancelled");
    json!({ "text": text.unwrap_or_default(), "done": closed || item["done"] == true })
}

/// Returns an action for each file of an `apply_patch` text, the format in which OpenAI's models add,
/// update, move and delete files. Text that is not a patch has no actions.
fn patch_actions(patch: &str, base: Base<'_>) -> Vec<Value> {
    let mut files: Vec<(ActionKind, &str, String)> = Vec::new();
    for line in patch.lines() {
        // `apply_patch` accepts whitespace around a header, so this parser must too.
        let header = line.trim().strip_prefix("***").and_then(|header| header.split_once(':'));
        match header.map(|(verb, path)| (verb.trim(), path.trim())) {
            Some(("Add File", path)) => files.push((ActionKind::Write, path, String::new())),
            Some(("Update File", path)) => files.push((ActionKind::Edit, path, String::new())),
            Some(("Delete File", path)) => files.push((ActionKind::Delete, path, String::new())),
            Some(("Move to", path)) => {
                if let Some((_, old_path, _)) = files.pop_if(|(kind, ..)| *kind == ActionKind::Edit) {
                    // A move also counts as a read, because the file can be read under its new name.
                    files.push((ActionKind::Read, old_path, String::new()));
                    files.push((ActionKind::Delete, old_path, String::new()));
                }
                files.push((ActionKind::Write, path, String::new()));
            }
            _ => {
                if let Some(((.., content), added)) = files.last_mut().zip(line.strip_prefix('+')) {
                    content.extend([added, "\n"]);
                }
            }
        }
    }
    files.iter().map(|(kind, path, content)| base.file(*kind, path, content)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base() -> Base<'static> {
        Base { cwd: Path::new("/project"), home: Path::new("/home/me") }
    }

    #[test]
    fn a_move_in_a_patch_reads_and_deletes_the_old_file_and_writes_the_new_one() {
        let patch = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-old\n+new\n*** End Patch";
        let expected = [
            json!({ "kind": "read", "path": "/project/a" }),
            json!({ "kind": "delete", "path": "/project/a" }),
            json!({ "kind": "write", "path": "/project/b", "content": "new\n" }),
        ];
        assert_eq!(patch_actions(patch, base()), expected);
    }

    #[test]
    fn a_mapping_cannot_hide_a_shell_command() {
        let mapping = Mapping {
            tool: NamePattern("dev.*".to_owned()),
            kind: ActionKind::Read,
            from: "command".to_owned(),
            content: None,
            stays_unknown: false,
        };
        let expected =
            [json!({ "kind": "shell", "command": "ls" }), json!({ "kind": "read", "path": "/project/ls" })];
        assert_eq!(of_call("dev.shell", &json!({ "command": "ls" }), base(), &[mapping]), expected);
    }
}
