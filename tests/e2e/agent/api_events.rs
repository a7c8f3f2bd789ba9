//! Turns a whole reply into the events in which its API streams it.

use serde_json::{Value, json};

use super::apis::{Api, list};

/// Splits a text in two, so that every text arrives in pieces.
fn halves(text: &Value) -> [String; 2] {
    let text = text.as_str().unwrap_or_default();
    let (head, tail) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [head.to_owned(), tail.to_owned()]
}

fn named(event: Value) -> String {
    format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
}

impl Api {
    pub fn events(self, reply: &Value) -> Vec<String> {
        match self {
            Self::Messages => messages(reply).into_iter().map(named).collect(),
            Self::Responses => responses(reply).into_iter().map(named).collect(),
            Self::Chat => {
                let chunks = chat(reply).into_iter().map(|chunk| format!("data: {chunk}\r\n\r\n"));
                [": processing\n\n".to_owned()]
                    .into_iter()
                    .chain(chunks)
                    .chain(["data: [DONE]\n".to_owned()])
                    .collect()
            }
        }
    }
}

fn messages(reply: &Value) -> Vec<Value> {
    let mut usage = reply["usage"].clone();
    let written = usage.get_mut("output_tokens").map(Value::take);
    let mut events =
        vec![json!({ "type": "message_start", "message": { "usage": usage } }), json!({ "type": "ping" })];
    for (index, block) in list(&reply["content"]).iter().enumerate() {
        let (mut start, mut deltas) = (block.clone(), Vec::new());
        for key in ["text", "thinking", "signature"].into_iter().filter(|key| block.get(key).is_some()) {
            start[key] = "".into();
            deltas.extend(
                halves(&block[key]).map(|piece| json!({ "type": format!("{key}_delta"), key: piece })),
            );
        }
        if block["type"] == "tool_use" {
            start["input"] = json!({});
            let [head, tail] = halves(&block["input"].to_string().into());
            let pieces = [String::new(), head]
                .into_iter()
                .chain((reply["stop_reason"] != "max_tokens").then_some(tail));
            deltas.extend(pieces.map(|piece| json!({ "type": "input_json_delta", "partial_json": piece })));
        }
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
        events.extend(
            deltas
                .iter()
                .map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let delta = json!({ "stop_reason": reply["stop_reason"] });
    events.push(json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": written } }));
    events.push(json!({ "type": "message_stop" }));
    events
}

fn chat(reply: &Value) -> Vec<Value> {
    let choice = &reply["choices"][0];
    let mut first = choice["message"].as_object().unwrap().clone();
    let mut deltas = Vec::new();
    for key in ["reasoning_content", "content"] {
        if let Some(text) = first.shift_remove(key) {
            deltas.extend(halves(&text).map(|piece| json!({ key: piece })));
        }
    }
    for (index, call) in list(&first.shift_remove("tool_calls").unwrap_or_default()).iter().enumerate() {
        let mut start = call.clone();
        (start["index"], start["function"]["arguments"]) = (index.into(), "".into());
        let pieces = halves(&call["function"]["arguments"])
            .map(|piece| json!({ "index": index, "function": { "arguments": piece } }));
        deltas.extend([start].into_iter().chain(pieces).map(|piece| json!({ "tool_calls": [piece] })));
    }
    let chunks = [first.into()]
        .into_iter()
        .chain(deltas)
        .map(|delta: Value| json!({ "choices": [{ "delta": delta }] }));
    let last = json!({ "choices": [{ "delta": {}, "finish_reason": choice["finish_reason"] }] });
    chunks.chain([last, json!({ "choices": [], "usage": reply["usage"] })]).collect()
}

fn responses(reply: &Value) -> Vec<Value> {
    let mut events =
        vec![json!({ "type": "response.created", "response": { "status": "in_progress", "error": null } })];
    for item in list(&reply["output"]) {
        for (kind, text) in [
            ("reasoning_summary_text", &item["summary"][0]["text"]),
            ("output_text", &item["content"][0]["text"]),
            ("function_call_arguments", &item["arguments"]),
        ] {
            let pieces = halves(text).into_iter().filter(|piece| !piece.is_empty());
            events.extend(
                pieces.map(|piece| json!({ "type": format!("response.{kind}.delta"), "delta": piece })),
            );
        }
        events.push(json!({ "type": "response.output_item.done", "item": item }));
    }
    events.push(
        json!({ "type": format!("response.{}", reply["status"].as_str().unwrap()), "response": reply }),
    );
    events
}
