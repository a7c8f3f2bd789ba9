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
};
use crate::types::keyword::{keywords, same_word};

keywords! {
    pub enum Agent {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
        Copilot = "copilot",
        Cursor = "cursor",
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
        }
    }

    /// Returns the agent that sent a payload through this agent's settings.
    pub fn sender_of(self, payload: &Value) -> Self {
        // Cursor's marker field is more reliable than Copilot's, so the search starts at the end.
        let sent = |other: &Self| self == Self::Claude && other.dialect().sent_through_claude(payload);
        Self::ALL.iter().copied().rfind(sent).unwrap_or(self)
    }

    /// Returns the capabilities that apply when `sender` runs this agent's settings. If the sender is another
    /// agent, only a denial is known to work.
    pub fn capabilities_under(self, sender: Self) -> Capabilities {
        if self == sender { self.dialect().capabilities() } else { Capabilities::default() }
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
    use serde_json::json;

    use super::*;
    use crate::{
        dialects::reply::{Hold, Reply},
        types::action::AGENTS,
    };

    #[test]
    fn the_tools_of_every_agent_are_mapped_to_actions() {
        assert_eq!(Vec::from_iter(Agent::ALL.iter().map(|agent| agent.name())), AGENTS);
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
            for event in [AgentEvent::Prompt, AgentEvent::BeforeTool, AgentEvent::Stop] {
                let answer = dialect.render(event, &denial, Value::Null).to_string();
                assert!(answer.contains("The reason."), "{} {event:?}: {answer}", dialect.title());
            }
        }
    }
}
