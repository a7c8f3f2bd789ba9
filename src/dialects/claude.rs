//! Implements the hook protocol and settings of Claude Code.

use std::fs;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    claude_result,
    dialect::{Capabilities, Dialect, FolderVariable, SettingsFile, echo},
    event::AgentEvent,
    managed::{self, ManagedSettings},
    obstacle::{Layer, Obstacle, Wiring, deciding, setting},
    reply::{Hold, Reply, as_text, block, nested, permission, request_decision},
};
use crate::{
    config::variables,
    types::{event::EventKind, json, permit::PermitSupport},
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
            AgentEvent::SubagentStop => Some("SubagentStop"),
            AgentEvent::BeforeCompaction => Some("PreCompact"),
            AgentEvent::Notification => Some("Notification"),
            AgentEvent::PermissionRequest => Some("PermissionRequest"),
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            asks: true,
            asks_on_permission_request: true,
            permits: PermitSupport::Always,
            modifies: true,
            modifies_prompts: false,
            replaces_results: true,
            advice_before_calls: true,
            advice_on_prompts: true,
            after_compaction: true,
            shows_notices: true,
        }
    }

    fn blind_spots(&self) -> &'static [(EventKind, &'static str)] {
        &[(
            EventKind::PostToolCall,
            "the lines that a `Monitor` command prints reach the model without this event",
        )]
    }

    fn drops_notices_on(&self, event: AgentEvent) -> bool {
        matches!(event, AgentEvent::Notification | AgentEvent::BeforeCompaction)
    }

    fn is_automatic_prompt(&self, prompt: &str) -> bool {
        let prompt = prompt.trim();
        AUTOMATIC_PROMPT_TAGS.iter().any(|tag| {
            let rest = prompt.strip_prefix('<').and_then(|rest| rest.strip_prefix(tag));
            rest.is_some_and(|rest| rest.starts_with(['>', ' ']) && rest.contains(&format!("</{tag}>")))
        })
    }

    fn render(&self, event: AgentEvent, reply: &Reply, original: Value) -> Value {
        let (mut answer, mut specific) = (json!({}), json!({}));
        match (event, &reply.hold, &reply.value) {
            (AgentEvent::BeforeTool, _, arguments) => {
                specific = permission(reply);
                if let Some(arguments) = arguments {
                    specific["updatedInput"] = arguments.clone();
                }
            }
            (AgentEvent::AfterTool, Hold::Block(why), _) => {
                (answer, specific["updatedToolOutput"]) =
                    (block(why), claude_result::withheld(&original, why));
            }
            (AgentEvent::AfterTool, _, Some(result)) => {
                specific["updatedToolOutput"] = claude_result::modified(&original, result)
            }
            (AgentEvent::PermissionRequest, ..) if let Some(decision) = request_decision(reply) => {
                specific["decision"] = decision
            }
            (_, Hold::Block(why), _) => answer = block(why),
            _ => {}
        }
        nested(answer, specific, self.event_name(event), reply)
    }

    fn settings_file(&self, _is_project: bool) -> SettingsFile {
        SettingsFile {
            folder: ".claude",
            variable: Some(FolderVariable::Folder("CLAUDE_CONFIG_DIR")),
            name: "settings.json",
        }
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        json!({ "hooks": [{ "type": "command", "command": command, "timeout": event.agent_timeout() }] })
    }

    fn shell_notice(&self, event: AgentEvent, message: &str) -> Option<String> {
        match event {
            // Copilot CLI runs a project's Claude settings too, and shows only a progress message.
            AgentEvent::SessionStart => {
                Some(echo(&json!({ "systemMessage": message, "type": "progress", "message": message })))
            }
            // `claude -p` prints no system message, but it prints the error of this event's hook.
            AgentEvent::SessionEnd => Some(format!("echo {} >&2; exit 1", shell_words::quote(message))),
            _ => event.starts_work().then(|| echo(&json!({ "systemMessage": message }))),
        }
    }

    fn obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        let mut found = Vec::from_iter(wiring.started_below_root());
        found.extend(unreadable(wiring));
        let mut layers = Vec::from(
            [
                wiring.user_folder.join("settings.json"),
                wiring.cwd.join(".claude/settings.json"),
                wiring.cwd.join(".claude/settings.local.json"),
                wiring.main_checkout.join(".claude/settings.local.json"),
            ]
            .map(Layer::json),
        );
        let managed = managed_layers(wiring);
        found.extend(managed_only(&managed));
        layers.extend(managed);
        found.extend(
            setting(&layers, "/disableAllHooks", true)
                .map(|layer| Obstacle::switch(layer, "disableAllHooks")),
        );
        let is_on = |value: &str| ["1", "true", "yes", "on"].contains(&&*value.trim().to_lowercase());
        for name in ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"] {
            if variables::plain(name).is_some_and(|value| is_on(&value)) {
                found.push(Obstacle::new(format!("{name} is set, which turns hooks off."), "unset it"));
            } else if let Some((layer, value)) = deciding(&layers, &format!("/env/{name}"))
                && is_on(&as_text(value))
            {
                found.push(Obstacle::switch(layer, &format!("env.{name}")));
            }
        }
        found
    }

    fn managed_settings(&self) -> Option<ManagedSettings> {
        Some(ManagedSettings::at(managed::folder("claude-code", "ClaudeCode").join("managed-settings.json")))
    }

    fn managed_obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        let layers = managed_layers(wiring);
        let switch = setting(&layers, "/disableAllHooks", true)
            .map(|layer| Obstacle::switch(layer, "disableAllHooks"));
        unreadable(wiring).into_iter().chain(switch).collect()
    }

    fn last_step(&self, _is_project: bool) -> Option<&'static str> {
        None
    }
}

fn unreadable(wiring: &Wiring<'_>) -> Option<Obstacle> {
    let parsed = serde_json::from_str::<IgnoredAny>(wiring.text.trim_start_matches('\u{feff}'));
    parsed.err().map(|error| wiring.unreadable(error))
}

/// Returns the managed settings: the machine's, its drop-in files in order of name, and the copy of the
/// organisation's.
fn managed_layers(wiring: &Wiring<'_>) -> Vec<Layer> {
    let folder = wiring.managed_folder("claude-code", "ClaudeCode");
    let listed = fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(listed.map(|entry| entry.path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    paths.insert(0, folder.join("managed-settings.json"));
    paths.push(wiring.user_folder.join("remote-settings.json"));
    paths.into_iter().map(Layer::json).collect()
}

/// Returns the managed settings that allow no hooks of a user or a project. Copilot CLI has the same ones.
pub(super) fn managed_only(managed: &[Layer]) -> Vec<Obstacle> {
    let locks_hooks = |value: &Value| *value == true || json::items(value).contains(&json!("hooks"));
    let find = |key: &str| {
        let (layer, _) = deciding(managed, &format!("/{key}")).filter(|(_, value)| locks_hooks(value))?;
        Some(Obstacle {
            fix: "ask your administrator to allow hookcage".to_owned(),
            ..Obstacle::switch(layer, key)
        })
    };
    ["allowManagedHooksOnly", "strictPluginOnlyCustomization"].into_iter().filter_map(find).collect()
}
