//! Defines the kinds of event, and the event data that hooks receive.

use std::{path::PathBuf, sync::Arc};

use serde_json::{Map, Value, json};

use super::{disk::Disk, json::fields, keyword::keywords, pattern::NamePattern};

keywords! {
    /// The points in an agent's lifecycle at which hooks run.
    #[non_exhaustive]
    pub enum EventKind {
        /// The model wants to end its turn.
        Stop = "stop",
        /// The context was compacted.
        PostCompact = "post_compact",
        /// A tool is about to be called.
        PreToolCall = "pre_tool_call",
        /// A tool call has returned.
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
        /// A subagent wants to end its turn.
        SubagentStop = "subagent_stop",
        /// The context is about to be compacted.
        PreCompact = "pre_compact",
        /// The agent wants the person's attention.
        Notification = "notification",
        /// The agent is about to ask the person whether a tool call may run.
        PermissionRequest = "permission_request",
    }
}

/// The function of `wit/hook.wit` that a Wasm hook exports for an event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Export {
    Stop,
    PostCompact,
    Decide,
}

/// The fixed properties of one kind of event.
#[derive(Clone, Copy)]
struct Spec {
    export: Export,
    mcp_tool: &'static str,
    /// The field that hooks judge. Only the events that hooks enforce have one.
    value_key: Option<&'static str>,
    /// Whether `modify` may replace that field.
    is_modifiable: bool,
    /// Whether that field is scanned for known secrets.
    is_scanned: bool,
    is_tool_call: bool,
    /// Whether a hook gets the event only if its manifest or entry names it. Set this for every new
    /// event, so that it does not reach hooks that were written before it existed.
    must_be_named: bool,
    /// Returns the event's own fields, with empty values.
    blank: fn() -> Value,
}

impl EventKind {
    fn spec(self) -> Spec {
        let decide = |mcp_tool| Spec {
            export: Export::Decide,
            mcp_tool,
            value_key: None,
            is_modifiable: true,
            is_scanned: false,
            is_tool_call: false,
            must_be_named: false,
            blank: || json!({}),
        };
        match self {
            Self::Stop => Spec { export: Export::Stop, blank: || json!({ "output": "" }), ..decide("_Stop") },
            Self::PostCompact => Spec { export: Export::PostCompact, ..decide("_PostCompact") },
            Self::PreToolCall => Spec {
                value_key: Some("arguments"),
                is_tool_call: true,
                blank: || json!({ "tool": "", "arguments": {} }),
                ..decide("_PreToolUse")
            },
            Self::PostToolCall => Spec {
                value_key: Some("result"),
                is_scanned: true,
                is_tool_call: true,
                blank: || json!({ "tool": "", "arguments": {}, "result": "", "failed": false }),
                ..decide("_PostToolUse")
            },
            Self::JobStart => Spec {
                value_key: Some("input"),
                is_scanned: true,
                blank: || json!({ "input": "" }),
                ..decide("_UserPromptSubmit")
            },
            Self::JobEnd => Spec {
                value_key: Some("output"),
                is_scanned: true,
                blank: || json!({ "output": "" }),
                ..decide("_JobEnd")
            },
            Self::SessionStart => decide("_SessionStart"),
            Self::SessionEnd => decide("_SessionEnd"),
            Self::SubagentStart => decide("_SubagentStart"),
            Self::SubagentStop => Spec {
                export: Export::Stop,
                must_be_named: true,
                blank: || json!({ "output": "" }),
                ..decide("_SubagentStop")
            },
            Self::PreCompact => Spec {
                must_be_named: true,
                blank: || json!({ "trigger": "auto", "instructions": "" }),
                ..decide("_PreCompact")
            },
            Self::Notification => Spec {
                must_be_named: true,
                blank: || json!({ "kind": "", "title": "", "message": "" }),
                ..decide("_Notification")
            },
            Self::PermissionRequest => Spec {
                value_key: Some("arguments"),
                // Agents take new arguments here only together with an approval.
                is_modifiable: false,
                is_tool_call: true,
                must_be_named: true,
                blank: || json!({ "tool": "", "arguments": {} }),
                ..decide("_PermissionRequest")
            },
        }
    }

