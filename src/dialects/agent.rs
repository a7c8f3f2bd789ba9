//! Lists the supported agents, and maps each to its `Dialect`.

use serde_json::Value;

use super::{
    claude::Claude,
    codex::Codex,
    copilot::Copilot,
    cursor::Cursor,
    dialect::{Capabilities, Dialect},
    event::AgentEvent,
    gemini::Gemini,
    opencode::{self, OpenCode},
    pi::{self, Pi},
    plugin::Plugin,
};
use crate::types::keyword::{keywords, same_word};

keywords! {
    pub enum Agent {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
        Copilot = "copilot",
        Cursor = "cursor",
        OpenCode = "opencode",
        Pi = "pi",
    }
}

impl Agent {
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Claude => &Claude,
            Self::Codex => &Codex,
            Self::Gemini => &Gemini,
            Self::Copilot => &Copilot,
            Self::Cursor => &Cursor,
            Self::OpenCode => &OpenCode,
            Self::Pi => &Pi,
        }
    }

    /// Returns the plugin that `setup` writes, if the agent has no command hooks.
    pub fn plugin(self) -> Option<Plugin> {
        match self {
            Self::Claude | Self::Codex | Self::Gemini | Self::Copilot | Self::Cursor => None,
            Self::OpenCode => Some(opencode::PLUGIN),
            Self::Pi => Some(pi::PLUGIN),
        }
    }

    /// Returns the files and folders that show that a project is worked on with this agent.
    pub fn project_marks(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &[".claude", "CLAUDE.md"],
            Self::Codex => &[".codex"],
            Self::Gemini => &[".gemini", "GEMINI.md"],
            Self::Copilot => &[".github/copilot-instructions.md", ".github/copilot", ".github/hooks"],
            Self::Cursor => &[".cursor", ".cursorrules"],
            Self::OpenCode => &[".opencode", "opencode.json", "opencode.jsonc"],
            Self::Pi => &[".pi"],
        }
    }

    /// Checks whether the agent's payloads are those that script hooks expect.
    pub fn is_claude(self) -> bool {
        self == Self::Claude
    }

    /// Returns the agent that sent a payload through this agent's settings.
    pub fn sender_of(self, payload: &Value) -> Self {
        // Cursor's marks are more reliable than Copilot's, so the search starts at the end.
        let sent = |other: &Self| self == Self::Claude && other.dialect().sent_through_claude(payload);
        Self::ALL.iter().copied().rfind(sent).unwrap_or(self)
    }

    /// Returns the dialect in which `sender` reads the answer when it runs this agent's settings. Copilot CLI
    /// ignores Claude Code's form of a denied permission request.
    pub fn dialect_under(self, sender: Self, event: AgentEvent) -> &'static dyn Dialect {
        if event == AgentEvent::PermissionRequest && sender == Self::Copilot { sender } else { self }
            .dialect()
    }

    /// Returns the capabilities that apply when `sender` runs this agent's settings. If the sender is another
    /// agent, only a denial and a permit are known to work.
    pub fn capabilities_under(self, sender: Self) -> Capabilities {
        let own = sender.dialect().capabilities();
        if self == sender { own } else { Capabilities { permits: own.permits, ..Capabilities::default() } }
    }
}

