//! Presents any agent's tool call as calls to Claude Code's tools, and carries a script's changes back.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use crate::{
    config::script::ScriptMatcher,
    types::{
        action::AGENTS,
        event::{Event, EventKind},
        json,
        text::among,
    },
};

/// The built-in tools of other agents that their actions do not describe, under Claude Code's names.
const RENAMED: [(&str, &str); 6] = [
    ("Grep", "grep grep_search search_file_content rg"),
    ("Glob", "glob list_directory find ls"),
    ("WebSearch", "web_search websearch google_web_search"),
    ("Agent", "task spawn_agent collaborationspawn_agent invoke_agent"),
    ("Skill", "skill activate_skill"),
    ("ExitPlanMode", "exit_plan_mode"),
];

/// The names that other tools have for the fields of Claude Code's tools.
const OTHER_NAMES: [(&str, &str); 11] = [
    ("command", "cmd"),
    ("file_path", "filePath path"),
    ("content", "file_text contents"),
    ("old_string", "old_str oldString oldText"),
    ("new_string", "new_str newString newText"),
    ("replace_all", "replaceAll"),
    ("path", "dir_path paths"),
    ("glob", "include_pattern include"),
    ("prompt", "message"),
    ("subagent_type", "agent_type agent_name"),
    ("skill", "name"),
];

/// One call to one of Claude Code's tools.
#[derive(Clone)]
pub struct ToolCall<'a> {
    pub name: Cow<'a, str>,
    event: &'a Event,
    form: Form<'a>,
}

impl PartialEq for ToolCall<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.form == other.form
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form<'a> {
    /// The tool's own arguments and result.
    Own,
    /// The tool's own arguments, with Claude Code's names added.
    Renamed,
    /// One of the call's actions.
    Action(&'a Value),
}

/// Returns the calls that a handler with this matcher gets for a tool event.
///
/// A tool such as `fs.write_file` is both a `Write` and `mcp__fs__write_file`. A handler gets it in the first of
/// these forms that it matches, and never in both.
pub fn matching<'a>(event: &'a Event, matcher: &ScriptMatcher) -> Vec<ToolCall<'a>> {
    // `Task` is the earlier name of `Agent`.
    let matches = |name: &str| matcher.matches(name) || name == "Agent" && matcher.matches("Task");
    let call = |name, form| ToolCall { name, event, form };
    let only = |name: &'a str, form| Vec::from_iter(matches(name).then(|| call(name.into(), form)));
    let (source, tool) = event.text("tool").split_once('.').unwrap_or(("", event.text("tool")));
    match &event.native {
        Some(native) if native.is_claude => return only(json::text(&native.json["tool_name"]), Form::Own),
        None if source == "claude" => return only(tool, Form::Own),
        _ => {}
    }
    let is_built_in = source.is_empty() || AGENTS.contains(&source);
    if let Some((name, _)) =
        RENAMED.iter().find(|(_, tools)| is_built_in && among(&tool.to_lowercase(), tools))
    {
        return only(name, Form::Renamed);
    }
    let names = [event.text("tool")].into_iter().chain(event.other_tool_names.iter().map(String::as_str));
    let mut names = names.map(|name| match is_built_in {
        true => Cow::from(tool),
        false => format!("mcp__{}", name.replacen('.', "__", 1)).into(),
    });
    let own = Vec::from_iter(names.find(|name| matches(name)).map(|name| call(name, Form::Own)));
    let actions = json::items(event.get("actions"));
    // The other actions of such a call are guesses, or only a part of what it does.
    if !own.is_empty() && actions.iter().any(|action| action["kind"] == "unknown") {
        return own;
    }
    let as_call = |(index, action): (usize, &'a Value)| {
        let name = tool_of(action, &actions[index + 1..], event.kind).filter(|name| matches(name))?;
        Some(call(name.into(), Form::Action(action)))
    };
    let calls = Vec::from_iter(actions.iter().enumerate().filter_map(as_call));
    if calls.is_empty() { own } else { calls }
}

/// Checks whether these calls together stand for all that the event's tool call does.
pub fn is_whole(event: &Event, calls: &[ToolCall<'_>]) -> bool {
    let actions = json::items(event.get("actions"));
    let is_covered = |action: &Value| {
        let is_same = |own: &Value| {
            // A moved file is read and deleted, and a script sees only the deletion.
            std::ptr::eq(own, action)
                || action["kind"] == "read" && own["kind"] == "delete" && own["path"] == action["path"]
        };
        calls.iter().any(|call| matches!(call.form, Form::Action(own) if is_same(own)))
    };
    calls.iter().any(|call| !matches!(call.form, Form::Action(_)))
        || !actions.is_empty() && actions.iter().all(is_covered)
}

fn tool_of(action: &Value, later: &[Value], kind: EventKind) -> Option<&'static str> {
    let is_moved =
        || later.first().is_some_and(|next| next["kind"] == "delete" && next["path"] == action["path"]);
    match json::text(&action["kind"]) {
        "shell" => Some("Bash"),
        "read" if !is_moved() => Some("Read"),
        "write" => Some("Write"),
        "edit" => Some("Edit"),
        // Claude Code has no tool that deletes, and a guard of writes must see it. Afterwards there is no file.
        "delete" if kind != EventKind::PostToolCall => Some("Write"),
        "fetch" => Some("WebFetch"),
        "todo" => Some("TodoWrite"),
        _ => None,
    }
}

