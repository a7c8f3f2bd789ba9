use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Result};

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
    /// The folder that the agent works in.
    pub cwd: String,
    /// The user's home folder.
    pub home: String,
    /// The folder of hookcage's own stores.
    pub store: String,
    /// The hook's own settings, with the defaults of its schema. See [`Event::config`].
    pub config: Value,
    /// How long this call may take in all.
    pub timeout_ms: u64,
    /// On tool calls, `<source>.<tool>`. Prefer `actions`, which is the same under every agent.
    pub tool: String,
    /// On tool calls, the arguments in the tool's own shape.
    pub arguments: Value,
    /// On tool calls, what the call does.
    pub actions: Vec<Action>,
    /// On `post_tool_call`, what the tool answered.
    pub result: Value,
    /// On `post_tool_call`, whether the tool reported an error.
    pub failed: bool,
    /// On `job_start`, the prompt.
    pub input: String,
    /// On `stop` and `job_end`, the model's answer.
    pub output: String,
    /// On `stop`, how often the model has been sent back so far.
    pub rejections: u64,
    /// For escalate-only hooks, the first 4 KiB of the job's prompt.
    pub request: String,
    /// For escalate-only hooks, the agent's model, when it is known.
    pub agent_model: Option<Model>,
    /// With the `secrets` grant, where known secrets stand in `result` or `output`.
    pub secrets: Vec<Secret>,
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
    /// Puts `content` into part of a file.
    #[non_exhaustive]
    Edit { path: String, content: String },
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
    /// A JSON pointer into the result or output; empty for the value itself.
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
        let mut parser = serde_json::Deserializer::from_str(json);
        // The host bounds the depth, one level past where serde_json would.
        parser.disable_recursion_limit();
        let mut all = Fields(Value::deserialize(&mut parser)?);
        Ok(Self {
            event: all.text("event"),
            job: all.text("job"),
            agent: all.text("agent"),
            session: all.text("session"),
            workspace: all.text("workspace"),
            cwd: all.text("cwd"),
            home: all.text("home"),
            store: all.text("store"),
            config: all.take("config"),
            timeout_ms: all.number("timeout_ms"),
            tool: all.text("tool"),
            arguments: all.take("arguments"),
            actions: all.list("actions", Fields::action),
            result: all.take("result"),
            failed: all.take("failed") == true,
            input: all.text("input"),
            output: all.text("output"),
            rejections: all.number("rejections"),
            request: all.text("request"),
            agent_model: Fields(all.take("agent_model")).model(),
            secrets: all.list("secrets", Fields::secret),
        })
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

    /// The files that the call writes or edits.
    pub fn written_paths(&self) -> impl Iterator<Item = &str> {
        self.actions.iter().filter_map(|action| match action {
            Action::Write { path, .. } | Action::Edit { path, .. } => Some(path.as_str()),
            _ => None,
        })
    }
}

/// An object whose fields are taken out one by one, whatever their types.
struct Fields(Value);

impl Fields {
    fn take(&mut self, key: &str) -> Value {
        self.0.get_mut(key).map(Value::take).unwrap_or_default()
    }

    fn text(&mut self, key: &str) -> String {
        match self.take(key) {
            Value::String(text) => text,
            _ => String::new(),
        }
    }

    fn number(&mut self, key: &str) -> u64 {
        self.take(key).as_u64().unwrap_or_default()
    }

    fn list<T>(&mut self, key: &str, read: fn(Self) -> T) -> Vec<T> {
        match self.take(key) {
            Value::Array(items) => items.into_iter().map(Self).map(read).collect(),
            _ => Vec::new(),
        }
    }

    fn action(mut self) -> Action {
        match self.text("kind").as_str() {
            "shell" => Action::Shell {
                command: self.text("command"),
                cwd: Some(self.text("cwd")).filter(|cwd| !cwd.is_empty()),
            },
            "read" => Action::Read { path: self.text("path") },
            "write" => Action::Write { path: self.text("path"), content: self.text("content") },
            "edit" => Action::Edit { path: self.text("path"), content: self.text("content") },
            "delete" => Action::Delete { path: self.text("path") },
            "fetch" => Action::Fetch { url: self.text("url") },
            "todo" => Action::Todo { items: self.list("items", Self::todo_item) },
            _ => Action::Unknown,
        }
    }

    fn todo_item(mut self) -> TodoItem {
        TodoItem { text: self.text("text"), done: self.take("done") == true }
    }

    fn model(mut self) -> Option<Model> {
        let known = self.0.is_object();
        known.then(|| Model { provider: self.text("provider"), model: self.text("model") })
    }

    fn secret(mut self) -> Secret {
        Secret {
            path: self.text("path"),
            start: self.number("start").try_into().unwrap_or(usize::MAX),
            end: self.number("end").try_into().unwrap_or(usize::MAX),
            name: self.text("name"),
            form: self.text("form"),
        }
    }
}
