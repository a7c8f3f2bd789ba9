//! Builds requests and parses replies for Anthropic's Messages API.

use serde_json::{Value, json};

use super::conversation::{Finish, Reply, Request, ToolCall, Turn};
use crate::types::json::text;

pub fn body(model: &str, request: &Request<'_>) -> Value {
    let mut messages = Messages::default();
    let mut has_calls = false;
    for turn in request.turns {
        match turn {
            Turn::User(said) => messages.push("user", text_block(said)),
            Turn::Assistant(turn) => {
                has_calls |= !turn.exchanges.is_empty();
                messages.push("assistant", turn.thinking.iter().cloned().chain(text_block(&turn.text)));
                messages.push("assistant", turn.exchanges.iter().map(|exchange| {
                    let call = &exchange.call;
                    json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.wire_arguments() })
                }));
                messages.push(
                    "user",
                    turn.exchanges.iter().map(|exchange| {
                        json!({
                            "type": "tool_result",
                            "tool_use_id": exchange.call.id,
                            "content": exchange.result,
                            "is_error": exchange.failed,
                        })
                    }),
                );
            }
        }
    }
    let mut body =
        json!({ "model": model, "max_tokens": request.max_tokens, "messages": messages.into_json() });
    if !request.system.trim().is_empty() {
        body["system"] = request.system.into();
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema }))
            .collect();
    } else if has_calls {
        // Some deployments refuse a tool result in a request that defines no tool.
        body["tools"] =
            json!([{ "name": "none", "description": "Does nothing.", "input_schema": { "type": "object" } }]);
        body["tool_choice"] = json!({ "type": "none" });
    }
    body
}

/// Returns a text block, or `None` for blank text, which the API rejects.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text }))
}

/// A message list that merges consecutive blocks with the same role, so that roles alternate.
#[derive(Default)]
struct Messages(Vec<(&'static str, Vec<Value>)>);

impl Messages {
    fn push(&mut self, role: &'static str, blocks: impl IntoIterator<Item = Value>) {
        for block in blocks {
            match self.0.last_mut() {
                Some((last, content)) if *last == role => content.push(block),
                _ => self.0.push((role, vec![block])),
            }
        }
    }

    fn into_json(self) -> Value {
        self.0.into_iter().map(|(role, content)| json!({ "role": role, "content": content })).collect()
    }
}

pub fn reply(answer: &Value) -> Option<Reply> {
    let finish = match text(&answer["stop_reason"]) {
        "max_tokens" | "model_context_window_exceeded" => Finish::OutOfTokens,
        "refusal" => Finish::Refused,
        _ => Finish::Done,
    };
    let mut reply = Reply { finish, ..Reply::default() };
    for block in answer["content"].as_array()? {
        match text(&block["type"]) {
            "text" => reply.text.push_str(text(&block["text"])),
            "tool_use" => {
                reply.calls.push(ToolCall::new(&block["id"], block["name"].as_str()?, block["input"].clone()))
            }
            "thinking" | "redacted_thinking" => reply.thinking.push(block.clone()),
            _ => {}
        }
    }
    Some(reply)
}
