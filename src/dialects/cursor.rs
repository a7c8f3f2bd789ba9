//! Implements the hook protocol and settings of Cursor.

use serde_json::{Value, json};

use super::{
    dialect::{Capabilities, Dialect, SettingsFile, TRUST_FOLDER, echo},
    event::AgentEvent,
    managed::{self, ManagedSettings},
    reply::{Hold, Reply},
    signal::{Remarks, Signal},
};
use crate::types::permit::PermitSupport;

pub struct Cursor;

impl Dialect for Cursor {
    fn title(&self) -> &'static str {
        "Cursor"
    }

    fn provider(&self) -> &'static str {
        "cursor"
    }

    fn event_name(&self, event: AgentEvent) -> Option<&'static str> {
        match event {
            AgentEvent::SessionStart => Some("sessionStart"),
            AgentEvent::Prompt => Some("beforeSubmitPrompt"),
            AgentEvent::BeforeTool => Some("preToolUse"),
            AgentEvent::AfterTool => Some("postToolUse"),
            AgentEvent::AfterToolFailure => Some("postToolUseFailure"),
            AgentEvent::Stop => Some("stop"),
            AgentEvent::SubagentStart => Some("subagentStart"),
            AgentEvent::SessionEnd => Some("sessionEnd"),
            AgentEvent::SubagentStop => Some("subagentStop"),
            AgentEvent::BeforeCompaction => Some("preCompact"),
            AgentEvent::Notification => None,
            AgentEvent::PermissionRequest => None,
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            asks: false,
            asks_on_permission_request: false,
            // Cursor does not document that "allow" skips its prompt.
            permits: PermitSupport::Never,
            // Cursor takes new arguments only together with "allow", which may skip its prompt.
            modifies: false,
            modifies_prompts: false,
            replaces_results: false,
            advice_before_calls: false,
            advice_on_prompts: false,
            after_compaction: false,
            shows_notices: false,
        }
    }

    fn sent_through_claude(&self, payload: &Value) -> bool {
        let marks = ["conversation_id", "generation_id", "workspace_roots"];
        payload.get("cursor_version").is_some()
            || marks.iter().filter(|key| payload.get(key).is_some()).count() > 1
    }

    /// Only a prompt names its mode, so a change to a file is taken for the end of plan mode.
    fn signal(&self, remarks: Remarks<'_>) -> Option<Signal> {
        matches!(remarks.tool, "Write" | "StrReplace" | "Delete").then_some(Signal::Planning(false))
    }

    /// Uses `mcp` as the server's name, because Cursor's tool names do not include the server.
    fn split_mcp_tool<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        Some(("mcp", name.strip_prefix("MCP:")?))
    }

    fn render(&self, event: AgentEvent, reply: &Reply, _original: Value) -> Value {
        match (event, &reply.hold, reply.context()) {
            (AgentEvent::BeforeTool, Hold::Block(why), _) => {
                json!({ "permission": "deny", "user_message": why, "agent_message": why })
            }
            (AgentEvent::Prompt, Hold::Block(why), _) => json!({ "continue": false, "user_message": why }),
            (AgentEvent::Stop | AgentEvent::SubagentStop, Hold::Block(why), _) => {
                json!({ "followup_message": why })
            }
            (_, _, Some(context)) => json!({ "additional_context": context }),
            _ => json!({}),
        }
    }

    fn settings_file(&self, _is_project: bool) -> SettingsFile {
        SettingsFile { folder: ".cursor", variable: None, name: "hooks.json" }
    }

    fn settings_version(&self) -> Option<u32> {
        Some(1)
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        let mut entry = json!({ "command": command, "timeout": event.agent_timeout() });
        if event.kind().is_stop() {
            // hookcage enforces the stop budget itself, and it may exceed Cursor's default limit of five.
            entry["loop_limit"] = 100.into();
        }
        entry
    }

    fn shell_notice(&self, event: AgentEvent, message: &str) -> Option<String> {
        // Cursor shows a hook's message only with a denial. Standard error goes to its Hooks panel.
        let answer = match event {
            AgentEvent::SessionStart => json!({ "additional_context": format!("Tell the user: {message}") }),
            _ => json!({}),
        };
        event.starts_work().then(|| format!("echo {} >&2; {}", shell_words::quote(message), echo(&answer)))
    }

    fn managed_settings(&self) -> Option<ManagedSettings> {
        Some(ManagedSettings::at(managed::folder("cursor", "Cursor").join("hooks.json")))
    }

    fn last_step(&self, is_project: bool) -> Option<&'static str> {
        is_project.then_some(TRUST_FOLDER)
    }
}
