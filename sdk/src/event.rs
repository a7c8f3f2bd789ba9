use std::sync::Arc;

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

use crate::{
    Error, LazyValue, Result,
    reader::{self, Reader},
};

/// What happened. A field that the event lacks, or that has another type, is empty.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// Its name, such as `pre_tool_call`.
    pub event: String,
    /// The id of the prompt being worked on.
    pub job: String,
    /// The agent's name, such as `claude`.
    pub agent: String,
    /// The conversation's id.
    pub session: String,
    /// The project's root.
    pub workspace: String,
    /// The folder at which `./` in the hook's config starts: that of a nested config, or else `workspace`.
    pub base: String,
    /// The folder that the agent works in.
    pub cwd: String,
    /// The user's home folder.
    pub home: String,
    /// The folder of hookcage's own stores.
    pub store: String,
    /// On tool calls, other names of the files and folders that the call may touch.
    pub aliases: Vec<Alias>,
    /// Before a tool call and on `job_start`, the absolute paths of the files that `[secrets]` lists.
    pub secret_files: Vec<String>,
    /// The hook's own settings, with the defaults of its schema. See [`Event::config`].
    pub config: Value,
    /// On tool calls, the files that each command with `paths` is made for, if hookcage knows its tool, as in
    /// `{"format": ["*.rb", "Gemfile"]}`.
    pub file_types: LazyValue,
    /// How long this call may take in all.
    pub timeout_ms: u64,
    /// On tool calls, `<source>.<tool>`. Prefer `actions`, which is the same under every agent.
    pub tool: String,
    /// On tool calls, the arguments in the tool's own shape.
    pub arguments: LazyValue,
    /// On tool calls, what the call does.
    pub actions: Vec<Action>,
    /// On `post_tool_call`, what the tool answered.
    pub result: LazyValue,
    /// On `post_tool_call`, whether the tool reported an error.
    pub failed: bool,
    /// On `job_start`, the prompt.
    pub input: String,
    /// On stops and `job_end`, the model's answer.
    pub output: String,
    /// On stops, how often the model has been sent back so far.
    pub rejections: u64,
    /// For escalate-only hooks, the first 4 KiB of the job's prompt.
    pub request: String,
    /// For escalate-only hooks, the agent's model, when it is known.
    pub agent_model: Option<Model>,
    /// With the `secrets` grant, where known secrets stand in `input`, `result` or `output`.
    pub secrets: Vec<Secret>,
    /// On tool calls, the agent's id of the call, if it gives one.
    pub call_id: String,
    /// Such as `default` or `plan`, if the agent says.
    pub permission_mode: String,
    /// The Git branch of the checkout, unless `HEAD` is detached.
    pub branch: String,
    /// On `session_start`, such as `startup`. On `job_start`, `agent` if the agent wrote the prompt.
    pub source: String,
    /// On `pre_compact`, `auto` or `manual`.
    pub trigger: String,
    /// On `pre_compact`, what the person asked the summary to keep.
    pub instructions: String,
    /// On `notification`, what it is about, such as `permission_prompt` or `idle_prompt`.
    pub kind: String,
    /// On `notification`, its title.
    pub title: String,
    /// On `notification`, its text.
    pub message: String,
    /// The subagent that the event happens in, or is about.
    pub subagent: Option<Subagent>,
    /// On stops, whether work is still running in the background.
    pub background: bool,
    /// The tokens that the session has used so far, if the agent says.
    pub usage: u64,
}

/// An agent that the main agent has started.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Subagent {
    /// Tells it from the session's other subagents.
    pub id: String,
    /// Its `type`, such as `Explore`.
    pub type_name: String,
}

/// One thing that a tool call does. Paths are absolute.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Action {
    /// Runs a shell command, in `cwd` if the call names a folder other than the event's.
    #[non_exhaustive]
    Shell { command: String, cwd: Option<String> },
    /// Reads a file.
    #[non_exhaustive]
    Read { path: String },
    /// Replaces a file with `content`.
    #[non_exhaustive]
    Write { path: String, content: String },
    /// Puts `content` in the place of `old`. [`preview`](crate::workspace::preview) gives the whole result.
    #[non_exhaustive]
    Edit { path: String, content: String, old: String },
    /// Deletes a file.
    #[non_exhaustive]
    Delete { path: String },
    /// Fetches a page.
    #[non_exhaustive]
    Fetch { url: String },
    /// Replaces the agent's own task list.
    #[non_exhaustive]
    Todo { items: Vec<TodoItem> },
    /// Something that hookcage has no word for.
    Unknown,
}

/// Two absolute names for one file or folder: a symbolic link, or a folder that a variable has moved.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Alias {
    /// The link, or the folder's usual place.
    pub path: String,
    /// Where the file or folder really is.
    pub target: String,
}

