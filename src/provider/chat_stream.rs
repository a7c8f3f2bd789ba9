//! Joins the chunks of a streamed Chat Completions reply. Servers add fields of their own and demand them
//! back, so every field is kept, known or not.

use serde_json::{Map, Value, json};

use super::{
    chat::{content_text, reasoning_text},
    conversation::{Delta, OnDelta},
    stream::Assembler,
};
use crate::types::json::{self, text};

/// The fields whose text comes in pieces. Any other text comes whole, and may be repeated.
const IN_PIECES: [&str; 9] = [
    "content",
    "refusal",
    "reasoning",
    "reasoning_content",
    "reasoning_text",
    "thinking",
    "arguments",
    "text",
    "summary",
];

/// How many of the latest calls a piece may belong to. This keeps the work linear in the stream's length.
const OPEN_CALLS: usize = 256;

#[derive(Default)]
pub struct Chunks {
    message: Map<String, Value>,
    /// Each call, with the `index` by which later pieces name it.
    calls: Vec<(Value, Map<String, Value>)>,
    finish_reason: Value,
    usage: Value,
}

impl Chunks {
    fn add_call(&mut self, mut piece: Map<String, Value>) {
        let index = piece.shift_remove("index").unwrap_or_default();
        let mut latest = self.calls.iter_mut().rev().take(OPEN_CALLS);
        match latest.find(|(known, _)| index.is_null() || *known == index) {
            Some((_, call)) if !begins_another(call, &piece) => merge_fields(call, piece),
            _ => self.calls.push((index, piece)),
        }
    }
}

/// Checks whether a piece begins a new call. Gemini and Ollama send several calls with one index, or with none.
fn begins_another(call: &Map<String, Value>, piece: &Map<String, Value>) -> bool {
    fn at<'a>(call: &'a Map<String, Value>, key: &str) -> &'a Value {
        call.get(key).unwrap_or(&Value::Null)
    }
    let (id, function) = (text(at(piece, "id")), at(piece, "function"));
    if text(&function["name"]).is_empty() {
        return false;
    }
    if !id.is_empty() && !text(at(call, "id")).is_empty() {
        return id != at(call, "id");
    }
    let so_far = text(&at(call, "function")["arguments"]);
    text(&function["arguments"]).starts_with('{') && so_far.ends_with('}') && json::parse(so_far).is_ok()
}

fn merge_fields(whole: &mut Map<String, Value>, piece: Map<String, Value>) {
    for (key, value) in piece {
        merge(&key, whole.entry(&key).or_insert(Value::Null), value);
    }
}

fn merge(key: &str, whole: &mut Value, piece: Value) {
    match (whole, piece) {
        (_, Value::Null) => {}
        (Value::String(whole), Value::String(piece)) => {
            if IN_PIECES.contains(&key) || key == "name" && *whole != piece {
                whole.push_str(&piece);
            } else if whole.is_empty() || !piece.is_empty() && key != "id" {
                *whole = piece;
            }
        }
        (Value::Object(whole), Value::Object(piece)) => merge_fields(whole, piece),
        (Value::Array(whole), Value::Array(pieces)) => {
            pieces.into_iter().for_each(|piece| add_part(whole, piece))
        }
        // Mistral sends its thinking as parts of the content, and then its answer as plain text.
        (Value::Array(whole), Value::String(piece)) => {
            text_part(piece).into_iter().for_each(|piece| add_part(whole, piece))
        }
        (whole @ Value::String(_), piece @ Value::Array(_)) => {
            *whole = text_part(text(whole).to_owned()).into_iter().collect();
            merge(key, whole, piece);
        }
        (whole, piece) => *whole = piece,
    }
}

fn text_part(text: String) -> Option<Value> {
    (!text.is_empty()).then(|| json!({ "type": "text", "text": text }))
}

/// Adds a part to a list such as OpenRouter's `reasoning_details`. A part that goes on with the last one joins it.
fn add_part(parts: &mut Vec<Value>, piece: Value) {
    let is_same = |last: &Value| last["type"] == piece["type"] && last["index"] == piece["index"];
    let has_text = |part: &Value| IN_PIECES.iter().any(|key| part.get(key).is_some());
    match parts.last_mut() {
        Some(last) if is_same(last) && has_text(last) && text(&last["signature"]).is_empty() => {
            merge("", last, piece)
        }
        _ => parts.push(piece),
    }
}

