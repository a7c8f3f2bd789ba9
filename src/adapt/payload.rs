//! Converts an agent's payload into an `Event`. The agents' field names differ but never conflict, so one
//! parser serves all agents.

use std::{path::PathBuf, sync::Arc};

use serde_json::{Value, json};

use super::{circumstances, files::LocalDisk, tool_name::ToolName};
use crate::{
    dialects::{
        agent::Agent,
        event::AgentEvent,
        signal::{Remarks, Signal},
    },
    services::world::Identity,
    setup::wiring,
    types::{
        event::{Event, EventKind, NativePayload},
        json,
    },
};

const ARGUMENT_KEYS: [&str; 3] = ["tool_input", "toolArgs", "toolInput"];

pub struct Payload {
    /// The agent that sent the payload. It may be running another agent's settings.
    pub sender: Agent,
    pub agent_event: AgentEvent,
    json: Arc<Value>,
}

impl Payload {
    pub fn new(agent: Agent, agent_event: AgentEvent, json: Value) -> Result<Self, String> {
        let sender = agent.sender_of(&json);
        let payload = Self { sender, agent_event, json: Arc::new(json) };
        let has_arguments =
            matches!(payload.first_field(&ARGUMENT_KEYS), Value::Object(_) | Value::String(_));
        if agent_event.kind().is_tool_call()
            && (payload.tool_name().is_empty() || agent_event == AgentEvent::BeforeTool && !has_arguments)
        {
            return Err("it names no tool and arguments".to_owned());
        }
        Ok(payload)
    }