/// A task on the agent's own list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TodoItem {
    /// What is to be done.
    pub text: String,
    /// Whether it is finished or dropped.
    pub done: bool,
}

/// A model, by name.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// Such as `anthropic` or `openai`.
    pub provider: String,
    /// The provider's name for it.
    pub model: String,
}

/// Where a known secret stands.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Secret {
    /// A JSON pointer into the prompt, result or output; empty for the value itself.
    pub path: String,
    /// Its first character's position. Characters, not bytes.
    pub start: usize,
    /// The position after its last character.
    pub end: usize,
    /// The variable's name.
    pub name: String,
    /// `plain`, `base64`, `hex` or `url`.
    pub form: String,
}

impl Event {
    /// Reads an event as the host sends it. Unit tests can use this too.
    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str::<IgnoredAny>(json)?;
        Ok(Self::from_valid_json(json.to_owned()))
    }

    pub(crate) fn from_valid_json(json: String) -> Self {
        let (json, mut event) = (Arc::new(json), Self::default());
        let lazy = |value: &mut Reader| {
            let start = value.position();
            value.skip();
            LazyValue::new(&json, start..value.position())
        };
        Reader::new(&json).object(&mut |key, value| {
            let text = match key {
                "event" => &mut event.event,
                "job" => &mut event.job,
                "agent" => &mut event.agent,
                "session" => &mut event.session,
                "workspace" => &mut event.workspace,
                "base" => &mut event.base,
                "cwd" => &mut event.cwd,
                "home" => &mut event.home,
                "store" => &mut event.store,
                "tool" => &mut event.tool,
                "input" => &mut event.input,
                "output" => &mut event.output,
                "request" => &mut event.request,
                "call_id" => &mut event.call_id,
                "permission_mode" => &mut event.permission_mode,
                "branch" => &mut event.branch,
                "source" => &mut event.source,
                "trigger" => &mut event.trigger,
                "instructions" => &mut event.instructions,
                "kind" => &mut event.kind,
                "title" => &mut event.title,
                "message" => &mut event.message,
                _ => {
                    match key {
                        "aliases" => event.aliases = value.list(alias),
                        "secret_files" => event.secret_files = value.list(|file| file.text()),
                        "config" => event.config = reader::parse(value.skip()),
                        "file_types" => event.file_types = lazy(value),
                        "timeout_ms" => event.timeout_ms = value.number(),
                        "arguments" => event.arguments = lazy(value),
                        "actions" => event.actions = value.list(action),
                        "result" => event.result = lazy(value),
                        "failed" => event.failed = value.flag(),
                        "rejections" => event.rejections = value.number(),
                        "agent_model" => event.agent_model = model(value),
                        "secrets" => event.secrets = value.list(secret),
                        "subagent" => event.subagent = subagent(value),
                        "background" => event.background = value.flag(),
                        "usage" => event.usage = value.number(),
                        _ => _ = value.skip(),
                    }
                    return;
                }
            };
            *text = value.text();
        });
        if event.base.is_empty() {
            event.base = event.workspace.clone();
        }
        event
    }

    /// The hook's settings, as a type of its own.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        let empty = Value::Object(Default::default());
        T::deserialize(if self.config.is_null() { &empty } else { &self.config })
            .map_err(|error| Error::new(format!("the hook's `config` is wrong: {error}")))
    }

    /// The shell commands that the call runs.
    pub fn shell_commands(&self) -> impl Iterator<Item = &str> {
        self.actions.iter().filter_map(|action| match action {
            Action::Shell { command, .. } => Some(command.as_str()),
            _ => None,
        })
    }

    /// The paths that the prompt mentions as `@path`, as they are written. Agents give the model such a file
    /// without a tool call.
    pub fn mentions(&self) -> impl Iterator<Item = &str> {
        let starts = self
            .input
            .match_indices('@')
            .filter(|(at, _)| !self.input[..*at].ends_with(char::is_alphanumeric));
        starts.filter_map(|(at, _)| {
            let rest = &self.input[at + 1..];
            let path = match rest.strip_prefix('"') {
                Some(quoted) => quoted.split(['"', '\n']).next()?,
                // A range of lines or punctuation may follow.
                None => rest
                    .split(|c: char| c.is_whitespace() || "@#:,;?!)]`'\"".contains(c))
                    .next()?
                    .trim_end_matches('.'),
            };
            Some(path).filter(|path| !path.is_empty() && path.len() <= 4096)
        })
    }

    /// The files that the call writes or edits.
    pub fn written_paths(&self) -> impl Iterator<Item = &str> {
        self.actions.iter().filter_map(|action| match action {
            Action::Write { path, .. } | Action::Edit { path, .. } => Some(path.as_str()),
            _ => None,
        })
    }
}

