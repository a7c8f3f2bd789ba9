//! Which events a hook is called for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{action::ActionKind, event::Event, json, pattern::NamePattern};

/// Narrows a hook to some tools, kinds of action or agents. A list that is left out matches all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Match {
    /// Globs over `<source>.<tool>`. Events that are not tool calls pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<NamePattern>>,
    /// Kinds of action, of which a tool call must have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actions: Option<Vec<ActionKind>>,
    /// Globs over the agent's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agents: Option<Vec<NamePattern>>,
}

impl Match {
    /// The operator's lists, and the manifest's where the operator gave none.
    pub fn over(&self, manifest: &Self) -> Self {
        Self {
            tools: self.tools.clone().or_else(|| manifest.tools.clone()),
            actions: self.actions.clone().or_else(|| manifest.actions.clone()),
            agents: self.agents.clone().or_else(|| manifest.agents.clone()),
        }
    }

    pub fn accepts(&self, event: &Event) -> bool {
        let named = |patterns: &Option<Vec<NamePattern>>, key| {
            patterns.as_ref().is_none_or(|all| all.iter().any(|one| one.matches(event.text(key))))
        };
        let acts = |kinds: &Vec<ActionKind>| {
            let mut actions = json::items(event.get("actions")).iter();
            actions.any(|action| kinds.iter().any(|kind| action["kind"] == kind.name()))
        };
        named(&self.agents, "agent")
            && (!event.kind.is_tool_call()
                || named(&self.tools, "tool") && self.actions.as_ref().is_none_or(acts))
    }

    pub fn accepts_agent(&self, agent: &str) -> bool {
        self.agents.as_ref().is_none_or(|agents| agents.iter().any(|pattern| pattern.matches(agent)))
    }

    pub fn has_empty_list(&self) -> bool {
        self.tools.as_ref().is_some_and(Vec::is_empty)
            || self.actions.as_ref().is_some_and(Vec::is_empty)
            || self.agents.as_ref().is_some_and(Vec::is_empty)
    }
}
