//! The events on which an agent runs its command hooks, and how long it waits for each.

use std::time::Duration;

use crate::types::event::EventKind;

/// The moments at which an agent calls us.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
