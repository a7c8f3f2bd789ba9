//! What happened, as a hook is told it.

use serde_json::{Map, Value, json};

use super::{json::fields, keyword::keywords};

keywords! {
    /// The moments of an agent's life at which hooks run.
    #[non_exhaustive]
    pub enum EventKind {
        /// The model wants to end its turn.
        Stop = "stop",
        /// The context was compacted.
        PostCompact = "post_compact",
        /// A tool is about to be called.
        PreToolCall = "pre_tool_call",
        /// A tool has answered.
        PostToolCall = "post_tool_call",
        /// A prompt has arrived.
        JobStart = "job_start",
        /// The answer to a prompt is about to be given.
        JobEnd = "job_end",
        /// A session has begun.
        SessionStart = "session_start",
        /// A session is ending.
        SessionEnd = "session_end",
        /// A subagent has begun.
        SubagentStart = "subagent_start",
    }
}

impl EventKind {
    /// The MCP tool that takes this event.
    pub(crate) fn tool(self) -> &'static str {
        match self {
            Self::Stop => "_Stop",
            Self::PostCompact => "_PostCompact",
            Self::PreToolCall => "_PreToolUse",
            Self::PostToolCall => "_PostToolUse",
            Self::JobStart => "_UserPromptSubmit",
            Self::JobEnd => "_JobEnd",
            Self::SessionStart => "_SessionStart",
            Self::SessionEnd => "_SessionEnd",
            Self::SubagentStart => "_SubagentStart",
        }
    }

    /// The field that `modify` replaces. Only the events that hooks enforce have one.
    pub(crate) fn value_key(self) -> Option<&'static str> {
        match self {
            Self::PreToolCall => Some("arguments"),
            Self::PostToolCall => Some("result"),
            Self::JobStart => Some("input"),
            Self::JobEnd => Some("output"),
            _ => None,
        }
    }

    pub(crate) fn is_enforced(self) -> bool {
        self.value_key().is_some()
    }

    /// Whether the answer is plain text, and not a decision.
    pub(crate) fn is_lifecycle(self) -> bool {
        matches!(self, Self::Stop | Self::PostCompact)
    }

    pub(crate) fn is_tool_call(self) -> bool {
        matches!(self, Self::PreToolCall | Self::PostToolCall)
    }

    /// Whether the event's value is scanned for known secrets.
    pub(crate) fn is_scanned(self) -> bool {
        matches!(self, Self::PostToolCall | Self::JobEnd)
    }

    /// The event's own fields, empty.
    fn blank(self) -> Value {
        match self {
            Self::Stop | Self::JobEnd => json!({ "output": "" }),
            Self::PreToolCall => json!({ "tool": "", "arguments": {} }),
            Self::PostToolCall => json!({ "tool": "", "arguments": {}, "result": "", "failed": false }),
            Self::JobStart => json!({ "input": "" }),
            _ => json!({}),
        }
    }
}

/// Fields that differ from hook to hook, and so never travel with the shared ones.
const PERSONAL: [&str; 5] = ["config", "timeout_ms", "request", "agent_model", "secrets"];

/// One event. The pipeline adds the fields that say where it happened.
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) kind: EventKind,
    pub(crate) fields: Map<String, Value>,
    /// Values that a person gave for the fields that differ from hook to hook.
    pub(crate) given: Map<String, Value>,
    /// When the front end's own caller stops waiting, if it does.
    pub(crate) deadline: Option<std::time::Instant>,
}

impl Event {
    /// An event with the fields of a JSON object, unchecked. Those that are missing are filled in.
    pub fn new(kind: EventKind, object: Value) -> Self {
        let mut all = fields(json!({ "event": kind }));
        all.extend(fields(kind.blank()));
        let mut given = Map::new();
        for (key, value) in fields(object) {
            match PERSONAL.contains(&key.as_str()) {
                true => given.insert(key, value),
                false => all.insert(key, value),
            };
        }
        Self { kind, fields: all, given, deadline: None }
    }

    /// A call that is about to be made. `tool` is `<source>.<tool>`.
    pub fn pre_tool_call(tool: &str, arguments: Value) -> Self {
        Self::new(EventKind::PreToolCall, json!({ "tool": tool })).with("arguments", arguments)
    }

    /// A call that has answered.
    pub fn post_tool_call(tool: &str, arguments: Value, result: Value, failed: bool) -> Self {
        Self::new(EventKind::PostToolCall, json!({ "tool": tool, "failed": failed }))
            .with("arguments", arguments)
            .with("result", result)
    }

    pub(crate) fn with(mut self, key: &str, value: Value) -> Self {
        self.fields.insert(key.to_owned(), value);
        self
    }

    pub(crate) fn get(&self, key: &str) -> &Value {
        self.fields.get(key).unwrap_or(&Value::Null)
    }

    pub(crate) fn text(&self, key: &str) -> &str {
        self.get(key).as_str().unwrap_or_default()
    }

    /// What `modify` would replace.
    pub(crate) fn value(&self) -> &Value {
        self.kind.value_key().map_or(&Value::Null, |key| self.get(key))
    }

    pub(crate) fn fill(&mut self, key: &str, value: impl FnOnce() -> Value) {
        if !self.fields.contains_key(key) {
            self.fields.insert(key.to_owned(), value());
        }
    }
}
