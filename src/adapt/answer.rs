//! Fits a `Reply` to an agent's capabilities, and renders it in the agent's dialect. No answer says "allow"
//! where that would skip the person's own permission prompt.

use serde_json::{Value, json};

use crate::{
    dialects::{
        agent::Agent,
        dialect::Capabilities,
        event::AgentEvent,
        reply::{Hold, Reply},
    },
    platform::desktop,
    types::text,
};

/// Returns the reply for when no hook could be run. It blocks a tool call or withholds its result, and lets
/// every other event go on.
pub fn without_hooks(event: AgentEvent, why: &str) -> Reply {
    let why = text::sentence(&text::clip(why, 2000));
    let hold = match event {
        AgentEvent::BeforeTool => {
            Hold::Block(format!("The call was not made, since hookcage could not check it: {why}"))
        }
        AgentEvent::AfterTool => {
            Hold::Block(format!("The result was withheld, since hookcage could not check it: {why}"))
        }
        _ => Hold::None,
    };
    Reply {
        hold,
        notices: vec![format!("No hook was run: {why} `hookcage doctor` may show more.")],
        ..Reply::default()
    }
}

/// Replaces each part of the reply that the agent cannot carry out with something that it can. A hook's
/// change is never dropped silently: the event is blocked, or the person gets a notice.
pub fn degrade(mut reply: Reply, event: AgentEvent, capabilities: Capabilities) -> Reply {
    match event {
        AgentEvent::BeforeTool if !capabilities.modifies && reply.value.is_some() => {
            let wanted = json!({ "arguments": reply.value.take(), "untrusted": true }).to_string();
            let wanted = text::clip(&wanted, text::HOOK_TEXT_LIMIT);
            reply.hold = Hold::Block(format!(
                "The call was not made: a hook changed its arguments, which this agent cannot apply. It wanted {wanted}"
            ));
        }
        AgentEvent::Prompt if reply.value.take().is_some() => {
            let why = "The prompt was not taken: a hook changed it, which this agent cannot apply. \
                       `hookcage call job_start` shows the change.";
            reply.hold = Hold::Block(why.to_owned());
        }
        AgentEvent::AfterTool if capabilities.replaces_results => {}
        AgentEvent::AfterTool | AgentEvent::AfterToolFailure => {
            if let Hold::Block(why) = std::mem::take(&mut reply.hold) {
                reply
                    .notices
                    .push(format!("This agent cannot withhold this result, so the model has read it. {why}"));
                reply.advice.push(format!("Do not use or repeat the result. {why}"));
            } else if reply.value.take().is_some() {
                reply.notices.push("A hook changed a result that this agent cannot replace, so the model has read the original.".to_owned());
            }
        }
        _ => {}
    }
    let takes_advice = match event {
        AgentEvent::BeforeTool => capabilities.advice_before_calls,
        AgentEvent::Prompt => capabilities.advice_on_prompts,
        AgentEvent::SessionEnd | AgentEvent::Stop => false,
        _ => true,
    };
    if !takes_advice {
        let lost = reply
            .advice
            .drain(..)
            .map(|advice| format!("This agent cannot give the model this advice here: {advice}"));
        reply.notices.extend(lost);
    }
    for notice in &reply.notices {
        tracing::warn!("{notice}");
        if !capabilities.shows_notices {
            desktop::show("hookcage", &text::clip(notice, 500));
        }
    }
    reply.notices.retain(|_| capabilities.shows_notices);
    reply
}

/// Writes the reply in the agent's dialect. `original` is the tool's result as the agent sent it.
pub fn render(agent: Agent, event: AgentEvent, reply: &Reply, original: Value) -> Value {
    let mut answer = agent.dialect().render(event, reply, original);
    if !reply.notices.is_empty() {
        answer["systemMessage"] = text::printable(&format!("hookcage: {}", reply.notices.join("\n"))).into();
    }
    answer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_the_agent_cannot_apply_blocks_the_event() {
        for event in [AgentEvent::BeforeTool, AgentEvent::Prompt] {
            let changed = Reply { value: Some(json!("new")), ..Reply::default() };
            let reply = degrade(changed, event, Capabilities::default());
            assert!(matches!(reply.hold, Hold::Block(_)) && reply.value.is_none(), "{event:?}");
        }
    }
}