/// Puts the JSON text of each of these fields of an object beside its key. Returns whether it was an object.
fn find<'a>(reader: &mut Reader<'a>, fields: &mut [(&str, &'a str)]) -> bool {
    reader.object(&mut |key, value| {
        let json = value.skip();
        if let Some(field) = fields.iter_mut().find(|field| field.0 == key) {
            field.1 = json;
        }
    })
}

fn text((_, json): (&str, &str)) -> String {
    Reader::new(json).text()
}

fn action(reader: &mut Reader) -> Action {
    let mut fields = [
        ("kind", ""),
        ("path", ""),
        ("content", ""),
        ("old", ""),
        ("command", ""),
        ("cwd", ""),
        ("url", ""),
        ("items", ""),
    ];
    find(reader, &mut fields);
    let [kind, path, content, old, command, cwd, url, items] = fields;
    match kind.1.trim_matches('"') {
        "shell" => {
            Action::Shell { command: text(command), cwd: Some(text(cwd)).filter(|cwd| !cwd.is_empty()) }
        }
        "read" => Action::Read { path: text(path) },
        "write" => Action::Write { path: text(path), content: text(content) },
        "edit" => Action::Edit { path: text(path), content: text(content), old: text(old) },
        "delete" => Action::Delete { path: text(path) },
        "fetch" => Action::Fetch { url: text(url) },
        "todo" => Action::Todo { items: Reader::new(items.1).list(todo_item) },
        _ => Action::Unknown,
    }
}

fn todo_item(reader: &mut Reader) -> TodoItem {
    let mut fields = [("text", ""), ("done", "")];
    find(reader, &mut fields);
    TodoItem { text: text(fields[0]), done: fields[1].1 == "true" }
}

fn alias(reader: &mut Reader) -> Alias {
    let mut fields = [("path", ""), ("target", "")];
    find(reader, &mut fields);
    Alias { path: text(fields[0]), target: text(fields[1]) }
}

fn model(reader: &mut Reader) -> Option<Model> {
    let mut fields = [("provider", ""), ("model", "")];
    find(reader, &mut fields).then(|| Model { provider: text(fields[0]), model: text(fields[1]) })
}

fn subagent(reader: &mut Reader) -> Option<Subagent> {
    let mut fields = [("id", ""), ("type", "")];
    find(reader, &mut fields).then(|| Subagent { id: text(fields[0]), type_name: text(fields[1]) })
}

fn secret(reader: &mut Reader) -> Secret {
    let mut fields = [("path", ""), ("start", ""), ("end", ""), ("name", ""), ("form", "")];
    find(reader, &mut fields);
    let [path, start, end, name, form] = fields;
    let position = |(_, json)| Reader::new(json).number().try_into().unwrap_or(usize::MAX);
    Secret {
        path: text(path),
        start: position(start),
        end: position(end),
        name: text(name),
        form: text(form),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn white_space_and_escapes_change_nothing_that_is_read() {
        let odd = "a \"}],:\\ \u{1}é\n";
        let all = json!({
            "workspace": odd, "new": [{ "cwd": [odd] }], "timeout_ms": 7, "failed": true, "result": { odd: [1, {}] },
            "actions": [{ "path": odd, "kind": "read" }, 3], "aliases": [{ "path": "/a", "target": odd }],
        });
        for json in [all.to_string(), format!(" {all:#} ")] {
            let event = Event::parse(&json).unwrap();
            assert_eq!((&*event.workspace, &*event.base, &*event.cwd), (odd, odd, ""));
            assert_eq!((event.timeout_ms, event.failed), (7, true));
            assert_eq!(event.actions, [Action::Read { path: odd.into() }, Action::Unknown]);
            assert_eq!(event.aliases, [Alias { path: "/a".into(), target: odd.into() }]);
            assert_eq!(event.result, all["result"]);
            assert!(event.arguments.is_null());
        }
    }

    #[test]
    fn a_field_of_another_type_is_empty_and_broken_json_is_an_error() {
        let json = r#"{"cwd":{"a":"b"},"actions":"x","aliases":{},"rejections":-1,"agent_model":[]}"#;
        assert_eq!(Event::parse(json).unwrap(), Event::default());
        assert!(Event::parse(r#"{"cwd":"#).is_err());
    }

    #[test]
    fn a_copy_of_the_arguments_can_be_changed_and_given_back() {
        let mut arguments = Event::parse(r#"{"arguments":{"a":1}}"#).unwrap().arguments;
        arguments["b"] = 2.into();
        assert_eq!(Value::from(arguments), json!({ "a": 1, "b": 2 }));
    }
}