    /// Returns the first of these fields that is present and not null.
    fn first_field(&self, keys: &[&str]) -> &Value {
        keys.iter().map(|key| &self.json[key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    fn text(&self, keys: &[&str]) -> &str {
        json::text(self.first_field(keys))
    }

    pub fn session(&self) -> &str {
        let id = self.text(&["conversation_id", "session_id", "sessionId"]);
        &id[..id.floor_char_boundary(200)]
    }

    pub fn cwd(&self) -> PathBuf {
        let named = [&self.json["cwd"], &self.json["workspace_roots"][0]].map(json::text);
        let named = named.into_iter().find(|dir| dir.starts_with('/'));
        named.map(PathBuf::from).or_else(|| std::env::current_dir().ok()).unwrap_or_else(|| "/".into())
    }

    pub fn model(&self) -> Option<Identity> {
        Some(Identity {
            provider: self.sender.dialect().provider().to_owned(),
            model: self.json["model"].as_str()?.to_owned(),
        })
    }

    pub fn prompt(&self) -> &str {
        self.text(&["prompt"])
    }

    /// Checks whether this is a prompt that the agent wrote itself, and that continues the person's job.
    pub fn is_automatic_prompt(&self) -> bool {
        self.agent_event == AgentEvent::Prompt
            && (self.json["is_automatic"] == true || self.sender.dialect().is_automatic_prompt(self.prompt()))
    }

    /// Checks whether a question could reach the person. Only a plugin tells when it could not.
    pub fn can_ask(&self) -> bool {
        self.json["can_ask"] != false
    }

    /// Returns what the payload says about the situation in which the job's next stop will come.
    pub fn signals(&self) -> Vec<Signal> {
        let (mut remarks, mut signals) = (Remarks::default(), Vec::new());
        let subagent = circumstances::subagent_id(&self.json);
        match self.agent_event {
            AgentEvent::Prompt => {
                remarks.prompt = self.prompt();
                let mode = circumstances::permission_mode(&self.json);
                signals.extend(mode.map(|mode| Signal::Planning(mode == "plan")));
            }
            AgentEvent::AfterTool if subagent.is_none() && !self.failed() => {
                (remarks.tool, remarks.result) = (self.tool_name(), self.result_text().unwrap_or_default());
            }
            AgentEvent::Notification if self.text(&["notification_type"]) != "permission_prompt" => {
                remarks.notification = self.text(&["message"]);
            }
            AgentEvent::SubagentStop => signals.extend(subagent.map(|id| Signal::Ended(id.to_owned()))),
            _ => {}
        }
        signals.extend(self.sender.dialect().signal(remarks));
        signals
    }

    /// Checks whether hooks should skip this event. A subagent's prompt and stop are not part of the person's
    /// job, and neither is a stop that an abort or an error caused.
    pub fn is_outside_job(&self) -> bool {
        let in_subagent = circumstances::subagent_id(&self.json).is_some();
        let was_cut_off = matches!(self.text(&["status"]), "aborted" | "error");
        match self.agent_event {
            AgentEvent::Prompt => in_subagent,
            AgentEvent::Stop => in_subagent || was_cut_off,
            // Claude Code compacts the context with a subagent that has no type. An objection would spoil the summary.
            AgentEvent::SubagentStop => was_cut_off || self.json["agent_type"] == "",
            _ => false,
        }
    }

    /// Returns the agent's id of the tool call, if it gives one.
    pub fn call_id(&self) -> Option<&str> {
        circumstances::call_id(&self.json)
    }

    /// Returns the tool's name as the agent spells it.
    pub fn tool_name(&self) -> &str {
        self.text(&["tool_name", "toolName"])
    }

    fn arguments(&self) -> Value {
        match self.first_field(&ARGUMENT_KEYS) {
            Value::Null => json!({}),
            // Some agents send the arguments as a string of JSON. A patch is a plain string, and stays one.
            Value::String(text) => {
                json::parse(text).ok().filter(Value::is_object).unwrap_or_else(|| text.as_str().into())
            }
            arguments => arguments.clone(),
        }
    }

    fn result_text(&self) -> Option<&str> {
        let texts =
            [&self.json["toolResult"]["textResultForLlm"], &self.json["tool_result"]["text_result_for_llm"]];
        texts.into_iter().find_map(Value::as_str)
    }

    /// Returns the result that the model would read. Only Claude Code takes a result back in its own shape.
    fn result(&self) -> Value {
        if let Some(text) = self.result_text() {
            return text.into();
        }
        if let Some(text) = self.sender.dialect().result_text(&self.json) {
            return text.into();
        }
        match self.first_field(&["tool_response", "tool_output", "error", "error_message"]) {
            Value::Null => "".into(),
            result if self.tool_name().starts_with("mcp__") => result.clone(),
            result => without_large_history(result),
        }
    }

    /// Returns the result as the agent sent it, for an answer that must have the same shape.
    pub fn result_shape(&self) -> Value {
        result_shape(&self.json)
    }

    fn failed(&self) -> bool {
        let (response, kind) = (&self.json["tool_response"], &self.json["toolResult"]["resultType"]);
        self.agent_event == AgentEvent::AfterToolFailure
            || self.sender.dialect().reports_failure(&self.json)
            || response["isError"] == true
            || kind.as_str().is_some_and(|kind| kind != "success")
    }

    fn tool_event(&self, kind: EventKind) -> Event {
        let name = ToolName::read(self.sender, self.tool_name(), &self.json);
        let event = match kind {
            EventKind::PostToolCall => {
                Event::post_tool_call(&name.likeliest, self.arguments(), self.result(), self.failed())
            }
            _ => Event::new(kind, json!({ "tool": name.likeliest })).with("arguments", self.arguments()),
        };
        Event { other_tool_names: name.others, disk: Some(&LocalDisk), ..event }
    }

    fn transcript(&self) -> Option<PathBuf> {
        let named = PathBuf::from(self.text(&["transcript_path", "transcriptPath"]));
        if named.is_absolute() {
            return Some(named);
        }
        self.sender.dialect().transcript_of(&self.json, &|| wiring::user_folder(self.sender))
    }

    pub fn event(&self) -> Event {
        let mut event = self.bare_event();
        event.fields.extend(circumstances::fields(&self.json, event.kind));
        let native = NativePayload { json: self.json.clone(), is_claude: self.sender.is_claude() };
        let transcript = self.transcript();
        let has_planned = |path: &PathBuf| self.sender.dialect().has_planned(&self.json, path);
        if event.kind == EventKind::Stop && transcript.as_ref().is_some_and(has_planned) {
            event = event.with("permission_mode", "plan".into());
        }
        if self.is_automatic_prompt() {
            event = event.with("source", "agent".into());
        }
        Event { native: Some(native), transcript, ..event }
    }

    fn bare_event(&self) -> Event {
        match self.agent_event.kind() {
            kind if kind.is_tool_call() => self.tool_event(kind),
            // Agents discard text that a hook returns on their compaction events. The session start that
            // follows a compaction can reach the model, so it serves as `post_compact`.
            EventKind::SessionStart if self.json["source"] == "compact" => {
                Event::new(EventKind::PostCompact, Value::Null)
            }
            kind @ EventKind::JobStart => Event::new(kind, json!({ "input": self.prompt() })),
            kind if kind.is_stop() => {
                let output = self.text(&["last_assistant_message", "prompt_response", "response", "summary"]);
                Event::new(kind, json!({ "output": output }))
            }
            kind @ EventKind::PreCompact => {
                let trigger = if self.json["trigger"] == "manual" { "manual" } else { "auto" };
                let instructions = self.text(&["custom_instructions", "customInstructions"]);
                Event::new(kind, json!({ "trigger": trigger, "instructions": instructions }))
            }
            kind @ EventKind::Notification => {
                let about = match self.text(&["notification_type"]) {
                    "ToolPermission" => "permission_prompt",
                    other => other,
                };
                let (title, message) = (self.text(&["title"]), self.text(&["message"]));
                Event::new(kind, json!({ "kind": about, "title": title, "message": message }))
            }
            kind => Event::new(kind, Value::Null),
        }
    }
}

/// Beside a change to a file, Claude Code reports the whole old file and a diff, which the model never reads. If
/// they make the result too large for the hooks, they are left out, as Claude Code does for still larger files.
fn without_large_history(result: &Value) -> Value {
    let mut result = result.clone();
    if result["structuredPatch"].is_array() && json::size(&result) > json::SIZE_LIMIT {
        (result["originalFile"], result["structuredPatch"]) = (Value::Null, json!([]));
    }
    result
}

/// Returns the shape that a replacement for the result in a payload, or in its skeleton, must have.
pub fn result_shape(payload: &Value) -> Value {
    let (result, is_mcp) =
        (&payload["tool_response"], json::text(&payload["tool_name"]).starts_with("mcp__"));
    // An MCP tool's result has no fixed fields, so even its keys are data.
    if is_mcp && result.is_object() { json!({ "content": [] }) } else { result.clone() }
}
