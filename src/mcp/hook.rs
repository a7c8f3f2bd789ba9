//! Calls an MCP server's tools as hooks, and parses their results into answers.

use std::{sync::Arc, time::Duration};

use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout_at};

use super::{
    connection::{CallError, Connection},
    server::Server,
    tool_result::ToolResult,
};
use crate::{
    confinement::{hook::Prepared, refusals::Remedy},
    types::{
        answer::{Answer, AnswerKind, Failure, Fault, parse_json},
        event::{Event, EventKind},
        javascript_json, json,
        quantity::Period,
        text,
    },
};

pub struct McpHook {
    pub server: Arc<Server>,
    /// The single tool that takes every event, instead of the conventional tool for each event.
    pub function: Option<String>,
    /// Whether a hook call restarts a server that has ended. This is false for a session's own server.
    pub restarts: bool,
}

pub struct ToolAnswer {
    pub answer: Answer,
    /// Whether the answer has `"permit": true`.
    pub permits: bool,
}

impl McpHook {
    pub fn tool(&self, kind: EventKind) -> &str {
        self.function.as_deref().unwrap_or(kind.tool())
    }

    /// Checks whether the tool gets the event and answers with a decision. Otherwise it gets `{}` and answers
    /// with text.
    pub fn decides(&self, kind: EventKind) -> bool {
        !kind.is_lifecycle() || self.tool(kind) != kind.tool()
    }

    /// Calls the tool for this event. `hook_event` is the event's JSON, including this hook's own fields.
    pub async fn call_tool(
        &self,
        event: &Event,
        hook_event: Value,
        mut meta: Map<String, Value>,
        time: Duration,
    ) -> Result<ToolAnswer, Fault> {
        let deadline = Instant::now() + time;
        let connection = if self.restarts {
            timeout_at(deadline, self.server.ensure_running(time))
                .await
                .unwrap_or(Err("it is still starting".to_owned()))
        } else {
            self.server.running().ok_or_else(|| self.server.why_down())
        };
        let connection = connection.map_err(Fault::unavailable)?;
        let (tool, decides) = (self.tool(event.kind), self.decides(event.kind));
        if !connection.has_tool(tool) {
            return Err(Fault::unavailable(self.missing_tool(tool, &connection)));
        }
        if let Some((watch, pass)) = self.server.jail_watch().zip(meta.get_mut("oz0/model")) {
            route_through_proxy(pass, &watch.prepared);
        }
        let gets_event = decides || event.kind.must_be_named();
        let arguments =
            if gets_event { Map::from_iter([("event".to_owned(), hook_event)]) } else { Map::new() };
        let stray_lines = connection.stray_output().lines;
        let Ok(result) = timeout_at(deadline, connection.call(tool, arguments.into(), meta)).await else {
            let mut fault = Fault::deadline(time);
            let stray = connection.stray_output();
            if stray.lines > stray_lines {
                fault.detail = format!("no answer was read within {}, and {}", Period(time), stray.advice());
            }
            if self.server.timed_out(&connection) {
                fault.detail += ", for the second time in a row, so the server was killed";
            }
            return Err(fault);
        };
        if !matches!(result, Err(CallError::Gone(_))) {
            self.server.answered();
        }
        let result = result.map_err(|error| match error {
            CallError::Gone(why) => Fault::unavailable(why),
            CallError::TooLarge => Fault::too_large(),
            CallError::Malformed(why) => Fault::invalid(why),
            CallError::Refused(why) => Fault::new(Failure::Error, why),
        })?;
        let ToolAnswer { answer, permits } = answer_of(result, event.kind, decides)?;
        if let Some(confinement) = &self.server.confinement
            && answer.value().is_some()
            && !self.server.may_modify()
        {
            confinement.jail.note_modify(&confinement.home);
        }
        Ok(ToolAnswer { answer: answer.validate(event, self.server.may_modify())?, permits })
    }

    /// Returns how many things the jail has refused the running server.
    pub async fn refusal_mark(&self) -> Option<usize> {
        let watch = self.server.running().and(self.server.jail_watch())?;
        Some(watch.refused().await.len())
    }

