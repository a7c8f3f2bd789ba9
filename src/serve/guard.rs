//! Applies the hooks' answers to a tool's result, and guards what else the upstream says to the client.

use serde_json::{Value, json};

use super::{
    judgement::{Judgement, judge_without_advice, only_text, replace, with_advice},
    server::Server,
};
use crate::{
    mcp::wire::{self, Answer},
    services::secrets::KnownSecrets,
    types::{
        event::{Event, EventKind},
        json,
    },
};

impl Server {
    pub(super) fn tool_name(&self, name: &str) -> String {
        let source = self.settings.name.clone().or_else(|| Some(self.upstream.get()?.name()));
        format!("{}.{name}", source.unwrap_or_default())
    }

    /// Returns what the client gets of a tool's answer. `earlier_advice` is that of the `pre_tool_call` hooks.
    pub(super) fn apply(
        &self,
        mut answer: Answer,
        judgement: Judgement,
        earlier_advice: &[String],
    ) -> Answer {
        match (judgement.value, &mut answer) {
            (Ok(changed), Ok(body) | Err(body)) => {
                // The hooks were shown only the text of such a result, and not its `_meta` or annotations.
                if only_text(body).is_some() {
                    self.mask_except(body, &["content", "structuredContent", "isError"]);
                    self.mask_except(&mut body["content"][0], &["type", "text"]);
                }
                if let Some(changed) = changed {
                    replace(body, changed);
                }
            }
            (Err(sentence), _) => answer = Ok(wire::text_result(&sentence, true)),
        }
        answer.map(|result| with_advice(result, earlier_advice.iter().cloned().chain(judgement.advice)))
    }

    /// Judges what the upstream asks of the client, as the result of a tool that is named after the method. Its
    /// text goes to a model or a person, and may hold whatever the running tool has read.
    pub(super) async fn judge_input(&self, mut request: Value) -> Answer {
        let method = json::text(&request["method"]).to_owned();
        let mut params = wire::take(&mut request, "params").unwrap_or_default();
        if params.is_object() && method != "roots/list" && !method.starts_with("tasks/") {
            let event = Event::post_tool_call(&self.tool_name(&method), json!({}), params.clone(), false);
            params = judge_without_advice(&self.job(), event).await?.unwrap_or(params);
        }
        Ok(if params.is_null() {
            json!({ "method": method })
        } else {
            json!({ "method": method, "params": params })
        })
    }

    /// Hides secrets in something that no hook sees, such as a progress message, if any hook watches results.
    pub(super) fn mask(&self, value: &mut Value) {
        let job = self.job();
        if job.has_hooks_for(EventKind::PostToolCall) {
            let masked = KnownSecrets::load(&job.settings().secrets).redact_json(value);
            *value = json::parse(&masked).unwrap_or_default();
        }
    }

    /// Masks each field of an object but these, and the whole of any other value.
    pub(super) fn mask_except(&self, value: &mut Value, kept: &[&str]) {
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                for (_, field) in fields.iter_mut().filter(|(key, _)| !kept.contains(&key.as_str())) {
                    self.mask(field);
                }
            }
            other => self.mask(other),
        }
    }
}
