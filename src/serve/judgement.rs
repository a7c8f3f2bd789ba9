//! Runs the hooks on one event, and converts between a tool's result and the value that hooks see.

use serde_json::{Value, json};

use crate::{
    mcp::wire::{self, Answer, meta},
    pipeline::{audit_trail::Effect, job::Job},
    types::{answer::AnswerKind, event::Event, json},
};

/// The error code of a request that a hook denied. `agent` uses the same.
const REFUSED: i32 = -32050;

/// What the hooks made of a tool call or of its result.
#[derive(Clone)]
pub struct Judgement {
    /// The changed value, if any, or the sentence that says why the value is held.
    pub value: Result<Option<Value>, String>,
    pub advice: Vec<String>,
}

pub async fn judge(job: &Job, event: Event) -> Judgement {
    let mut advice = Vec::new();
    let value = job.hold_for_approval(job.dispatch(event).await).into_result(&mut advice);
    Judgement { value, advice }
}

/// Judges an event whose message has no place for advice. A hold is a JSON-RPC error.
pub async fn judge_without_advice(job: &Job, event: Event) -> Result<Option<Value>, Value> {
    let outcome = job.hold_for_approval(job.judge(event, None, true).await);
    outcome.audit.settle(&[AnswerKind::Advise], Effect::Ignored);
    outcome.into_result(&mut Vec::new()).map_err(|sentence| wire::error(REFUSED, &sentence))
}

/// Removes the fields that differ between protocol versions, so that hooks see the same result under each.
pub fn strip_version_fields(body: &mut Value) {
    if body["resultType"] == "complete" {
        wire::take(body, "resultType");
    }
    wire::take_meta(body, meta::SERVER_INFO);
    wire::take_meta(body, meta::RELATED_TASK);
}

/// Returns the `post_tool_call` event for a tool's result or error.
pub fn result_event(tool: &str, arguments: Value, answer: &mut Answer) -> Event {
    let failed = answer.as_ref().map_or(true, |result| result["isError"] == true);
    let (Ok(body) | Err(body)) = answer;
    strip_version_fields(body);
    Event::post_tool_call(tool, arguments, value_for_hooks(body), failed)
}

/// Appends hooks' advice to a tool's result.
pub fn with_advice(mut result: Value, advice: impl IntoIterator<Item = String>) -> Value {
    if let Some(content) = result.get_mut("content").and_then(Value::as_array_mut) {
        content.extend(advice.into_iter().map(|text| json!({ "type": "text", "text": text })));
    }
    result
}

/// Returns the text of a result that consists of one text block. Structured content that only repeats the
/// text is allowed, since some SDKs add it.
pub fn only_text(result: &Value) -> Option<&str> {
    let [block] = json::items(&result["content"]) else { return None };
    let text = block["text"].as_str()?;
    let repeats = |fields: &serde_json::Map<_, Value>| fields.values().all(|value| value == text);
    result
        .get("structuredContent")
        .is_none_or(|content| content.as_object().is_some_and(repeats))
        .then_some(text)
}

/// Returns the value that hooks see: the text of a text-only result, or else the whole result or error.
fn value_for_hooks(body: &Value) -> Value {
    only_text(body).map_or_else(|| body.clone(), Value::from)
}

pub fn replace(body: &mut Value, changed: Value) {
    if !changed.is_string() {
        *body = changed;
        return;
    }
    if let Some(fields) = body.get_mut("structuredContent").and_then(Value::as_object_mut) {
        for value in fields.values_mut() {
            *value = changed.clone();
        }
    }
    body["content"][0]["text"] = changed;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacing_the_text_also_replaces_its_structured_copy() {
        let result =
            |text: &str| json!({ "content": [{ "text": text }], "structuredContent": { "result": text } });
        let mut body = result("secret");
        assert_eq!(value_for_hooks(&body), json!("secret"));
        replace(&mut body, json!("redacted"));
        assert_eq!(body, result("redacted"));
    }
}
