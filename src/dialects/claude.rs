//! Implements the hook protocol and settings of Claude Code.

use serde_json::{Value, json};

use super::{
    dialect::{Capabilities, Dialect, SettingsFile},
    event::AgentEvent,
    reply::{Hold, Reply, block, nested, permission},
};

pub struct Claude;

/// The tags around the prompts in which Claude Code reports background work and other agents' messages.
/// Scheduled prompts and messages from a chat channel are the person's own, so they are not listed.
const AUTOMATIC_PROMPT_TAGS: [&str; 4] =
    ["task-notification", "teammate-message", "agent-message", "cross-session-message"];

impl Dialect for Claude {
    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn provider(&self) -> &'static str {
        "anthropic"
    }

    fn event_name(&self, event: AgentEvent) -> Option<&'static str> {
        match event {
            AgentEvent::SessionStart => Some("SessionStart"),
            AgentEvent::Prompt => Some("UserPromptSubmit"),
            AgentEvent::BeforeTool => Some("PreToolUse"),
            AgentEvent::AfterTool => Some("PostToolUse"),
            AgentEvent::AfterToolFailure => Some("PostToolUseFailure"),
            AgentEvent::Stop => Some("Stop"),
            AgentEvent::SubagentStart => Some("SubagentStart"),
            AgentEvent::SessionEnd => Some("SessionEnd"),
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            asks: true,
            modifies: true,
            replaces_results: true,
            advice_before_calls: true,
            advice_on_prompts: true,
            after_compaction: true,
            shows_notices: true,
        }
    }

    fn is_automatic_prompt(&self, prompt: &str) -> bool {
        let prompt = prompt.trim();
        AUTOMATIC_PROMPT_TAGS.iter().any(|tag| {
            let rest = prompt.strip_prefix('<').and_then(|rest| rest.strip_prefix(tag));
            rest.is_some_and(|rest| rest.starts_with(['>', ' ']) && rest.contains(&format!("</{tag}>")))
        })
    }

    fn render(&self, event: AgentEvent, reply: &Reply, mut original: Value) -> Value {
        let (mut answer, mut specific) = (json!({}), json!({}));
        match (event, &reply.hold, &reply.value) {
            (AgentEvent::BeforeTool, hold, arguments) => {
                specific = permission(hold);
                if let Some(arguments) = arguments {
                    specific["updatedInput"] = arguments.clone();
                }
            }
            (AgentEvent::AfterTool, Hold::Block(why), _) => {
                erase_text(&mut original, "text", why);
                (answer, specific["updatedToolOutput"]) = (block(why), original);
            }
            (AgentEvent::AfterTool, _, Some(result)) => specific["updatedToolOutput"] = result.clone(),
            (_, Hold::Block(why), _) => answer = block(why),
            _ => {}
        }
        nested(answer, specific, self.event_name(event), reply)
    }

    fn settings_file(&self, _is_project: bool) -> SettingsFile {
        SettingsFile { folder: ".claude", variable: Some("CLAUDE_CONFIG_DIR"), name: "settings.json" }
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        json!({ "hooks": [{ "type": "command", "command": command, "timeout": event.agent_timeout() }] })
    }

    fn last_step(&self, _is_project: bool) -> Option<&'static str> {
        None
    }
}

/// Erases the text of a withheld tool result, and puts the reason `why` in its main text fields. The JSON
/// structure is kept, because Claude Code ignores a replacement that has a different shape.
fn erase_text(value: &mut Value, key: &str, why: &str) {
    match value {
        Value::String(_) if ["type", "filePath", "mode", "status"].contains(&key) => {}
        Value::String(text) if ["text", "stdout", "content", "result"].contains(&key) => why.clone_into(text),
        Value::String(text) => text.clear(),
        Value::Array(items) => {
            for item in items {
                erase_text(item, "", why);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                erase_text(field, key, why);
            }
        }
        _ => {}
    }
}
