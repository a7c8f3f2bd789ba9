//! Implements the hook protocol and settings of Codex.

use serde_json::{Value, json};

use super::{
    dialect::{Capabilities, Dialect, SettingsFile},
    event::AgentEvent,
    reply::{Hold, Reply, block_or_replace, nested, permission},
};

pub struct Codex;

impl Dialect for Codex {
    fn title(&self) -> &'static str {
        "Codex"
    }

    fn provider(&self) -> &'static str {
        "openai"
    }

    fn event_name(&self, event: AgentEvent) -> Option<&'static str> {
        match event {
            AgentEvent::SessionStart => Some("SessionStart"),
            AgentEvent::Prompt => Some("UserPromptSubmit"),
            AgentEvent::BeforeTool => Some("PreToolUse"),
            AgentEvent::AfterTool => Some("PostToolUse"),
            AgentEvent::AfterToolFailure => None,
            AgentEvent::Stop => Some("Stop"),
            AgentEvent::SubagentStart => Some("SubagentStart"),
            AgentEvent::SessionEnd => Some("SessionEnd"),
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            // If a hook answers "ask", Codex runs the call without asking.
            asks: false,
            modifies: true,
            replaces_results: true,
            advice_before_calls: true,
            advice_on_prompts: true,
            after_compaction: true,
            shows_notices: true,
        }
    }

    fn render(&self, event: AgentEvent, reply: &Reply, _original: Value) -> Value {
        if event != AgentEvent::BeforeTool {
            return nested(block_or_replace(reply), json!({}), self.event_name(event), reply);
        }
        let specific = match (&reply.hold, &reply.value) {
            // Codex ignores new arguments without "allow". In Codex, "allow" bypasses neither the sandbox nor
            // an approval prompt.
            (Hold::None, Some(arguments)) => {
                json!({ "permissionDecision": "allow", "updatedInput": arguments })
            }
            (hold, _) => permission(hold),
        };
        nested(json!({}), specific, self.event_name(event), reply)
    }

    fn settings_file(&self, _is_project: bool) -> SettingsFile {
        SettingsFile { folder: ".codex", variable: Some("CODEX_HOME"), name: "hooks.json" }
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        json!({ "hooks": [{ "type": "command", "command": command, "timeout": event.agent_timeout() }] })
    }

    fn last_step(&self, _is_project: bool) -> Option<&'static str> {
        Some(
            "Codex skips hooks that it has not been told to trust, and says nothing. Start it, trust the project, \
             and trust each hookcage entry in /hooks.",
        )
    }

    fn step_after_change(&self) -> Option<&'static str> {
        Some("Trust its new entries in Codex's /hooks.")
    }
}