impl<'a> ToolCall<'a> {
    fn arguments(&self) -> &'a Value {
        self.event.get("arguments")
    }

    /// Returns the name of the tool's own argument for one of Claude Code's fields.
    fn argument_for<'k>(&self, field: &'k str) -> Option<&'k str> {
        let others =
            OTHER_NAMES.iter().filter(|(own, _)| *own == field).flat_map(|(_, names)| names.split(' '));
        [field].into_iter().chain(others).find(|name| !self.arguments()[name].is_null())
    }

    fn argument(&self, field: &str) -> Option<&'a Value> {
        self.argument_for(field).map(|name| &self.arguments()[name])
    }

    /// Returns the command, path or URL in the input's `field`, without making the whole input.
    pub fn subject(&self, field: &str) -> Option<&'a str> {
        match self.form {
            Form::Own => self.arguments()[field].as_str(),
            Form::Renamed => self.argument(field)?.as_str(),
            Form::Action(action) => action[if field == "file_path" { "path" } else { field }].as_str(),
        }
    }

    /// Returns the folder in which a command runs, if the call sets one.
    pub fn cwd(&self) -> Option<&'a str> {
        self.subject("cwd").filter(|_| matches!(self.form, Form::Action(_)))
    }

    /// Returns the `tool_input`.
    pub fn input(&self) -> Value {
        let (mut input, copied) = match self.form {
            Form::Own => return self.arguments().clone(),
            Form::Renamed => (json::fields(self.arguments().clone()), "path glob prompt subagent_type skill"),
            Form::Action(action) => {
                let (input, copied) = self.input_of(action);
                (json::fields(input), copied)
            }
        };
        for field in copied.split_whitespace() {
            input.extend(self.argument(field).map(|value| (field.to_owned(), value.clone())));
        }
        // A search may name several folders, and Claude Code's names one.
        if let Some(path @ Value::Array(_)) = input.get_mut("path") {
            *path = json::text(&path[0]).into();
        }
        input.into()
    }

    /// Returns the fields that follow from an action, and the names of those that are copied from the arguments.
    fn input_of(&self, action: &Value) -> (Value, &'static str) {
        let (path, content) = (json::text(&action["path"]), json::text(&action["content"]));
        match &*self.name {
            "Bash" => (json!({ "command": action["command"] }), "description"),
            "Read" => (json!({ "file_path": path }), "offset limit"),
            "Write" => (json!({ "file_path": path, "content": content }), ""),
            "Edit" => (
                json!({ "file_path": path, "old_string": json::text(&action["old"]), "new_string": content }),
                "replace_all",
            ),
            "WebFetch" => (json!({ "url": action["url"], "prompt": "" }), "prompt"),
            _ => {
                let todo = |item: &Value| {
                    let status = if item["done"] == true { "completed" } else { "pending" };
                    json!({ "content": item["text"], "status": status, "activeForm": item["text"] })
                };
                (json!({ "todos": Value::from_iter(json::items(&action["items"]).iter().map(todo)) }), "")
            }
        }
    }

    /// Returns the tool's own arguments for a changed `tool_input`, or else the field that has no place in them.
    pub fn arguments_for(&self, updated: Map<String, Value>) -> Result<Value, String> {
        if matches!(self.form, Form::Own) {
            return Ok(updated.into());
        }
        let (given, mut arguments) = (self.input(), self.arguments().clone());
        for (field, value) in updated.into_iter().filter(|(field, value)| given[field] != *value) {
            // A path was made absolute. Any other text must be a whole argument, unlike a part of a patch.
            let is_whole = |name: &&str| {
                self.arguments()[name] == given[&field]
                    || field == "file_path" && self.arguments()[name].is_string()
            };
            match self.argument_for(&field).filter(is_whole) {
                Some(name) => arguments[name] = value,
                // It only labels the call.
                None if field == "description" => {}
                None => return Err(field),
            }
        }
        Ok(arguments)
    }

    /// Returns the `tool_response`.
    pub fn response(&self) -> Value {
        let result = self.event.get("result");
        let Form::Action(action) = self.form else { return result.clone() };
        let text = || text_of(result);
        match &*self.name {
            "Bash" if result["stdout"].is_string() => result.clone(),
            "Bash" => json!({ "stdout": text(), "stderr": "", "interrupted": false, "isImage": false }),
            "Read" => json!({ "type": "text", "file": { "filePath": action["path"], "content": text() } }),
            "Write" | "Edit" => json!({ "filePath": action["path"], "success": true }),
            "WebFetch" => json!({ "url": action["url"], "result": text() }),
            _ => result.clone(),
        }
    }

    /// Returns the tool's own result for a changed `tool_response`, if it can be put that way.
    pub fn result_for(&self, updated: Value) -> Option<Value> {
        let result = self.event.get("result");
        if updated == self.response() {
            return Some(result.clone());
        }
        if self.response() == *result && json::type_name(&updated) == json::type_name(result) {
            return Some(updated);
        }
        let text = match (updated["stdout"].as_str(), json::text(&updated["stderr"])) {
            (Some(stdout), "") => stdout.to_owned(),
            (Some(stdout), stderr) => format!("{stdout}\n{stderr}"),
            (None, _) => {
                let texts = [&updated, &updated["file"]["content"], &updated["result"]];
                texts.into_iter().find_map(Value::as_str)?.to_owned()
            }
        };
        match result {
            Value::String(_) => Some(text.into()),
            _ if result["content"].is_array() => {
                Some(json!({ "content": [{ "type": "text", "text": text }] }))
            }
            _ => None,
        }
    }
}

