//! Decides whether an event passes the `match` table of a manifest or config entry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{action::ActionKind, event::Event, json, pattern::NamePattern};

/// Limits a hook to certain tools, kinds of action or agents. An omitted list matches everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Match {
    /// Globs over tool names of the form `<source>.<tool>`. Events that are not tool calls always match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<NamePattern>>,
    /// Kinds of action. A tool call matches if it has at least one of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actions: Option<Vec<ActionKind>>,
    /// Globs over the agent's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agents: Option<Vec<NamePattern>>,
}

impl Match {
    /// Returns the config's lists, falling back to the manifest's for each list that the config omits.
    pub fn over(&self, manifest: &Self) -> Self {
        Self {
            tools: self.tools.clone().or_else(|| manifest.tools.clone()),
            actions: self.actions.clone().or_else(|| manifest.actions.clone()),
            agents: self.agents.clone().or_else(|| manifest.agents.clone()),
        }
    }

    pub fn accepts(&self, event: &Event) -> bool {
        let has_tool = |patterns: &Vec<NamePattern>| patterns.iter().any(|pattern| event.is_call_to(pattern));
        let has_action = |kinds: &Vec<ActionKind>| {
            let mut actions = json::items(event.get("actions")).iter();
            actions.any(|action| kinds.iter().any(|kind| action["kind"] == kind.name()))
        };
        self.accepts_agent(event.text("agent"))
            && (!event.kind.is_tool_call()
                || self.tools.as_ref().is_none_or(has_tool) && self.actions.as_ref().is_none_or(has_action))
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
