//! The tool-call hooks, around each call to the upstream.

use serde_json::{Value, json};

use super::{
    server::Server,
    upstream::Upstream,
    wire::{self, Answer},
};
use crate::types::{event::Event, json};

impl Server {
    pub(super) async fn guarded_call(&self, upstream: &Upstream, mut request: Value) -> Answer {
        let Some(name) = request["params"]["name"].as_str() else {
            return Err(wire::error(-32602, "the call names no tool"));
        };
        let tool = format!("{}.{name}", self.settings.name.clone().unwrap_or_else(|| upstream.name()));
        let (job, mut advice) = (self.job(), Vec::new());
        let mut judge =
            async |event| job.hold_for_approval(job.dispatch(event).await).into_result(&mut advice);
        let made = async {
            let mut arguments = Some(request["params"]["arguments"].clone())
                .filter(|given| !given.is_null())
                .unwrap_or(json!({}));
            if let Some(changed) = judge(Event::pre_tool_call(&tool, arguments.clone())).await? {
                (request["params"]["arguments"], arguments) = (changed.clone(), changed);
            }
            // A call that runs as a task gives its result later, by a way that no hook sees.
            request["params"].as_object_mut().map(|params| params.shift_remove("task"));
            let mut answer = upstream.request(&request).await;
            let failed = answer.as_ref().map_or(true, |result| result["isError"] == true);
            let (Ok(body) | Err(body)) = &mut answer;
            if let Some(changed) = judge(Event::post_tool_call(&tool, arguments, shown(body), failed)).await?
            {
                replace(body, changed);
            }
            Ok(answer)
        };
        let mut result =
            made.await.unwrap_or_else(|sentence: String| Ok(wire::text_result(&sentence, true)))?;
        if let Some(content) = result.get_mut("content").and_then(Value::as_array_mut) {
            content.extend(advice.into_iter().map(|text| json!({ "type": "text", "text": text })));
        }
        Ok(result)
    }
}

/// The text of a result that says nothing else. Some SDKs repeat it as structured content.
fn only_text(result: &Value) -> Option<&str> {
    let [block] = json::items(&result["content"]) else { return None };
    let text = block["text"].as_str()?;
    let repeats = |fields: &serde_json::Map<_, Value>| fields.values().all(|value| value == text);
    result
        .get("structuredContent")
        .is_none_or(|content| content.as_object().is_some_and(repeats))
        .then_some(text)
}

/// What hooks see: the text if that is all, and else the whole result, or the whole error.
fn shown(body: &Value) -> Value {
    only_text(body).map_or_else(|| body.clone(), Value::from)
}

fn replace(body: &mut Value, changed: Value) {
    if !changed.is_string() {
        *body = changed;
        return;
    }
    let repeats = body.get_mut("structuredContent").and_then(Value::as_object_mut);
    repeats.into_iter().flat_map(|fields| fields.values_mut()).for_each(|value| *value = changed.clone());
    body["content"][0]["text"] = changed;
}