    /// Returns the events that a hook can receive without naming them in its manifest or entry.
    pub(crate) fn implied() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|kind| !kind.must_be_named())
    }

    pub(crate) fn must_be_named(self) -> bool {
        self.spec().must_be_named
    }

    pub(crate) fn export(self) -> Export {
        self.spec().export
    }

    /// Returns the name of the MCP tool that handles this event.
    pub(crate) fn tool(self) -> &'static str {
        self.spec().mcp_tool
    }

    /// Returns the field that hooks judge and `modify` replaces, or `None` if hooks do not enforce this event.
    pub(crate) fn value_key(self) -> Option<&'static str> {
        self.spec().value_key
    }

    pub(crate) fn is_enforced(self) -> bool {
        self.value_key().is_some()
    }

    /// Returns whether a hook may replace the event's value.
    pub(crate) fn is_modifiable(self) -> bool {
        self.is_enforced() && self.spec().is_modifiable
    }

    /// Returns whether a hook's text is an objection, which sends the model back to work.
    pub(crate) fn is_stop(self) -> bool {
        self.export() == Export::Stop
    }

    /// Returns whether a hook answers this event with plain text instead of a decision.
    pub(crate) fn is_lifecycle(self) -> bool {
        self.export() != Export::Decide
    }

    pub(crate) fn is_tool_call(self) -> bool {
        self.spec().is_tool_call
    }

    /// Returns whether the event is about a tool call that has not run yet.
    pub(crate) fn is_pending_call(self) -> bool {
        matches!(self, Self::PreToolCall | Self::PermissionRequest)
    }

    /// Returns whether the event's value is scanned for known secrets.
    pub(crate) fn is_scanned(self) -> bool {
        self.spec().is_scanned
    }
}

/// The fields whose values differ from hook to hook. They are kept apart from the fields that all hooks
/// share.
const PER_HOOK_FIELDS: [&str; 5] = ["config", "timeout_ms", "request", "agent_model", "secrets"];

/// The payload from which an event was made, as the agent sent it. Wasm and MCP hooks never get it.
#[derive(Clone, Debug)]
pub struct NativePayload {
    pub json: Arc<Value>,
    /// Whether the payload is in Claude Code's protocol, with Claude Code's own tools.
    pub is_claude: bool,
}

/// An event to dispatch to hooks. The pipeline adds the common fields, such as the session and the working
/// directory.
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) kind: EventKind,
    pub(crate) fields: Map<String, Value>,
    /// The values that the caller supplied for any of `PER_HOOK_FIELDS`, for example in a test case.
    pub(crate) given: Map<String, Value>,
    /// The further names that the tool may have, if the agent's spelling does not show where the server's name
    /// ends.
    pub(crate) other_tool_names: Vec<String>,
    /// The files that the tool works on, if the front end can look at them.
    pub(crate) disk: Option<&'static dyn Disk>,
    /// The time at which the front end's caller stops waiting, if it has a timeout.
    pub(crate) deadline: Option<std::time::Instant>,
    /// The agent's own payload. It keeps the original value after a hook has changed the event's.
    pub(crate) native: Option<NativePayload>,
    /// The absolute path of the session's transcript, if the agent keeps one. The file may not exist yet.
    pub(crate) transcript: Option<PathBuf>,
    /// How many of a stop's `rejections` were for earlier prompts.
    pub(crate) earlier_rejections: u32,
}

impl Event {
    /// Creates an event from the fields of a JSON object, without validating them. Missing fields get empty
    /// values.
    pub fn new(kind: EventKind, object: Value) -> Self {
        let mut all = fields(json!({ "event": kind }));
        all.extend(fields((kind.spec().blank)()));
        let mut given = Map::new();
        for (key, value) in fields(object) {
            if PER_HOOK_FIELDS.contains(&key.as_str()) {
                given.insert(key, value);
            } else {
                all.insert(key, value);
            }
        }
        Self {
            kind,
            fields: all,
            given,
            other_tool_names: Vec::new(),
            disk: None,
            deadline: None,
            native: None,
            transcript: None,
            earlier_rejections: 0,
        }
    }

    /// Creates the event for a tool call that is about to run. `tool` has the form `<source>.<tool>`.
    pub fn pre_tool_call(tool: &str, arguments: Value) -> Self {
        Self::new(EventKind::PreToolCall, json!({ "tool": tool })).with("arguments", arguments)
    }

    /// Creates the event for a tool call that has returned.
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

    /// Returns the value that `modify` would replace, or null if hooks do not enforce this event.
    pub(crate) fn value(&self) -> &Value {
        self.kind.value_key().map_or(&Value::Null, |key| self.get(key))
    }

    /// Returns the id of the subagent that the event comes from, or its type if the agent gives no id.
    pub(crate) fn subagent(&self) -> Option<&str> {
        let subagent = self.fields.get("subagent")?;
        let id = subagent["id"].as_str().filter(|id| !id.is_empty());
        Some(id.or(subagent["type"].as_str()).unwrap_or_default())
    }

    /// Checks whether any name of the event's tool matches. The model knows `server.tool` as `server__tool`,
    /// so a pattern may use either spelling.
    pub(crate) fn is_call_to(&self, pattern: &NamePattern) -> bool {
        let mut names = self.other_tool_names.iter().map(String::as_str).chain([self.text("tool")]);
        names.any(|name| pattern.matches(name) || pattern.matches(&name.replacen('.', "__", 1)))
    }

    /// Sets a field unless the event already has it.
    pub(crate) fn fill(&mut self, key: &str, value: impl FnOnce() -> Value) {
        if !self.fields.contains_key(key) {
            self.fields.insert(key.to_owned(), value());
        }
    }
}
