//! Defines provider-neutral types for a conversation. A tool call is stored with its result, because every
//! API rejects a request that has one without the other.

use serde_json::Value;

use crate::types::{javascript_json, json};

#[derive(Clone, Debug)]
pub enum Turn {
    User(String),
    Assistant(AssistantTurn),
}

#[derive(Clone, Debug, Default)]
pub struct AssistantTurn {
    pub original: Original,
    pub text: String,
    /// The calls of `original` in its order, and then the calls that hookcage made up to carry hooks' text.
    pub exchanges: Vec<Exchange>,
}

/// A reply as the provider wrote it. It goes back in this form, because providers check its reasoning,
/// signatures and order.
#[derive(Clone, Debug, Default)]
pub enum Original {
    #[default]
    None,
    /// The content of a reply of the Messages API.
    Blocks(Vec<Value>),
    /// The message of a reply of Chat Completions.
    Message(Value),
    /// The output of a reply of the Responses API.
    Items(Vec<Value>),
}

impl Turn {
    /// Returns roughly how many bytes the turn adds to a request.
    pub fn size(&self) -> usize {
        match self {
            Self::User(said) => said.len(),
            Self::Assistant(turn) => {
                turn.message_size()
                    + turn.exchanges.iter().map(|exchange| exchange.result.len()).sum::<usize>()
            }
        }
    }
}

impl AssistantTurn {
    /// Returns the turn of a reply whose calls have all failed with `result`, until they are made.
    pub fn of(reply: &Reply, result: &str) -> Self {
        let pending =
            |call: &ToolCall| Exchange { call: call.clone(), result: result.to_owned(), failed: true };
        Self {
            original: reply.original.clone(),
            text: reply.text.clone(),
            exchanges: reply.calls.iter().map(pending).collect(),
        }
    }

    /// Returns the size of what the model wrote, without the results of its calls.
    pub fn message_size(&self) -> usize {
        match &self.original {
            Original::Blocks(parts) | Original::Items(parts) => json::size(parts),
            Original::Message(message) => json::size(message),
            Original::None => {
                let calls = self.exchanges.iter().map(|exchange| &exchange.call);
                self.text.len()
                    + calls.map(|call| call.name.len() + json::size(&call.arguments)).sum::<usize>()
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub call: ToolCall,
    pub result: String,
    pub failed: bool,
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Normally a JSON object, but the model may have written something else.
    pub arguments: Value,
}

impl ToolCall {
    /// Creates a tool call. It generates an id if `id` is missing or empty, since some servers omit it.
    pub fn new(id: &Value, name: &str, arguments: Value) -> Self {
        let id = id.as_str().filter(|id| !id.is_empty()).map_or_else(fresh_id, str::to_owned);
        Self { id, name: name.to_owned(), arguments }
    }

    /// Creates a tool call from the OpenAI APIs, which send the arguments as a string of JSON.
    pub fn with_text_arguments(id: &Value, name: &str, arguments: &Value) -> Self {
        let arguments = match arguments.as_str().map(str::trim) {
            Some("") => Value::Object(Default::default()),
            Some(text) => javascript_json::parse(text).unwrap_or_else(|_| text.into()),
            None if arguments.is_null() => Value::Object(Default::default()),
            None => arguments.clone(),
        };
        Self::new(id, name, arguments)
    }

    /// Returns the arguments to send back to the provider. Providers accept only an object, so anything else
    /// becomes `{}`.
    pub fn wire_arguments(&self) -> Value {
        if self.arguments.is_object() { self.arguments.clone() } else { Value::Object(Default::default()) }
    }

    /// Returns the arguments to send back to the OpenAI APIs: the model's own text if it is a JSON object.
    pub fn wire_text(&self, written: &Value) -> Value {
        let is_object = json::parse(json::text(written)).is_ok_and(|arguments| arguments.is_object());
        if is_object { written.clone() } else { self.wire_arguments().to_string().into() }
    }

    /// Returns the name to send back. A model may invent a name that its own provider refuses in a request.
    pub fn wire_name(&self) -> String {
        let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        if self.name.is_empty() { "_".to_owned() } else { self.name.chars().map(safe).take(64).collect() }
    }
}

/// Returns nine random letters and digits, the only id format that every compatible server accepts.
pub fn fresh_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
}

#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub turns: &'a [Turn],
    pub tools: &'a [ToolSpec],
    pub max_tokens: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Finish {
    #[default]
    Done,
    OutOfTokens,
    Refused,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub original: Original,
    /// The readable part of the model's reasoning.
    pub reasoning: String,
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub finish: Finish,
    /// The context size in tokens, including this reply, as counted by the provider.
    pub tokens: Option<u64>,
}

/// A piece of a reply that is still arriving.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delta<'a> {
    /// An attempt begins. The pieces of any earlier attempt are void.
    Start,
    Text(&'a str),
    Reasoning(&'a str),
}

pub type OnDelta<'a> = &'a (dyn Fn(Delta<'_>) + Sync);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn malformed_arguments_are_kept_but_sent_back_as_an_empty_object() {
        let call = ToolCall::with_text_arguments(&Value::Null, "shell", &Value::from("{oops"));
        assert_eq!(call.arguments, Value::from("{oops"));
        assert_eq!(call.wire_arguments(), serde_json::json!({}));
    }
}
