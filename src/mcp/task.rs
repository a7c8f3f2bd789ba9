//! Waits for the result of a call that a server runs as a task.

use std::{collections::HashSet, time::Duration};

use serde_json::{Value, json};

use super::{
    channel::{Reply, RequestError},
    peer::Peer,
    round_trips::Inputs,
    wire::{self, meta},
};
use crate::types::json;

const DEFAULT_POLL_MILLIS: f64 = 250.0;
const POLL_MILLIS: (f64, f64) = (10.0, 30_000.0);

#[derive(Clone, Copy, PartialEq)]
pub enum TaskForm {
    /// The form of version 2025-11-25, in which `tasks/result` waits for the result.
    Core,
    /// The form of the tasks extension, in which `tasks/get` holds the result once there is one.
    Extension,
}

/// Returns the form and the state of the task, if a result is a task's handle.
pub fn task_in(result: &Value) -> Option<(TaskForm, &Value)> {
    let (form, state) = if result["task"].is_object() {
        (TaskForm::Core, &result["task"])
    } else {
        (TaskForm::Extension, result)
    };
    let is_handle = result["resultType"] == "task"
        || form == TaskForm::Core && json::items(&result["content"]).is_empty();
    (is_handle && state["taskId"].is_string()).then_some((form, state))
}

/// Cancels the task if it is dropped unfinished.
struct Running<'a> {
    peer: &'a Peer,
    params: Value,
    is_finished: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            let cancel = self.peer.request("tasks/cancel", self.params.take());
            if let Ok(runtime) = tokio::runtime::Handle::try_current() {
                runtime.spawn(cancel.reply());
            }
        }
    }
}

/// Returns `result` itself, or the task's result if it is a task's handle. `call` has the call's parameters.
pub async fn resolve(peer: &Peer, call: &Value, result: Value, inputs: &dyn Inputs) -> Reply {
    let Some((form, state)) = task_in(&result) else { return Ok(result) };
    let mut params = json!({ "taskId": state["taskId"] });
    if let Some(capabilities) = call["_meta"].get(meta::CAPABILITIES) {
        params["_meta"] = json!({ meta::CAPABILITIES: capabilities });
    }
    let mut task = Running { peer, params, is_finished: false };
    if form == TaskForm::Extension {
        return poll(&mut task, result, inputs).await;
    }
    let mut reply = peer.request("tasks/result", task.params.clone()).reply().await;
    task.is_finished = true;
    if let Ok(result) = &mut reply {
        wire::take_meta(result, meta::RELATED_TASK);
    }
    reply
}

async fn poll(task: &mut Running<'_>, mut state: Value, inputs: &dyn Inputs) -> Reply {
    let mut answered = HashSet::new();
    // A handle may say that the task has ended and still leave its outcome to `tasks/get`.
    let mut is_handle = true;
    loop {
        let status = json::text(&state["status"]).to_owned();
        task.is_finished = matches!(&*status, "completed" | "failed" | "cancelled");
        match &*status {
            "completed" if state["result"].is_object() => return Ok(state["result"].take()),
            "failed" if state["error"]["message"].is_string() && state["error"]["code"].is_i64() => {
                return Err(RequestError::Refused(state["error"].take()));
            }
            "working" | "input_required" => {}
            _ if is_handle => {}
            _ => {
                let said = state["statusMessage"].as_str().map(|said| format!(": {said:.500}"));
                let why = format!("its task is `{status:.50}` and has no result{}", said.unwrap_or_default());
                return Err(RequestError::Invalid(why));
            }
        }
        let mut requests = json::fields(state["inputRequests"].take());
        requests.retain(|key, _| answered.insert(key.clone()));
        if !requests.is_empty() {
            let mut update = task.params.clone();
            update["inputResponses"] = inputs.answer(requests).await?.into();
            task.peer.request("tasks/update", update).reply().await?;
        } else if !is_handle {
            let millis = state["pollIntervalMs"].as_f64().unwrap_or(DEFAULT_POLL_MILLIS);
            tokio::time::sleep(Duration::from_millis(millis.clamp(POLL_MILLIS.0, POLL_MILLIS.1) as u64))
                .await;
        }
        state = task.peer.request("tasks/get", task.params.clone()).reply().await?;
        is_handle = false;
    }
}
