//! Implements the hook protocol and settings of Gemini CLI.

use serde_json::{Value, json};

use super::{
    dialect::{Capabilities, Dialect, SettingsFile, TRUST_FOLDER},
    event::AgentEvent,
    reply::{Hold, Reply, block_or_replace, nested},
};
use crate::provider::chat::content_text;

pub struct Gemini;

impl Dialect for Gemini {
    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn provider(&self) -> &'static str {
        "google"
    }

    fn event_name(&self, event: AgentEvent) -> Option<&'static str> {
        match event {
            AgentEvent::SessionStart => Some("SessionStart"),
            AgentEvent::Prompt => Some("BeforeAgent"),
            AgentEvent::BeforeTool => Some("BeforeTool"),
            AgentEvent::AfterTool => Some("AfterTool"),
            AgentEvent::AfterToolFailure => None,
            AgentEvent::Stop => Some("AfterAgent"),
            AgentEvent::SubagentStart => None,
            AgentEvent::SessionEnd => Some("SessionEnd"),
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            // Gemini CLI hangs on "ask" when no user is present.
            asks: false,
            modifies: true,
            replaces_results: true,
            advice_before_calls: false,
            advice_on_prompts: true,
            after_compaction: false,
            shows_notices: true,
        }
    }

    fn split_mcp_tool<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        name.strip_prefix("mcp_")?.split_once('_')
    }

    fn result_text(&self, payload: &Value) -> Option<String> {
        Some(content_text(&payload["tool_response"]["llmContent"]))
    }

    fn reports_failure(&self, payload: &Value) -> bool {
        !payload["tool_response"]["error"].is_null()
    }

    fn render(&self, event: AgentEvent, reply: &Reply, _original: Value) -> Value {
        let (mut answer, mut specific) = (json!({}), json!({}));
        match (event, &reply.hold, &reply.value) {
            (AgentEvent::BeforeTool, Hold::Block(why), _) => {
                answer = json!({ "decision": "deny", "reason": why })
            }
            (AgentEvent::BeforeTool, _, Some(arguments)) => specific["tool_input"] = arguments.clone(),
            _ => answer = block_or_replace(reply),
        }
        nested(answer, specific, self.event_name(event), reply)
    }

    fn settings_file(&self, _is_project: bool) -> SettingsFile {
        SettingsFile { folder: ".gemini", variable: None, name: "settings.json" }
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        let millis = event.agent_timeout() * 1000;
        json!({ "hooks": [{ "type": "command", "command": command, "timeout": millis }] })
    }

    fn last_step(&self, _is_project: bool) -> Option<&'static str> {
        Some(TRUST_FOLDER)
    }
}
