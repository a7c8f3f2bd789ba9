//! What a tool call does, in the same words under every agent.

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

/// Says what a tool does whose name is not one of the usual ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    /// The tool, as `<source>.<tool>`; a glob.
    pub tool: NamePattern,
    pub kind: ActionKind,
    /// The argument that holds the command, path, URL or items.
    pub from: String,
    /// For `write` and `edit`, the argument that holds the new text.
    pub content: Option<String>,
    /// Whether the tool also stays `unknown`, since an earlier config's guard may hold such calls.
    #[serde(skip)]
    pub stays_unknown: bool,
}

/// The folders against which the paths of a call resolve.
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

    pub fn file(&self, kind: ActionKind, path: &str, content: &str) -> Value {
        let mut action = json!({ "kind": kind, "path": self.resolve(path).to_string_lossy() });
        if matches!(kind, ActionKind::Write | ActionKind::Edit) {
            action["content"] = content.into();
        }
        action
    }
}

/// Takes `.` and `..` out of a path.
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

/// The actions of a call to `<source>.<tool>`.
///
/// A mapping adds to what the tool's name says and never replaces it, so that no config can
/// hide a shell from a guard.
pub fn of_call(tool: &str, arguments: &Value, base: Base<'_>, mappings: &[Mapping]) -> Vec<Value> {
    let named_dir =
        ["workdir", "cwd", "dir_path", "working_directory"].iter().find_map(|key| arguments[key].as_str());
    let cwd = named_dir.map_or_else(|| base.cwd.to_owned(), |dir| base.resolve(dir));
    let call = Call { arguments, base: Base { cwd: &cwd, ..base }, moved: cwd != base.cwd };
    let lower = tool.to_lowercase();
    let (source, name) = lower.rsplit_once('.').unwrap_or(("", &lower));
    let mut actions = call.by_name(if AGENTS.contains(&source) { usual_name(name) } else { name });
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

/// The sources whose own tools have short names, which would mean something else on an MCP server.
pub const AGENTS: [&str; 5] = ["claude", "codex", "gemini", "copilot", "cursor"];

fn usual_name(own: &str) -> &str {
    match own {
        "run_shell_command" | "powershell" | "local_shell" => "shell",
        // A search prints what it finds.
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
    /// Whether the call names a folder of its own to work in.
    moved: bool,
}

impl Call<'_> {
    /// The first of these arguments that is there.
    fn any(&self, keys: &[&str]) -> &Value {
        let present = keys.iter().map(|key| &self.arguments[key]).find(|value| !value.is_null());
        present.unwrap_or(&Value::Null)
    }

    /// An action for each of these arguments, since the tool may heed any one of them.
    fn each(&self, kind: ActionKind, keys: &[&str], content: &str) -> Vec<Value> {
        keys.iter().flat_map(|key| self.actions(kind, &self.arguments[key], content)).collect()
    }

    fn by_name(&self, name: &str) -> Vec<Value> {
        use ActionKind::*;
        const PATH: &[&str] = &["path", "file_path", "paths", "notebook_path"];
        match name {
            "shell" | "bash" | "execute" | "execute_command" | "run_command" => {
                self.each(Shell, &["command"], "")
            }
            "read_file" | "read_text_file" | "read_media_file" | "read_multiple_files" => {
                self.each(Read, PATH, "")
            }
            "view_image" => match json::text(self.any(&["source", "path"])) {
                source if source.starts_with("data:") => Vec::new(),
                source if source.contains("://") => self.actions(Fetch, &source.into(), ""),
                _ => self.each(Read, &["source", "path"], ""),
            },
            "write_file" | "create_file" => {
                self.each(Write, PATH, json::text(self.any(&["content", "file_text", "contents"])))
            }
            "str_replace" | "edit_file" => self.each(Edit, PATH, &self.new_text()),
            "delete_file" => self.each(Delete, PATH, ""),
            "move_file" => [
                // What is moved can be read under its new name.
                self.each(Read, &["source"], ""),
                self.each(Delete, &["source"], ""),
                self.each(Write, &["destination"], ""),
            ]
            .concat(),
            "apply_patch" => {
                let text = self.arguments.as_str().or(self.any(&["command", "input", "patch"]).as_str());
                patch_actions(text.unwrap_or_default(), self.base)
            }
            // Gemini names its addresses in a sentence.
            "fetch" if self.arguments["url"].is_null() => {
                let words = json::text(&self.arguments["prompt"]).split_whitespace();
                let urls = words
                    .filter(|word| word.contains("://"))
                    .map(|word| word.trim_matches(|c| "\"'()<>,.".contains(c)));
                self.actions(Fetch, &urls.collect(), "")
            }
            "fetch" => self.each(Fetch, &["url"], ""),
            "todo" => self.each(Todo, &["todos", "plan"], ""),
            _ => Vec::new(),
        }
    }

    /// The text that an edit, or a list of edits, puts in.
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
            (ActionKind::Shell, Value::String(command)) if self.moved => {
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
        // The tool itself takes a header with blanks around it.
        let header = line.trim().strip_prefix("***").and_then(|header| header.split_once(':'));
        match header.map(|(verb, path)| (verb.trim(), path.trim())) {
            Some(("Add File", path)) => files.push((ActionKind::Write, path, String::new())),
            Some(("Update File", path)) => files.push((ActionKind::Edit, path, String::new())),
            Some(("Delete File", path)) => files.push((ActionKind::Delete, path, String::new())),
            Some(("Move to", path)) => {
                let source = files.pop_if(|(kind, ..)| *kind == ActionKind::Edit);
                // What is moved can be read under its new name.
                let kinds = [ActionKind::Read, ActionKind::Delete];
                files.extend(
                    source.iter().flat_map(|(_, old, _)| kinds.map(|kind| (kind, *old, String::new()))),
                );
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
