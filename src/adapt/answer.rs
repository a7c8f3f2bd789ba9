//! Our outcome, in an agent's dialect. Nothing here says "allow" where that would skip the
//! person's own permission prompt.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::dialect::{Agent, AgentEvent, Capabilities};
use crate::types::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Hold {
    #[default]
    None,
    /// The call, result, prompt or stop does not go on, and the text says why.
    Block(String),
    /// The agent asks the person.
    Ask(String),
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub hold: Hold,
    pub value: Option<Value>,
    /// For the model.
    pub advice: Vec<String>,
    /// For the person.
    pub notices: Vec<String>,
}

impl Reply {
    /// When hooks could not be run at all, a tool call is held, and all else goes on.
    pub fn without_hooks(agent_event: AgentEvent, why: &str) -> Self {
        let why = text::sentence(&text::clip(why, 2000));
        let hold = match agent_event {
            AgentEvent::BeforeTool => {
                Hold::Block(format!("The call was not made, since hookcage could not check it: {why}"))
            }
            AgentEvent::AfterTool => {
                Hold::Block(format!("The result was withheld, since hookcage could not check it: {why}"))
            }
            _ => Hold::None,
        };
        Self {
            hold,
            notices: vec![format!("No hook was run: {why} `hookcage doctor` may show more.")],
            ..Self::default()
        }
    }

    /// RunQueue what the agent cannot do into something that it can. A change is never dropped in silence.
    pub fn within(mut self, agent_event: AgentEvent, capabilities: Capabilities) -> Self {
        match agent_event {
            AgentEvent::BeforeTool if !capabilities.modifies && self.value.is_some() => {
                let wanted = json!({ "arguments": self.value.take(), "untrusted": true }).to_string();
                let wanted = text::clip(&wanted, text::HOOK_TEXT_LIMIT);
                self.hold = Hold::Block(format!(
                    "The call was not made: a hook changed its arguments, which this agent cannot apply. It wanted {wanted}"
                ));
            }
            AgentEvent::Prompt if self.value.take().is_some() => {
                let why = "The prompt was not taken: a hook changed it, which this agent cannot apply. \
                           `hookcage call job_start` shows the change.";
                self.hold = Hold::Block(why.to_owned());
            }
            AgentEvent::AfterTool if capabilities.replaces_results => {}
            AgentEvent::AfterTool | AgentEvent::AfterToolFailure => {
                if let Hold::Block(why) = std::mem::take(&mut self.hold) {
                    self.notices.push(format!(
                        "This agent cannot withhold this result, so the model has read it. {why}"
                    ));
                    self.advice.push(format!("Do not use or repeat the result. {why}"));
                } else if self.value.take().is_some() {
                    self.notices.push("A hook changed a result that this agent cannot replace, so the model has read the original.".to_owned());
                }
            }
            _ => {}
        }
        let takes_advice = match agent_event {
            AgentEvent::BeforeTool => capabilities.advice_before_calls,
            AgentEvent::Prompt => capabilities.advice_on_prompts,
            AgentEvent::SessionEnd | AgentEvent::Stop => false,
            _ => true,
        };
        if !takes_advice {
            let lost = self
                .advice
                .drain(..)
                .map(|advice| format!("This agent cannot give the model this advice here: {advice}"));
            self.notices.extend(lost);
        }
        for notice in &self.notices {
            tracing::warn!("{notice}");
            if !capabilities.shows_notices {
                crate::platform::desktop::show("hookcage", &text::clip(notice, 500));
            }
        }
        self.notices.retain(|_| capabilities.shows_notices);
        self
    }
}

/// `shape` is the result as the agent sent it.
pub fn render(agent: Agent, agent_event: AgentEvent, reply: &Reply, shape: Value) -> Value {
    let context = (!reply.advice.is_empty()).then(|| reply.advice.join("\n"));
    let mut answer = match agent {
        Agent::Claude | Agent::Codex | Agent::Gemini => nested(agent, agent_event, reply, context, shape),
        Agent::Copilot => copilot(agent_event, reply, context),
        Agent::Cursor => cursor(agent_event, reply, context),
    };
    if !reply.notices.is_empty() {
        answer["systemMessage"] = text::printable(&format!("hookcage: {}", reply.notices.join("\n"))).into();
    }
    answer
}

fn block(reason: &str) -> Value {
    json!({ "decision": "block", "reason": reason })
}

