//! Builds requests and parses replies for Anthropic's Messages API.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    conversation::{AssistantTurn, Delta, Finish, OnDelta, Original, Reply, Request, ToolCall, Turn},
    quirks::{Quirk, Quirks},
    stream::{Assembler, append},
};
use crate::types::json::{self, text};

pub fn body(model: &str, request: &Request<'_>, quirks: &Quirks) -> Value {
    let mut messages = Messages::default();
    let mut has_calls = false;
    for turn in request.turns {
        match turn {
            Turn::User(said) => messages.push("user", text_block(said)),
            Turn::Assistant(turn) => {
                has_calls |= !turn.exchanges.is_empty();
                messages.push("assistant", blocks(turn, quirks));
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
        let tools = request.tools.iter().map(
            |tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema }),
        );
        body["tools"] = tools.collect();
    } else if has_calls {
        // Some deployments refuse a tool result in a request that defines no tool.
        body["tools"] =
            json!([{ "name": "none", "description": "Does nothing.", "input_schema": { "type": "object" } }]);
        body["tool_choice"] = json!({ "type": "none" });
    }
    body
}

/// Returns the provider's own blocks in their order, and then the calls that are not among them.
fn blocks(turn: &AssistantTurn, quirks: &Quirks) -> Vec<Value> {
    let own = match quirks.original(turn) {
        Original::Blocks(blocks) => blocks.clone(),
        _ => text_block(&turn.text).into_iter().collect(),
    };
    let mut calls = turn.exchanges.iter().map(|exchange| &exchange.call);
    let mut blocks = Vec::new();
    for block in own {
        match text(&block["type"]) {
            "tool_use" => blocks.extend(calls.next().map(|call| tool_use(block, call))),
            // The API writes blank text, but does not take it back.
            "text" if text(&block["text"]).trim().is_empty() => {}
            _ => blocks.push(block),
        }
    }
    blocks.extend(calls.map(|call| tool_use(json!({ "type": "tool_use" }), call)));
    let has = |kind: &str| blocks.iter().any(|block| block["type"] == kind);
    if quirks.has(Quirk::NeedsReasoning) && has("tool_use") && !has("thinking") {
        blocks.insert(0, json!({ "type": "thinking", "thinking": "", "signature": "" }));
    }
    blocks
}

fn tool_use(mut block: Value, call: &ToolCall) -> Value {
    block["id"] = call.id.as_str().into();
    block["name"] = call.wire_name().into();
    block["input"] = call.wire_arguments();
    block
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
    let blocks = answer["content"].as_array()?;
    let mut reply = Reply { finish, ..Reply::default() };
    for block in blocks {
        match text(&block["type"]) {
            "text" => reply.text.push_str(text(&block["text"])),
            "thinking" => reply.reasoning.push_str(text(&block["thinking"])),
            "tool_use" => reply.calls.push(ToolCall::with_text_arguments(
                &block["id"],
                block["name"].as_str()?,
                &block["input"],
            )),
            _ => {}
        }
    }
    // A message may not end with its thinking.
    if !reply.text.trim().is_empty() || !reply.calls.is_empty() {
        reply.original = Original::Blocks(blocks.clone());
    }
    Some(reply)
}

/// Collects a streamed reply.
#[derive(Default)]
pub struct Events {
    blocks: BTreeMap<u64, Value>,
    usage: Map<String, Value>,
    stop_reason: Value,
}

impl Events {
    fn add_delta(&mut self, index: u64, delta: &Value, on_delta: OnDelta<'_>) {
        let Some(block) = self.blocks.get_mut(&index) else { return };
        match text(&delta["type"]) {
            "text_delta" => {
                append(&mut block["text"], text(&delta["text"]));
                on_delta(Delta::Text(text(&delta["text"])));
            }
            "thinking_delta" => {
                append(&mut block["thinking"], text(&delta["thinking"]));
                on_delta(Delta::Reasoning(text(&delta["thinking"])));
            }
            "signature_delta" => append(&mut block["signature"], text(&delta["signature"])),
            // The input stays text until the reply is parsed, since it may be cut off.
            "input_json_delta" if delta["partial_json"] != "" => {
                append(&mut block["input"], text(&delta["partial_json"]))
            }
            "citations_delta" => match &mut block["citations"] {
                Value::Array(citations) => citations.push(delta["citation"].clone()),
                none => *none = json!([delta["citation"]]),
            },
            _ => {}
        }
    }

    fn add_usage(&mut self, usage: &Value) {
        // Counts are totals so far. A later event may leave one out, or give it as null or zero.
        let counts = json::fields(usage.clone()).into_iter();
        self.usage.extend(counts.filter(|(_, count)| count.as_u64() > Some(0)));
    }
}

impl Assembler for Events {
    fn feed(&mut self, event: Value, on_delta: OnDelta<'_>) -> bool {
        let index = event["index"].as_u64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => self.add_usage(&event["message"]["usage"]),
            "content_block_start" if event["content_block"].is_object() => {
                on_delta(Delta::Text(text(&event["content_block"]["text"])));
                self.blocks.insert(index, event["content_block"].clone());
            }
            "content_block_delta" => self.add_delta(index, &event["delta"], on_delta),
            "message_delta" => {
                self.add_usage(&event["usage"]);
                if self.stop_reason.is_null() {
                    self.stop_reason = event["delta"]["stop_reason"].clone();
                }
            }
            _ => {}
        }
        event["type"] == "message_stop"
    }

    fn is_finished(&self) -> bool {
        !self.stop_reason.is_null()
    }

    fn into_answer(self: Box<Self>) -> Value {
        let content: Value = self.blocks.into_values().collect();
        json!({ "content": content, "stop_reason": self.stop_reason, "usage": self.usage })
    }
}
