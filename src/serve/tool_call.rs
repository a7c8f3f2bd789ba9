//! Runs the tool-call hooks before and after each call to the upstream server.

use serde_json::{Value, json};

use super::{
    server::Server,
    upstream::Upstream,
    wire::{self, Answer},
};
use crate::{
    pipeline::audit_trail::Effect,
    types::{answer::AnswerKind, event::Event, json},
};

/// The error code of a request that a hook denied. `agent` uses the same.
const REFUSED: i32 = -32050;

impl Server {
    pub(super) async fn guarded_call(&self, upstream: &Upstream, mut request: Value) -> Answer {
        let Some(name) = request["params"]["name"].as_str() else {
            return Err(wire::error(-32602, "the call names no tool"));
        };
        let tool = self.tool_name(upstream, name);
        let (job, mut advice) = (self.job(), Vec::new());
        let mut run_hooks =
            async |event| job.hold_for_approval(job.dispatch(event).await).into_result(&mut advice);
        let guarded = async {
            let mut arguments = Some(request["params"]["arguments"].clone())
                .filter(|given| !given.is_null())
                .unwrap_or(json!({}));
            if let Some(changed) = run_hooks(Event::pre_tool_call(&tool, arguments.clone())).await? {
                (request["params"]["arguments"], arguments) = (changed.clone(), changed);
            }
            // An MCP task would deliver its result later and bypass the hooks, so `task` is removed.
            if let Some(params) = request["params"].as_object_mut() {
                params.shift_remove("task");
            }
            let mut answer = upstream.request(&request).await;
            let failed = answer.as_ref().map_or(true, |result| result["isError"] == true);
            let (Ok(body) | Err(body)) = &mut answer;
            if let Some(changed) =
                run_hooks(Event::post_tool_call(&tool, arguments, value_for_hooks(body), failed)).await?
            {
                replace(body, changed);
            }
            Ok(answer)
        };
        let mut result =
            guarded.await.unwrap_or_else(|sentence: String| Ok(wire::text_result(&sentence, true)))?;
        if let Some(content) = result.get_mut("content").and_then(Value::as_array_mut) {
            content.extend(advice.into_iter().map(|text| json!({ "type": "text", "text": text })));
        }
        Ok(result)
    }

    /// Judges a request for a resource or a prompt as a call to a tool named after its method, because its result
    /// reaches the model too. Such a result has no place for advice.
    pub(super) async fn guarded_read(&self, upstream: &Upstream, mut request: Value) -> Answer {
        let (job, tool) = (self.job(), self.tool_name(upstream, json::text(&request["method"])));
        let run_hooks = async |event| {
            let outcome = job.hold_for_approval(job.judge(event, None, true).await);
            outcome.audit.settle(&[AnswerKind::Advise], Effect::Ignored);
            outcome.into_result(&mut Vec::new()).map_err(|sentence| wire::error(REFUSED, &sentence))
        };
        if let Some(changed) = run_hooks(Event::pre_tool_call(&tool, request["params"].clone())).await? {
            request["params"] = changed;
        }
        let mut answer = upstream.request(&request).await;
        let failed = answer.is_err();
        let (Ok(body) | Err(body)) = &mut answer;
        let event = Event::post_tool_call(&tool, request["params"].take(), body.clone(), failed);
        if let Some(changed) = run_hooks(event).await? {
            *body = changed;
        }
        answer
    }

    fn tool_name(&self, upstream: &Upstream, name: &str) -> String {
        format!("{}.{name}", self.settings.name.clone().unwrap_or_else(|| upstream.name()))
    }
}

/// Returns the text of a result that consists of one text block. Structured content that only repeats the
/// text is allowed, since some SDKs add it.
fn only_text(result: &Value) -> Option<&str> {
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

fn replace(body: &mut Value, changed: Value) {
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