/// Returns the text of a result, which may be an MCP tool's list of blocks.
pub fn text_of(result: &Value) -> Cow<'_, str> {
    match (result, result["content"].as_array()) {
        (Value::String(text), _) => text.into(),
        (_, Some(blocks)) => {
            Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str())).join("\n").into()
        }
        _ => result.to_string().into(),
    }
}

#[cfg(test)]
pub mod tests {
    use std::path::Path;

    use super::*;
    use crate::types::action::{self, Base};

    pub fn event(tool: &str, arguments: Value) -> Event {
        let event = Event::pre_tool_call(tool, arguments);
        let actions = action::of_event(&event, Base { cwd: Path::new("/p"), home: Path::new("/h") }, &[]);
        let places = [("cwd", "/p"), ("workspace", "/p"), ("home", "/h")];
        places
            .into_iter()
            .fold(event.with("actions", actions.into()), |event, (key, path)| event.with(key, path.into()))
    }

    fn calls(event: &Event, matcher: &str) -> Value {
        matching(event, &matcher.parse().unwrap())
            .iter()
            .map(|call| json!([call.name, call.input()]))
            .collect()
    }

    #[test]
    fn a_patch_is_one_write_or_edit_for_each_file() {
        let patch = "*** Begin Patch\n*** Add File: a\n+1\n*** Update File: b\n@@\n same\n-2\n+3\n\
            *** Delete File: c\n*** Update File: d\n*** Move to: e\n-4\n+5\n*** End Patch";
        let expected = json!([
            ["Write", { "file_path": "/p/a", "content": "1\n" }],
            ["Edit", { "file_path": "/p/b", "old_string": "2\n", "new_string": "3\n" }],
            ["Write", { "file_path": "/p/c", "content": "" }],
            ["Write", { "file_path": "/p/d", "content": "" }],
            ["Write", { "file_path": "/p/e", "content": "5\n" }],
        ]);
        assert_eq!(calls(&event("codex.apply_patch", json!({ "command": patch })), "*"), expected);
    }

    #[test]
    fn a_handler_gets_an_mcp_tool_in_the_one_form_that_it_matches() {
        let shell = event("dev.shell", json!({ "command": "ls", "x": 1 }));
        assert_eq!(calls(&shell, "*"), json!([["Bash", { "command": "ls" }]]));
        assert_eq!(calls(&shell, "mcp__dev__.*"), json!([["mcp__dev__shell", { "command": "ls", "x": 1 }]]));
        assert_eq!(calls(&shell, "Write"), json!([]));
        let unknown = event("db.go", json!({ "command": "ls -a" }));
        assert_eq!(calls(&unknown, "*")[0][0], "mcp__db__go");
        assert_eq!(calls(&unknown, "Bash"), json!([["Bash", { "command": "ls -a" }]]));
    }

    #[test]
    fn a_changed_input_goes_back_under_the_tools_own_names_or_is_refused() {
        let back = |tool, arguments, updated| {
            let event = event(tool, arguments);
            matching(&event, &ScriptMatcher::default())[0].arguments_for(json::fields(updated))
        };
        let edit = json!({ "path": "a", "old_str": "1", "new_str": "2" });
        let updated =
            json!({ "file_path": "/p/a", "old_string": "1", "new_string": "3", "description": "d" });
        let expected = json!({ "path": "a", "old_str": "1", "new_str": "3" });
        assert_eq!(back("copilot.edit", edit, updated), Ok(expected));
        let patch = json!({ "command": "*** Add File: a\n+1" });
        assert_eq!(back("codex.apply_patch", patch, json!({ "content": "2" })), Err("content".to_owned()));
        let argv = json!({ "command": ["ls"] });
        assert_eq!(back("dev.shell", argv, json!({ "command": "pwd" })), Err("command".to_owned()));
    }
}