impl Assembler for Chunks {
    fn feed(&mut self, mut event: Value, on_delta: OnDelta<'_>) -> bool {
        if event["usage"].is_object() {
            self.usage = event["usage"].take();
        }
        let Some(choice) = event.pointer_mut("/choices/0").filter(|choice| choice.is_object()) else {
            return false;
        };
        if !text(&choice["finish_reason"]).is_empty() {
            self.finish_reason = choice["finish_reason"].take();
        }
        let delta = choice["delta"].take();
        on_delta(Delta::Reasoning(reasoning_text(&delta)));
        on_delta(Delta::Text(&(content_text(&delta["content"]) + text(&delta["refusal"]))));
        let mut delta = json::fields(delta);
        if let Some(Value::Array(pieces)) = delta.shift_remove("tool_calls") {
            pieces.into_iter().for_each(|piece| self.add_call(json::fields(piece)));
        }
        merge_fields(&mut self.message, delta);
        false
    }

    fn is_finished(&self) -> bool {
        !self.finish_reason.is_null()
    }

    /// Some servers give no `finish_reason`.
    fn may_end(&self) -> bool {
        self.is_finished() || !self.message.is_empty() || !self.calls.is_empty()
    }

    fn into_answer(self: Box<Self>) -> Value {
        let Self { mut message, calls, finish_reason, usage } = *self;
        if !calls.is_empty() {
            message.insert("tool_calls".to_owned(), calls.into_iter().map(|(_, call)| call).collect());
        }
        json!({ "choices": [{ "message": message, "finish_reason": finish_reason }], "usage": usage })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(deltas: Value) -> Value {
        let mut chunks = Box::new(Chunks::default());
        for delta in json::items(&deltas) {
            chunks.feed(json!({ "choices": [{ "delta": delta }] }), &|_| {});
        }
        chunks.into_answer()["choices"][0]["message"].take()
    }

    fn calls(pieces: Value) -> Value {
        let deltas = json::items(&pieces).iter().map(|piece| json!({ "tool_calls": [piece] })).collect();
        joined(deltas)["tool_calls"].take()
    }

    #[test]
    fn pieces_of_two_calls_may_take_turns_and_repeat_the_name() {
        let joined = calls(json!([
            { "index": 0, "id": "a", "function": { "name": "f", "arguments": "{\"x\"" } },
            { "index": 1, "id": "b", "function": { "name": "g", "arguments": "{" } },
            { "index": 0, "id": "", "function": { "name": "f", "arguments": ":1}" } },
            { "index": 1, "id": null, "function": { "name": null, "arguments": "}" } },
        ]));
        let wanted = json!([
            { "id": "a", "function": { "name": "f", "arguments": "{\"x\":1}" } },
            { "id": "b", "function": { "name": "g", "arguments": "{}" } },
        ]);
        assert_eq!(joined, wanted);
    }

    #[test]
    fn whole_calls_stay_apart_without_an_index_or_an_id() {
        for (index, ids) in [(json!(0), ["a", "b"]), (Value::Null, ["a", "b"]), (Value::Null, ["", ""])] {
            let pieces = ids.map(
                |id| json!({ "index": index, "id": id, "function": { "name": "f", "arguments": "{}" } }),
            );
            assert_eq!(json::items(&calls(json!(pieces))).len(), 2);
        }
    }

    #[test]
    fn reasoning_details_are_joined_up_to_their_signature() {
        let detail = |fields: Value| json!({ "role": "assistant", "reasoning_details": [fields] });
        let joined = joined(json!([
            detail(json!({ "type": "reasoning.text", "text": "a", "index": 0 })),
            detail(json!({ "type": "reasoning.text", "text": "b", "index": 0 })),
            detail(json!({ "type": "reasoning.text", "signature": "s", "index": 0 })),
            detail(json!({ "type": "reasoning.encrypted", "data": "x", "index": 0 })),
            detail(json!({ "type": "reasoning.encrypted", "data": "y", "index": 0 })),
        ]));
        let details = json!([
            { "type": "reasoning.text", "text": "ab", "index": 0, "signature": "s" },
            { "type": "reasoning.encrypted", "data": "x", "index": 0 },
            { "type": "reasoning.encrypted", "data": "y", "index": 0 },
        ]);
        assert_eq!(joined, json!({ "role": "assistant", "reasoning_details": details }));
    }

    #[test]
    fn content_may_change_between_text_and_parts() {
        let thinking =
            |text: &str| json!({ "type": "thinking", "thinking": [{ "type": "text", "text": text }] });
        let pieces = [json!(""), json!([thinking("a")]), json!([thinking("b")]), json!("c"), json!("d")];
        let joined = joined(pieces.into_iter().map(|content| json!({ "content": content })).collect());
        assert_eq!(joined["content"], json!([thinking("ab"), { "type": "text", "text": "cd" }]));
    }
}