fn permission(hold: &Hold) -> Value {
    match hold {
        Hold::None => json!({}),
        Hold::Block(why) => json!({ "permissionDecision": "deny", "permissionDecisionReason": why }),
        Hold::Ask(why) => json!({ "permissionDecision": "ask", "permissionDecisionReason": why }),
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Claude's dialect, which Codex and Gemini nearly share.
fn nested(
    agent: Agent,
    agent_event: AgentEvent,
    reply: &Reply,
    context: Option<String>,
    mut shape: Value,
) -> Value {
    let (mut answer, mut specific) = (json!({}), json!({}));
    match (agent, agent_event, &reply.hold, &reply.value) {
        (Agent::Gemini, AgentEvent::BeforeTool, Hold::Block(why), _) => {
            answer = json!({ "decision": "deny", "reason": why })
        }
        (Agent::Gemini, AgentEvent::BeforeTool, _, Some(arguments)) => {
            specific["tool_input"] = arguments.clone()
        }
        // Codex ignores new arguments without "allow", which there lifts neither its sandbox nor an approval.
        (Agent::Codex, AgentEvent::BeforeTool, Hold::None, Some(arguments)) => {
            specific = json!({ "permissionDecision": "allow", "updatedInput": arguments });
        }
        (_, AgentEvent::BeforeTool, hold, arguments) => {
            specific = permission(hold);
            arguments.iter().for_each(|arguments| specific["updatedInput"] = arguments.clone());
        }
        (Agent::Claude, AgentEvent::AfterTool, Hold::Block(why), _) => {
            blank(&mut shape, "text", why);
            (answer, specific["updatedToolOutput"]) = (block(why), shape);
        }
        (Agent::Claude, AgentEvent::AfterTool, _, Some(result)) => {
            specific["updatedToolOutput"] = result.clone()
        }
        (_, _, Hold::Block(why), _) => answer = block(why),
        (_, AgentEvent::AfterTool, _, Some(result)) => answer = block(&as_text(result)),
        _ => {}
    }
    context.into_iter().for_each(|context| specific["additionalContext"] = context.into());
    if specific != json!({}) {
        specific["hookEventName"] = agent.event_name(agent_event).into();
        answer["hookSpecificOutput"] = specific;
    }
    answer
}

/// Claude ignores a result of another shape, so the shape stays and all that it says goes.
fn blank(value: &mut Value, key: &str, why: &str) {
    match value {
        Value::String(_) if ["type", "filePath", "mode", "status"].contains(&key) => {}
        Value::String(text) if ["text", "stdout", "content", "result"].contains(&key) => why.clone_into(text),
        Value::String(text) => text.clear(),
        Value::Array(items) => items.iter_mut().for_each(|item| blank(item, "", why)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| blank(field, key, why)),
        _ => {}
    }
}

fn copilot(agent_event: AgentEvent, reply: &Reply, context: Option<String>) -> Value {
    let result =
        |text: &str| json!({ "modifiedResult": { "resultType": "success", "textResultForLlm": text } });
    let mut answer = match (agent_event, &reply.hold, &reply.value) {
        (AgentEvent::BeforeTool, hold, _) => permission(hold),
        (AgentEvent::AfterTool, Hold::Block(why), _) => result(why),
        (AgentEvent::AfterTool, _, Some(value)) => result(&as_text(value)),
        (_, Hold::Block(why), _) => block(why),
        _ => json!({}),
    };
    reply
        .value
        .iter()
        .filter(|_| agent_event == AgentEvent::BeforeTool)
        .for_each(|arguments| answer["modifiedArgs"] = arguments.clone());
    context.into_iter().for_each(|context| answer["additionalContext"] = context.into());
    answer
}

fn cursor(agent_event: AgentEvent, reply: &Reply, context: Option<String>) -> Value {
    match (agent_event, &reply.hold, context) {
        (AgentEvent::BeforeTool, Hold::Block(why), _) => {
            json!({ "permission": "deny", "user_message": why, "agent_message": why })
        }
        (AgentEvent::Prompt, Hold::Block(why), _) => json!({ "continue": false, "user_message": why }),
        (AgentEvent::Stop, Hold::Block(why), _) => json!({ "followup_message": why }),
        (_, _, Some(context)) => json!({ "additional_context": context }),
        _ => json!({}),
    }
}
