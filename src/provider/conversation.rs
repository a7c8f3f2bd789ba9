//! Defines provider-neutral types for a conversation. A tool call is stored with its result, because every
//! API rejects a request that has one without the other.

use serde_json::Value;

#[derive(Clone, Debug)]
pub enum Turn {
    User(String),
    Assistant(AssistantTurn),
}

#[derive(Clone, Debug, Default)]
pub struct AssistantTurn {
    /// Reasoning blocks, which must be sent back to the provider unchanged.
    pub thinking: Vec<Value>,
    pub text: String,
    pub exchanges: Vec<Exchange>,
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
            Some(text) => crate::types::json::parse(text).unwrap_or_else(|_| text.into()),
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
}

/// Returns nine random letters and digits, the only id format that every compatible server accepts.
fn fresh_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
}

#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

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
    pub thinking: Vec<Value>,
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub finish: Finish,
    /// The context size in tokens, including this reply, as counted by the provider.
    pub tokens: Option<u64>,
}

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
