//! What each agent calls its events, where it keeps its settings, and what it can honour.

use std::time::Duration;

use crate::types::{
    event::EventKind,
    keyword::{keywords, same_word},
};

keywords! {
    pub enum Agent {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
        Copilot = "copilot",
        Cursor = "cursor",
    }
}

/// The moments at which an agent calls us.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum AgentEvent {
    SessionStart,
    Prompt,
    BeforeTool,
    AfterTool,
    AfterToolFailure,
    Stop,
    SubagentStart,
    SessionEnd,
}

/// What an agent can do beyond denying a call, blocking a prompt and objecting to a stop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    pub asks: bool,
    /// Changes a call's arguments without skipping its own permission prompt.
    pub modifies: bool,
    pub replaces_results: bool,
    pub advice_before_calls: bool,
    pub advice_on_prompts: bool,
    pub after_compaction: bool,
    /// Shows the person a `systemMessage`.
    pub shows_notices: bool,
}

impl Agent {
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Copilot => "Copilot CLI",
            Self::Cursor => "Cursor",
        }
    }

    /// The agent's name for a agent_event, if it has that event.
    pub fn event_name(self, agent_event: AgentEvent) -> Option<&'static str> {
        let [claude, codex, gemini, copilot, cursor] = match agent_event {
            AgentEvent::SessionStart => {
                ["SessionStart", "SessionStart", "SessionStart", "sessionStart", "sessionStart"]
            }
            AgentEvent::Prompt => [
                "UserPromptSubmit",
                "UserPromptSubmit",
                "BeforeAgent",
                "userPromptSubmitted",
                "beforeSubmitPrompt",
            ],
            AgentEvent::BeforeTool => ["PreToolUse", "PreToolUse", "BeforeTool", "preToolUse", "preToolUse"],
            AgentEvent::AfterTool => {
                ["PostToolUse", "PostToolUse", "AfterTool", "postToolUse", "postToolUse"]
            }
            AgentEvent::AfterToolFailure => {
                ["PostToolUseFailure", "", "", "postToolUseFailure", "postToolUseFailure"]
            }
            AgentEvent::Stop => ["Stop", "Stop", "AfterAgent", "agentStop", "stop"],
            AgentEvent::SubagentStart => {
                ["SubagentStart", "SubagentStart", "", "subagentStart", "subagentStart"]
            }
            AgentEvent::SessionEnd => ["SessionEnd", "SessionEnd", "SessionEnd", "sessionEnd", "sessionEnd"],
        };
        let name = match self {
            Self::Claude => claude,
            Self::Codex => codex,
            Self::Gemini => gemini,
            Self::Copilot => copilot,
            Self::Cursor => cursor,
        };
        Some(name).filter(|name| !name.is_empty())
    }

    pub fn capabilities(self) -> Capabilities {
        use Agent::*;
        Capabilities {
            // Told to ask, Codex runs the call, and Gemini hangs when nobody is there.
            asks: matches!(self, Claude | Copilot),
            // Cursor takes new arguments only beside "allow", which may skip its prompt.
            modifies: self != Cursor,
            replaces_results: self != Cursor,
            advice_before_calls: matches!(self, Claude | Codex | Copilot),
            advice_on_prompts: self != Cursor,
            after_compaction: matches!(self, Claude | Codex),
            shows_notices: matches!(self, Claude | Codex | Gemini),
        }
    }

    /// Copilot and Cursor also run Claude's settings. Of Claude's answers, only a denial is known to work there.
    pub fn capabilities_through(self, speaker: Self) -> Capabilities {
        if self == speaker { self.capabilities() } else { Capabilities::default() }
    }

    /// Whose models it runs, where that is always the same.
    pub fn provider(self) -> &'static str {
        match self {
            Self::Claude => "anthropic",
            Self::Codex => "openai",
            Self::Gemini => "google",
            Self::Copilot | Self::Cursor => self.name(),
        }
    }
}

impl AgentEvent {
    pub const ALL: [Self; 8] = [
        Self::SessionStart,
        Self::Prompt,
        Self::BeforeTool,
        Self::AfterTool,
        Self::AfterToolFailure,
        Self::Stop,
        Self::SubagentStart,
        Self::SessionEnd,
    ];

    /// By any agent's name for it, or by ours.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|agent_event| {
            let mut names = Agent::ALL
                .iter()
                .filter_map(|agent| agent.event_name(*agent_event))
                .chain([agent_event.kind().name()]);
            names.any(|known| same_word(known, name))
        })
    }

    pub fn kind(self) -> EventKind {
        match self {
            Self::SessionStart => EventKind::SessionStart,
            Self::Prompt => EventKind::JobStart,
            Self::BeforeTool => EventKind::PreToolCall,
            Self::AfterTool | Self::AfterToolFailure => EventKind::PostToolCall,
            Self::Stop => EventKind::Stop,
            Self::SubagentStart => EventKind::SubagentStart,
            Self::SessionEnd => EventKind::SessionEnd,
        }
    }

    /// When we answer whatever the hooks are doing. The agents go on after their own timeout.
    pub fn deadline(self) -> Duration {
        match self {
            // The longest `stop` or `post_compact`, and the longest hook that follows it.
            Self::Stop | Self::SessionStart => Duration::from_secs(630),
            // Codex allows this event 3 s at most.
            Self::SessionEnd => Duration::from_millis(2500),
            _ => Duration::from_secs(55),
        }
    }

    /// The timeout that `setup` gives the agent, in seconds. It does not depend on the config, so
    /// that an entry, which Codex trusts by its bytes, never has to change.
    pub fn agent_timeout(self) -> u64 {
        match self {
            Self::SessionEnd => 3,
            _ => self.deadline().as_secs() + 15,
        }
    }
}
