//! A conversation in no provider's words. A tool call holds its result, so neither can be sent
//! without the other, which every API refuses.

use serde_json::Value;

#[derive(Clone, Debug)]
pub enum Turn {
    User(String),
    Assistant(AssistantTurn),
}

#[derive(Clone, Debug, Default)]
pub struct AssistantTurn {
    /// Reasoning blocks that the provider wants back unchanged.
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
    /// An object, unless the model wrote something else.
    pub arguments: Value,
}

impl ToolCall {
    /// Some servers leave the id out.
    pub fn new(id: &Value, name: &str, arguments: Value) -> Self {
        let id = id.as_str().filter(|id| !id.is_empty()).map_or_else(fresh_id, str::to_owned);
        Self { id, name: name.to_owned(), arguments }
    }

    /// From the OpenAI APIs, which send arguments as JSON text.
    pub fn with_text_arguments(id: &Value, name: &str, arguments: &Value) -> Self {
        let arguments = match arguments.as_str().map(str::trim) {
            Some("") => Value::Object(Default::default()),
            Some(text) => crate::types::json::parse(text).unwrap_or_else(|_| text.into()),
            None if arguments.is_null() => Value::Object(Default::default()),
            None => arguments.clone(),
        };
        Self::new(id, name, arguments)
    }

    /// The arguments as they go back to the provider, which takes only an object.
    pub fn wire_arguments(&self) -> Value {
        match self.arguments.is_object() {
            true => self.arguments.clone(),
            false => Value::Object(Default::default()),
        }
    }
}

/// Nine letters and digits: the one form of id that every compatible server takes.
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
    /// The size of the context, this reply included, by the provider's count.
    pub tokens: Option<u64>,
}
