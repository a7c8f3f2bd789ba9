//! Our outcome, in an agent's dialect. Nothing here says "allow" where that would skip the
//! person's own permission prompt.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::dialect::{Abilities, Agent, Cue};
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
    pub fn without_hooks(cue: Cue, why: &str) -> Self {
        let why = text::sentence(&text::clip(why, 2000));
        let hold = match cue {
            Cue::Before => {
                Hold::Block(format!("The call was not made, since hookcage could not check it: {why}"))
            }
            Cue::After => {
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

    /// Turns what the agent cannot do into something that it can. A change is never dropped in silence.
    pub fn within(mut self, cue: Cue, able: Abilities) -> Self {
        match cue {
            Cue::Before if !able.modifies && self.value.is_some() => {
                let wanted = json!({ "arguments": self.value.take(), "untrusted": true }).to_string();
                let wanted = text::clip(&wanted, text::HOOK_TEXT_LIMIT);
                self.hold = Hold::Block(format!(
                    "The call was not made: a hook changed its arguments, which this agent cannot apply. It wanted {wanted}"
                ));
            }
            Cue::Prompt if self.value.take().is_some() => {
                let why = "The prompt was not taken: a hook changed it, which this agent cannot apply. \
                           `hookcage call job_start` shows the change.";
                self.hold = Hold::Block(why.to_owned());
            }
            Cue::After if able.replaces_results => {}
            Cue::After | Cue::AfterFailure => {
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
        let takes_advice = match cue {
            Cue::Before => able.advice_before_calls,
            Cue::Prompt => able.advice_on_prompts,
            Cue::SessionEnd | Cue::Stop => false,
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
            if !able.shows_notices {
                crate::platform::desktop::show("hookcage", &text::clip(notice, 500));
            }
        }
        self.notices.retain(|_| able.shows_notices);
        self
    }
}

/// `shape` is the result as the agent sent it.
pub fn render(agent: Agent, cue: Cue, reply: &Reply, shape: Value) -> Value {
    let context = (!reply.advice.is_empty()).then(|| reply.advice.join("\n"));
    let mut answer = match agent {
        Agent::Claude | Agent::Codex | Agent::Gemini => nested(agent, cue, reply, context, shape),
        Agent::Copilot => copilot(cue, reply, context),
        Agent::Cursor => cursor(cue, reply, context),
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
fn nested(agent: Agent, cue: Cue, reply: &Reply, context: Option<String>, mut shape: Value) -> Value {
    let (mut answer, mut specific) = (json!({}), json!({}));
    match (agent, cue, &reply.hold, &reply.value) {
        (Agent::Gemini, Cue::Before, Hold::Block(why), _) => {
            answer = json!({ "decision": "deny", "reason": why })
        }
        (Agent::Gemini, Cue::Before, _, Some(arguments)) => specific["tool_input"] = arguments.clone(),
        // Codex ignores new arguments without "allow", which there lifts neither its sandbox nor an approval.
        (Agent::Codex, Cue::Before, Hold::None, Some(arguments)) => {
            specific = json!({ "permissionDecision": "allow", "updatedInput": arguments });
        }
        (_, Cue::Before, hold, arguments) => {
            specific = permission(hold);
            arguments.iter().for_each(|arguments| specific["updatedInput"] = arguments.clone());
        }
        (Agent::Claude, Cue::After, Hold::Block(why), _) => {
            blank(&mut shape, "text", why);
            (answer, specific["updatedToolOutput"]) = (block(why), shape);
        }
        (Agent::Claude, Cue::After, _, Some(result)) => specific["updatedToolOutput"] = result.clone(),
        (_, _, Hold::Block(why), _) => answer = block(why),
        (_, Cue::After, _, Some(result)) => answer = block(&as_text(result)),
        _ => {}
    }
    context.into_iter().for_each(|context| specific["additionalContext"] = context.into());
    if specific != json!({}) {
        specific["hookEventName"] = agent.event_name(cue).into();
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

fn copilot(cue: Cue, reply: &Reply, context: Option<String>) -> Value {
    let result =
        |text: &str| json!({ "modifiedResult": { "resultType": "success", "textResultForLlm": text } });
    let mut answer = match (cue, &reply.hold, &reply.value) {
        (Cue::Before, hold, _) => permission(hold),
        (Cue::After, Hold::Block(why), _) => result(why),
        (Cue::After, _, Some(value)) => result(&as_text(value)),
        (_, Hold::Block(why), _) => block(why),
        _ => json!({}),
    };
    reply
        .value
        .iter()
        .filter(|_| cue == Cue::Before)
        .for_each(|arguments| answer["modifiedArgs"] = arguments.clone());
    context.into_iter().for_each(|context| answer["additionalContext"] = context.into());
    answer
}

fn cursor(cue: Cue, reply: &Reply, context: Option<String>) -> Value {
    match (cue, &reply.hold, context) {
        (Cue::Before, Hold::Block(why), _) => {
            json!({ "permission": "deny", "user_message": why, "agent_message": why })
        }
        (Cue::Prompt, Hold::Block(why), _) => json!({ "continue": false, "user_message": why }),
        (Cue::Stop, Hold::Block(why), _) => json!({ "followup_message": why }),
        (_, _, Some(context)) => json!({ "additional_context": context }),
        _ => json!({}),
    }
}
