//! Fits a `Reply` to an agent's capabilities, and renders it in the agent's dialect. Only a permit says "allow"
//! where that would skip the person's own permission prompt.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    dialects::{
        dialect::{Capabilities, Dialect},
        event::AgentEvent,
        reply::{Hold, Reply},
    },
    types::{json, text},
};

/// Which parts of a reply an agent can carry out on one event.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Abilities {
    pub holds: bool,
    pub changes: bool,
    pub advises: bool,
}

impl Abilities {
    pub fn on(event: AgentEvent, capabilities: Capabilities) -> Self {
        let (holds, changes, advises) = match event {
            AgentEvent::BeforeTool => (true, capabilities.modifies, capabilities.advice_before_calls),
            AgentEvent::AfterTool => (capabilities.replaces_results, capabilities.replaces_results, true),
            AgentEvent::Prompt => (true, capabilities.modifies_prompts, capabilities.advice_on_prompts),
            AgentEvent::Stop | AgentEvent::SubagentStop | AgentEvent::PermissionRequest => {
                (true, false, false)
            }
            AgentEvent::SessionEnd | AgentEvent::BeforeCompaction | AgentEvent::Notification => {
                (false, false, false)
            }
            AgentEvent::AfterToolFailure | AgentEvent::SessionStart | AgentEvent::SubagentStart => {
                (false, false, true)
            }
        };
        Self { holds, changes, advises }
    }

    /// Returns the abilities that a reply needs and that these lack.
    pub fn lacking_for(self, reply: &Reply) -> Self {
        Self {
            holds: !self.holds && reply.hold != Hold::None,
            changes: !self.changes && reply.value.is_some(),
            advises: !self.advises && !reply.advice.is_empty(),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            holds: self.holds && other.holds,
            changes: self.changes && other.changes,
            advises: self.advises && other.advises,
        }
    }

    pub fn any(self) -> bool {
        self != Self::default()
    }
}

/// Returns the reply for when no hook could be run. It blocks a tool call or withholds its result, unless
/// hooks are paused, and lets every other event go on.
pub fn without_hooks(event: AgentEvent, why: &str, is_paused: bool) -> Reply {
    let why = text::sentence(&text::clip(why, 2000));
    let hold = match event {
        _ if is_paused => Hold::None,
        AgentEvent::BeforeTool => {
            Hold::Block(format!("The call was not made, since hookcage could not check it: {why}"))
        }
        AgentEvent::AfterTool => {
            Hold::Block(format!("The result was withheld, since hookcage could not check it: {why}"))
        }
        _ => Hold::None,
    };
    let next =
        if is_paused { "Hooks are paused, so nothing is held." } else { "`hookcage doctor` may show more." };
    Reply { hold, notices: vec![format!("No hook was run: {why} {next}")], ..Reply::default() }
}

/// Replaces each part of the reply that the agent cannot carry out with something that it can. A hook's
/// change is never dropped silently: the event is blocked, or the person gets a notice.
pub fn degrade(mut reply: Reply, event: AgentEvent, abilities: Abilities) -> Reply {
    match (event, reply.value.take_if(|_| !abilities.changes)) {
        (AgentEvent::BeforeTool, Some(arguments)) => {
            let wanted = json!({ "arguments": arguments, "untrusted": true }).to_string();
            let wanted = text::clip(&wanted, text::HOOK_TEXT_LIMIT);
            reply.hold = Hold::Block(format!(
                "The call was not made: a hook changed its arguments, which this agent cannot apply. It wanted {wanted}"
            ));
        }
        (AgentEvent::Prompt, Some(_)) => {
            let why = "The prompt was not taken: a hook changed it, which this agent cannot apply. \
                       `hookcage call job_start` shows the change.";
            reply.hold = Hold::Block(why.to_owned());
        }
        // `exposure` tells the person about a result that could not be replaced.
        _ => {}
    }
    // The agent's own prompt is the question, and it has no room for a hook's reason.
    if let (AgentEvent::PermissionRequest, Hold::Ask(question)) = (event, &mut reply.hold) {
        reply.notices.push(std::mem::take(question));
        reply.hold = Hold::None;
    }
    if !abilities.holds
        && let Hold::Block(why) | Hold::Ask(why) = std::mem::take(&mut reply.hold)
    {
        reply.advice.push(format!("Do not use or repeat the result. {why}"));
    }
    if !abilities.advises {
        let lost = reply
            .advice
            .drain(..)
            .map(|advice| format!("This agent cannot give the model this advice here: {advice}"));
        reply.notices.extend(lost);
    }
    reply
}

/// Returns the reply as a line of JSON in the agent's dialect. `original` is the tool's result as the agent
/// sent it. The notices are left out unless `shows_notices` is set.
pub fn render(
    dialect: &dyn Dialect,
    event: AgentEvent,
    reply: &Reply,
    original: Value,
    shows_notices: bool,
) -> Vec<u8> {
    let mut answer = dialect.render(event, reply, original);
    if shows_notices && !reply.notices.is_empty() {
        answer["systemMessage"] = text::printable(&format!("hookcage: {}", reply.notices.join("\n"))).into();
    }
    let mut line = json::escape_controls(serde_json::to_vec(&answer).unwrap_or_default());
    line.push(b'\n');
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_the_agent_cannot_apply_blocks_the_event() {
        for event in [AgentEvent::BeforeTool, AgentEvent::Prompt] {
            let changed = Reply { value: Some(json!("new")), ..Reply::default() };
            let reply = degrade(changed, event, Abilities::on(event, Capabilities::default()));
            assert!(matches!(reply.hold, Hold::Block(_)) && reply.value.is_none(), "{event:?}");
        }
    }
}
