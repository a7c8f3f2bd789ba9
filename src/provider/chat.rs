//! Builds requests and parses replies for OpenAI's Chat Completions API, which most other servers also
//! support.

use serde_json::{Value, json};

use super::{
    conversation::{AssistantTurn, Finish, Original, Reply, Request, ToolCall, Turn},
    quirks::{Quirk, Quirks},
};
use crate::types::json::{items, text};

/// The signature that Gemini documents for a call that it did not write.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn body(model: &str, request: &Request<'_>, quirks: &Quirks) -> Value {
    // The calls that carry hooks' text need what this provider puts on its own calls, and demands back.
    let mut for_made_up = quirks.clone();
    if has_written(request.turns, is_signed) {
        for_made_up = for_made_up.with(Quirk::NeedsSignature);
    }
    if has_written(request.turns, has_reasoning) && !quirks.has(Quirk::RejectsOwnFields) {
        for_made_up = for_made_up.with(Quirk::NeedsReasoning);
    }
    let mut messages = Vec::new();
    if !request.system.trim().is_empty() {
        messages.push(json!({ "role": "system", "content": request.system }));
    }
    for turn in request.turns {
        match turn {
            Turn::User(said) => messages.push(json!({ "role": "user", "content": said })),
            Turn::Assistant(turn) => {
                let has_own_calls = matches!(quirks.original(turn), Original::Message(own) if !items(&own["tool_calls"]).is_empty());
                messages.push(message(turn, if has_own_calls { quirks } else { &for_made_up }));
                messages.extend(turn.exchanges.iter().map(|exchange| {
                    json!({ "role": "tool", "tool_call_id": exchange.call.id, "content": exchange.result })
                }));
            }
        }
    }
    if quirks.has(Quirk::NeedsAlternation) {
        messages = alternating(messages);
    }
    let limit = if quirks.has(Quirk::NeedsMaxTokens) { "max_tokens" } else { "max_completion_tokens" };
    let mut body = json!({ "model": model, "messages": messages, limit: request.max_tokens });
    if !request.tools.is_empty() {
        let functions = request.tools.iter().map(
            |tool| json!({ "name": tool.name, "description": tool.description, "parameters": tool.schema }),
        );
        body["tools"] =
            functions.map(|function| json!({ "type": "function", "function": function })).collect();
    }
    body
}

/// Returns the provider's own message, with the calls that are not in it added at the end.
fn message(turn: &AssistantTurn, quirks: &Quirks) -> Value {
    let mut message = match quirks.original(turn) {
        Original::Message(message) => message.clone(),
        _ => json!({ "content": Some(&turn.text).filter(|text| !text.is_empty()) }),
    };
    message["role"] = "assistant".into();
    // Servers write an empty list of calls, which OpenAI refuses.
    let own =
        message.as_object_mut().and_then(|fields| fields.shift_remove("tool_calls")).unwrap_or_default();
    let written = items(&own).iter().cloned().chain(std::iter::repeat(json!({})));
    let calls = turn.exchanges.iter().zip(written).map(|(exchange, mut written)| {
        let call = &exchange.call;
        written["id"] = call.id.as_str().into();
        written["type"] = "function".into();
        written["function"]["name"] = call.wire_name().into();
        written["function"]["arguments"] = call.wire_text(&written["function"]["arguments"]);
        written
    });
    if turn.exchanges.is_empty() {
        if message["content"].is_null() {
            message["content"] = turn.text.as_str().into();
        }
        return message;
    }
    message["tool_calls"] = calls.collect();
    if quirks.has(Quirk::NeedsSignature) && !is_signed(&message) {
        message["tool_calls"][0]["extra_content"] =
            json!({ "google": { "thought_signature": NO_SIGNATURE } });
    }
    if quirks.has(Quirk::NeedsReasoning) && !has_reasoning(&message) {
        // Kimi takes an empty text for a missing one.
        message["reasoning_content"] = " ".into();
    }
    message
}

fn is_signed(message: &Value) -> bool {
    message["tool_calls"][0]["extra_content"]["google"]["thought_signature"].is_string()
}

fn has_reasoning(message: &Value) -> bool {
    message["reasoning_content"].is_string()
}

/// Checks whether the provider has written a message that passes the test.
fn has_written(turns: &[Turn], test: fn(&Value) -> bool) -> bool {
    turns.iter().any(|turn| {
        matches!(turn, Turn::Assistant(AssistantTurn { original: Original::Message(message), .. }) if test(message))
    })
}

/// Puts an assistant's message with text before each message of the user that lacks one.
fn alternating(messages: Vec<Value>) -> Vec<Value> {
    const FILLER: &str = "(no reply)";
    let mut mended: Vec<Value> = Vec::new();
    for mut message in messages {
        if message["role"] == "user"
            && mended.last().is_some_and(|last| last["role"] == "user" || last["role"] == "tool")
        {
            mended.push(json!({ "role": "assistant", "content": FILLER }));
        }
        if message["role"] == "assistant" && message["content"] == "" && message["tool_calls"].is_null() {
            message["content"] = FILLER.into();
        }
        mended.push(message);
    }
    mended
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
        "error" => return None,
        "length" | "model_length" => Finish::OutOfTokens,
        "content_filter" => Finish::Refused,
        _ if !refusal.is_empty() => Finish::Refused,
        _ => Finish::Done,
    };
    Some(Reply {
        original: Original::Message(message.clone()),
        reasoning: reasoning_text(message).to_owned(),
        text: content_text(&message["content"]) + refusal,
        calls: calls.collect::<Option<_>>()?,
        finish,
        tokens: None,
    })
}

/// Returns the text of a message's content, which in every API is a string or a list of parts.
pub fn content_text(content: &Value) -> String {
    match content {
        Value::String(said) => said.clone(),
        parts => {
            let spoken =
                items(parts).iter().filter(|part| !["thinking", "reasoning"].contains(&text(&part["type"])));
            spoken.map(|part| text(&part["text"])).collect()
        }
    }
}

/// Returns the reasoning of a message or of a piece of one, under either of its common names.
pub fn reasoning_text(message: &Value) -> &str {
    message["reasoning_content"].as_str().unwrap_or_else(|| text(&message["reasoning"]))
}
