//! Defines `Reply`, the agent-independent answer to an event, and the JSON builders that dialects share.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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
    /// Whether the agent is to run the call without its own permission prompt.
    pub permit: bool,
    pub value: Option<Value>,
    /// Messages for the model.
    pub advice: Vec<String>,
    /// Messages for the person.
    pub notices: Vec<String>,
}

impl Reply {
    /// Returns all advice as one text, or `None` if there is no advice.
    pub fn context(&self) -> Option<String> {
        (!self.advice.is_empty()).then(|| self.advice.join("\n"))
    }
}

pub(super) fn block(reason: &str) -> Value {
    json!({ "decision": "block", "reason": reason })
}

pub(super) fn permission(reply: &Reply) -> Value {
    match &reply.hold {
        Hold::None if reply.permit => json!({ "permissionDecision": "allow" }),
        Hold::None => json!({}),
        Hold::Block(why) => json!({ "permissionDecision": "deny", "permissionDecisionReason": why }),
        Hold::Ask(why) => json!({ "permissionDecision": "ask", "permissionDecisionReason": why }),
    }
}

/// Returns the decision on a permission request, or `None` if the agent is to ask as usual.
pub(super) fn request_decision(reply: &Reply) -> Option<Value> {
    match &reply.hold {
        Hold::Block(why) => Some(json!({ "behavior": "deny", "message": why })),
        Hold::None if reply.permit => Some(json!({ "behavior": "allow" })),
        Hold::None | Hold::Ask(_) => None,
    }
}

pub(super) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Adds the advice to the `specific` fields, and puts those into the answer as `hookSpecificOutput`.
/// Claude Code, Codex and Gemini CLI all read this form.
pub(super) fn nested(
    mut answer: Value,
    mut specific: Value,
    event_name: Option<&str>,
    reply: &Reply,
) -> Value {
    if let Some(context) = reply.context() {
        specific["additionalContext"] = context.into();
    }
    if specific != json!({}) {
        specific["hookEventName"] = event_name.into();
        answer["hookSpecificOutput"] = specific;
    }
    answer
}

/// Builds the answer for an agent that can replace a result only by blocking it, with the new text as the
/// reason.
pub(super) fn block_or_replace(reply: &Reply) -> Value {
    match (&reply.hold, &reply.value) {
        (Hold::Block(why), _) => block(why),
        (_, Some(result)) => block(&as_text(result)),
        _ => json!({}),
    }
}