    /// Says what the jail has refused the server that matters. A jail reports each thing only once, so a server that
    /// was refused something after `mark` is replaced, and its next call is judged afresh.
    pub async fn refusal_since(&self, mark: Option<usize>) -> Option<String> {
        let watch = self.server.jail_watch()?;
        let refused = watch.refused().await;
        let (at_start, in_call) = refused.split_at(mark.unwrap_or_default().min(refused.len()));
        let mut refusals = watch.prepared.weigh(in_call);
        let is_spoilt = !refusals.is_empty();
        for refusal in watch.prepared.weigh(at_start) {
            if !refusals.contains(&refusal) {
                refusals.push(refusal);
            }
        }
        if is_spoilt || refusals.iter().any(|refusal| refusal.remedy == Remedy::Done) {
            self.server.renew();
        }
        watch.prepared.sentence(&refusals)
    }

    /// Returns the message for a server that lacks the tool for an event.
    fn missing_tool(&self, tool: &str, connection: &Connection) -> String {
        let names = connection.tool_names();
        let listed = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        let listed = text::one_line(&text::clip(&listed, 300));
        if self.function.is_none() && self.server.lacks_hook_tools() {
            format!(
                "the server lists no hook tool, such as `{tool}` (its tools: {listed}); give it one, or name its tool in `call`"
            )
        } else {
            format!("the server has no tool `{tool}` (its tools: {listed}); check `call` and `events`")
        }
    }
}

/// Rewrites the gateway's addresses to the one port that a jailed server reaches.
fn route_through_proxy(pass: &mut Value, prepared: &Prepared) {
    let Some(Ok(port)) = json::text(&pass["url"]).rsplit(':').next().map(str::parse::<u16>) else { return };
    let [old, new] = [port, prepared.gateway_port(port)].map(|port| format!("http://127.0.0.1:{port}"));
    for value in pass.as_object_mut().into_iter().flat_map(Map::values_mut) {
        if let Some(path) = json::text(value).strip_prefix(&old) {
            *value = format!("{new}{path}").into();
        }
    }
}

pub fn answer_of(result: ToolResult, kind: EventKind, decides: bool) -> Result<ToolAnswer, Fault> {
    let ToolResult { text, structured, is_error } = result;
    if is_error {
        return Err(Fault::new(Failure::Error, text));
    }
    if !decides {
        return Ok(ToolAnswer { answer: Answer::Text(text), permits: false });
    }
    let structured = structured.map(|mut content| match content.get_mut("result") {
        // The Python SDK wraps a return value in `result` unless its declared type is an object.
        Some(inner) if inner.get("decision").is_some() => inner.take(),
        _ => content,
    });
    let object = match structured.filter(|content| content.get("decision").is_some()) {
        Some(content) if content.to_string().len() > json::SIZE_LIMIT => return Err(Fault::too_large()),
        Some(content) => content,
        None if text.len() > json::SIZE_LIMIT => return Err(Fault::too_large()),
        // A hook that shortens a text for its reason may cut a surrogate pair in half.
        None => javascript_json::parse(&text).or_else(|_| parse_json(&text))?,
    };
    let permits = object["permit"] == true;
    let answer = match decision_in(object, kind)? {
        Answer::Allow => Answer::Allow,
        other if kind.is_lifecycle() => Answer::Text(other.text().to_owned()),
        other => other,
    };
    Ok(ToolAnswer { answer, permits })
}

fn decision_in(mut object: Value, kind: EventKind) -> Result<Answer, Fault> {
    let shape = || {
        let example = json!({ "decision": "allow | advise | deny | modify | escalate", "reason": "…" });
        Fault::invalid(format!("its answer is not of the form {example}"))
    };
    let name: AnswerKind = match &object["decision"] {
        Value::Null if object["permit"] == true => AnswerKind::Allow,
        name => name.as_str().ok_or_else(shape)?.parse().map_err(Fault::invalid)?,
    };
    let reason = match &object["reason"] {
        Value::Null => String::new(),
        reason => reason.as_str().ok_or_else(shape)?.to_owned(),
    };
    let value = kind
        .value_key()
        .and_then(|key| object.get_mut(key))
        .map(Value::take)
        .filter(|value| !value.is_null());
    Ok(match (name, value) {
        (AnswerKind::Allow, _) => Answer::Allow,
        (AnswerKind::Advise, _) => Answer::Advise(reason),
        (AnswerKind::Deny, _) => Answer::Deny(reason),
        (AnswerKind::Escalate, value) => Answer::Escalate { reason, value },
        (AnswerKind::Modify, Some(value)) => Answer::Modify { value, reason },
        (AnswerKind::Modify, None) => {
            return Err(Fault::invalid(format!(
                "`modify` needs the new value under `{}`",
                kind.value_key().unwrap_or("a key")
            )));
        }
        (AnswerKind::Text, _) => return Err(shape()),
    })
}