/// Finds an event by any agent's name for it, or by hookcage's own name.
pub fn event_named(name: &str) -> Option<AgentEvent> {
    AgentEvent::ALL.into_iter().find(|event| {
        let names = Agent::ALL.iter().filter_map(|agent| agent.dialect().event_name(*event));
        names.chain([event.kind().name()]).any(|known| same_word(known, name))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;
    use crate::{
        dialects::{
            obstacle::{Certainty, Wiring},
            reply::{Hold, Reply},
        },
        types::action::AGENTS,
    };

    #[test]
    fn the_tools_of_every_agent_are_mapped_to_actions() {
        assert_eq!(Vec::from_iter(Agent::ALL.iter().map(|agent| agent.name())), AGENTS);
    }

    #[test]
    fn only_a_prompt_that_is_a_report_of_claude_s_own_is_automatic() {
        let report = "<task-notification>\n<task-id>b1</task-id>\n</task-notification>\n";
        assert!(Claude.is_automatic_prompt(report) && !Codex.is_automatic_prompt(report));
        for typed in [&format!("What is {report}?"), "<task-notification> is a tag", "<task-notifications/>"]
        {
            assert!(!Claude.is_automatic_prompt(typed), "{typed}");
        }
    }

    #[test]
    fn no_event_name_of_one_agent_means_another_event_under_another() {
        for agent in Agent::ALL {
            for event in AgentEvent::ALL {
                let found = agent.dialect().event_name(event).map(event_named);
                assert!(found.is_none_or(|found| found == Some(event)), "{agent} {event:?}");
            }
        }
    }

    #[test]
    fn no_opinion_is_an_empty_object_and_a_denial_carries_its_reason() {
        let denial = Reply { hold: Hold::Block("The reason.".to_owned()), ..Reply::default() };
        for dialect in Agent::ALL.iter().map(|agent| agent.dialect()) {
            for event in AgentEvent::ALL {
                assert_eq!(dialect.render(event, &Reply::default(), Value::Null), json!({}));
            }
            use AgentEvent::{BeforeTool, PermissionRequest, Prompt, Stop, SubagentStop};
            let held = [Prompt, BeforeTool, Stop, SubagentStop, PermissionRequest];
            for event in held.into_iter().filter(|event| dialect.event_name(*event).is_some()) {
                let answer = dialect.render(event, &denial, Value::Null).to_string();
                assert!(answer.contains("The reason."), "{} {event:?}: {answer}", dialect.title());
            }
        }
    }

    #[test]
    fn a_switch_in_the_machine_s_managed_settings_is_found() {
        let claude = ("claude-code", "ClaudeCode");
        let copilot = ("github-copilot", "GitHubCopilot");
        for (agent, (linux, macos), name, text, cause) in [
            (
                Agent::Claude,
                claude,
                "managed-settings.json",
                r#"{"disableAllHooks":true}"#,
                "disableAllHooks",
            ),
            (Agent::Claude, claude, "managed-settings.d/a.json", r#"{"allowManagedHooksOnly":true}"#, "Only"),
            (
                Agent::Claude,
                claude,
                "managed-settings.json",
                r#"{"strictPluginOnlyCustomization":["hooks"]}"#,
                "strict",
            ),
            (
                Agent::Gemini,
                ("gemini-cli", "GeminiCli"),
                "settings.json",
                r#"{"hooksConfig":{"enabled":false}}"#,
                "enabled",
            ),
            (Agent::Copilot, copilot, "managed-settings.json", r#"{"allowManagedHooksOnly":true}"#, "Only"),
            (Agent::Codex, ("", ""), "requirements.toml", "allow_managed_hooks_only = true", "hooks_only"),
            (Agent::Codex, ("", ""), "managed_config.toml", "features.hooks = false", "features.hooks"),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let root = dir.path();
            let wiring = Wiring {
                path: root,
                text: if agent == Agent::Copilot { r#"{"version":1}"# } else { "{}" },
                entries: &[],
                is_project: false,
                cwd: root,
                workspace: root,
                main_checkout: root,
                user_folder: root,
                system_root: root,
            };
            let certain = || {
                let found = agent.dialect().obstacles(&wiring).into_iter();
                Vec::from_iter(found.filter(|obstacle| obstacle.certainty == Certainty::Certain))
            };
            assert_eq!(certain(), [], "{agent}");
            let folder = if agent == Agent::Codex {
                root.join("etc/codex")
            } else {
                wiring.managed_folder(linux, macos)
            };
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), text).unwrap();
            assert!(certain().iter().any(|obstacle| obstacle.cause.contains(cause)), "{agent} {text}");
        }
    }
}
