//! Implements the hook protocol and settings of Copilot CLI.

use serde_json::{Value, json};

use super::{
    dialect::{Capabilities, Dialect, SettingsFile, TRUST_FOLDER},
    event::AgentEvent,
    reply::{Hold, Reply, as_text, block, permission},
};

pub struct Copilot;

impl Dialect for Copilot {
    fn title(&self) -> &'static str {
        "Copilot CLI"
    }

    fn provider(&self) -> &'static str {
        "copilot"
    }

    fn event_name(&self, event: AgentEvent) -> Option<&'static str> {
        match event {
            AgentEvent::SessionStart => Some("sessionStart"),
            AgentEvent::Prompt => Some("userPromptSubmitted"),
            AgentEvent::BeforeTool => Some("preToolUse"),
            AgentEvent::AfterTool => Some("postToolUse"),
            AgentEvent::AfterToolFailure => Some("postToolUseFailure"),
            AgentEvent::Stop => Some("agentStop"),
            AgentEvent::SubagentStart => Some("subagentStart"),
            AgentEvent::SessionEnd => Some("sessionEnd"),
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            asks: true,
            modifies: true,
            replaces_results: true,
            advice_before_calls: true,
            advice_on_prompts: true,
            after_compaction: false,
            shows_notices: false,
        }
    }

    fn sent_through_claude(&self, payload: &Value) -> bool {
        payload.get("timestamp").is_some()
    }

    fn split_mcp_tool<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        name.rsplit_once('-')
    }

    fn render(&self, event: AgentEvent, reply: &Reply, _original: Value) -> Value {
        let result =
            |text: &str| json!({ "modifiedResult": { "resultType": "success", "textResultForLlm": text } });
        let mut answer = match (event, &reply.hold, &reply.value) {
            (AgentEvent::BeforeTool, hold, _) => permission(hold),
            (AgentEvent::AfterTool, Hold::Block(why), _) => result(why),
            (AgentEvent::AfterTool, _, Some(value)) => result(&as_text(value)),
            (_, Hold::Block(why), _) => block(why),
            _ => json!({}),
        };
        if let (AgentEvent::BeforeTool, Some(arguments)) = (event, &reply.value) {
            answer["modifiedArgs"] = arguments.clone();
        }
        if let Some(context) = reply.context() {
            answer["additionalContext"] = context.into();
        }
        answer
    }

    fn settings_file(&self, is_project: bool) -> SettingsFile {
        let folder = if is_project { ".github" } else { ".copilot" };
        SettingsFile { folder, variable: Some("COPILOT_HOME"), name: "hooks/hookcage.json" }
    }

    fn settings_version(&self) -> Option<u32> {
        Some(1)
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        json!({ "type": "command", "bash": command, "timeoutSec": event.agent_timeout() })
    }

    fn last_step(&self, is_project: bool) -> Option<&'static str> {
        is_project.then_some(TRUST_FOLDER)
    }
}
