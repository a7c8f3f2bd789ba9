//! Builds requests and parses replies for OpenAI's Chat Completions API, which most other servers also
//! support.

use serde_json::{Value, json};

use super::conversation::{Exchange, Finish, Reply, Request, ToolCall, Turn};
use crate::types::json::{items, text};

pub fn body(model: &str, request: &Request<'_>) -> Value {
    let mut messages = Vec::new();
    if !request.system.trim().is_empty() {
        messages.push(json!({ "role": "system", "content": request.system }));
    }
    for turn in request.turns {
        match turn {
            Turn::User(said) => messages.push(json!({ "role": "user", "content": said })),
            Turn::Assistant(turn) if turn.exchanges.is_empty() => {
                if !turn.text.is_empty() {
                    messages.push(json!({ "role": "assistant", "content": turn.text }));
                }
            }
            Turn::Assistant(turn) => {
                let content = Some(&turn.text).filter(|text| !text.is_empty());
                let calls: Value = turn.exchanges.iter().map(tool_call).collect();
                messages.push(json!({ "role": "assistant", "content": content, "tool_calls": calls }));
                messages.extend(turn.exchanges.iter().map(|exchange| {
                    json!({ "role": "tool", "tool_call_id": exchange.call.id, "content": exchange.result })
                }));
            }
        }
    }
    let mut body =
        json!({ "model": model, "messages": messages, "max_completion_tokens": request.max_tokens });
    if !request.tools.is_empty() {
        let functions = request.tools.iter().map(
            |tool| json!({ "name": tool.name, "description": tool.description, "parameters": tool.schema }),
        );
        body["tools"] =
            functions.map(|function| json!({ "type": "function", "function": function })).collect();
    }
    body
}

fn tool_call(Exchange { call, .. }: &Exchange) -> Value {
    let function = json!({ "name": call.name, "arguments": call.wire_arguments().to_string() });
    json!({ "id": call.id, "type": "function", "function": function })
}

pub fn reply(answer: &Value) -> Option<Reply> {
    let choice = &answer["choices"][0];
    let message = Some(&choice["message"]).filter(|message| message.is_object())?;
    let calls = items(&message["tool_calls"]).iter().map(|call| {
        let function = &call["function"];
        Some(ToolCall::with_text_arguments(&call["id"], function["name"].as_str()?, &function["arguments"]))
    });
    let refusal = text(&message["refusal"]);
    let finish = match text(&choice["finish_reason"]) {
        "length" => Finish::OutOfTokens,
        "content_filter" => Finish::Refused,
        _ if !refusal.is_empty() => Finish::Refused,
        _ => Finish::Done,
    };
    let text = content_text(&message["content"]) + refusal;
    Some(Reply { text, calls: calls.collect::<Option<_>>()?, finish, ..Reply::default() })
}

/// Returns the text of a message's content, which in every API is a string or a list of parts.
pub fn content_text(content: &Value) -> String {
    match content {
        Value::String(said) => said.clone(),
        parts => items(parts).iter().map(|part| text(&part["text"])).collect(),
    }
}
