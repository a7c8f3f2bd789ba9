//! Passes a task's state to the client. Every message that can hold the task's result goes through the hooks here.

use serde_json::{Map, Value, json};

use super::{
    judgement,
    route::Route,
    server::Server,
    task_table::{Entry, TASKS_LIMIT, Task},
};
use crate::{
    mcp::{
        task::TaskForm,
        wire::{self, Answer, code, meta},
    },
    types::{digest, event::EventKind, json},
};

/// The fields of a task's state that hold none of the tool's output. Fields that are not known are dropped.
const PLAIN_KEYS: [&str; 8] =
    ["taskId", "status", "createdAt", "lastUpdatedAt", "ttl", "ttlMs", "pollInterval", "pollIntervalMs"];

impl Route<'_> {
    /// Handles a request whose method begins with `tasks/`.
    pub(super) async fn task_request(&self, params: Value) -> Answer {
        let (server, method, id) = (self.server, &*self.exchange.method, params["taskId"].clone());
        let mut answer = match (method, server.tasks.get(&id)) {
            ("tasks/list", _) => return Ok(server.judge_list(self.forward(params).await?).await),
            ("tasks/result", Some(Entry::Upstream(task))) => {
                server.judge_outcome(&task, self.forward(params).await).await
            }
            (_, Some(Entry::Upstream(task))) => match self.forward(params).await {
                Ok(state) => Ok(server.judge_state(&task, state).await),
                Err(mut error) => {
                    server.mask(&mut error);
                    Err(error)
                }
            },
            ("tasks/result", Some(Entry::Denied { result, .. })) => Ok(result),
            ("tasks/get", Some(Entry::Denied { state, .. })) => Ok(state),
            (_, Some(Entry::Denied { .. })) => Err(wire::error(code::INVALID_PARAMS, "the task has ended")),
            (_, None) => {
                let why = format!(
                    "this task is none of the last {TASKS_LIMIT} that began through this process of hookcage, so \
                     hooks cannot tell which call it belongs to; make the call again"
                );
                Err(wire::error(code::INVALID_PARAMS, &why))
            }
        };
        if let (Ok(result), "tasks/result") = (&mut answer, method) {
            wire::object_at(result, "_meta").insert(meta::RELATED_TASK.to_owned(), json!({ "taskId": id }));
        }
        answer
    }
}

impl Server {
    /// Returns the result of `tools/call` that hands a task to the client.
    pub(super) async fn judge_handle(&self, task: &Task, form: TaskForm, state: Value) -> Value {
        let mut state = self.judge_state(task, state).await;
        match form {
            TaskForm::Core => json!({ "task": state }),
            TaskForm::Extension => {
                state["resultType"] = "task".into();
                state
            }
        }
    }

    async fn judge_list(&self, mut page: Value) -> Value {
        let mut states = Vec::new();
        for state in json::items(&page["tasks"]) {
            if let Some(Entry::Upstream(task)) = self.tasks.get(&state["taskId"]) {
                states.push(self.judge_state(&task, state.clone()).await);
            }
        }
        let mut listed = json!({ "tasks": states });
        wire::object(&mut listed)
            .extend(wire::take(&mut page, "nextCursor").map(|cursor| ("nextCursor".to_owned(), cursor)));
        listed
    }

    /// Returns what the client gets of a task's state.
    pub(super) async fn judge_state(&self, task: &Task, mut state: Value) -> Value {
        let mut shown: Value =
            PLAIN_KEYS.iter().filter_map(|key| Some((*key, wire::take(&mut state, key)?))).collect();
        // A client may show this message to the model, and it often repeats the result.
        if let Some(message) = wire::take(&mut state, "statusMessage")
            && !self.job().has_hooks_for(EventKind::PostToolCall)
        {
            shown["statusMessage"] = message;
        }
        let [result, error, requests] = ["result", "error", "inputRequests"]
            .map(|key| wire::take(&mut state, key).filter(Value::is_object));
        let outcome = match (result.map(Ok).or(error.map(Err)), requests) {
            (Some(outcome), _) => self.judge_outcome(task, outcome).await,
            (None, Some(requests)) => match self.judge_inputs(task, json::fields(requests)).await {
                Ok(requests) => {
                    shown["inputRequests"] = requests.into();
                    return shown;
                }
                Err(denial) => Err(denial),
            },
            (None, None) => return shown,
        };
        match outcome {
            Ok(mut result) => {
                wire::object(&mut result).entry("resultType").or_insert("complete".into());
                (shown["status"], shown["result"]) = ("completed".into(), result);
            }
            Err(error) => (shown["status"], shown["error"]) = ("failed".into(), error),
        }
        shown
    }

    /// Runs the `post_tool_call` hooks on a task's result or error. What they hold is judged again at the next
    /// fetch, since a person may have approved it by then.
    pub(super) async fn judge_outcome(&self, task: &Task, mut outcome: Answer) -> Answer {
        let event = judgement::result_event(&task.call.tool, task.call.arguments.clone(), &mut outcome);
        let (Ok(body) | Err(body)) = &outcome;
        let key = digest::key(&[body.to_string().as_bytes()]);
        let mut judged = task.judged.lock().await;
        let judgement = match &judged.outcome {
            Some((earlier, judgement)) if *earlier == key => judgement.clone(),
            _ => judgement::judge(&self.job(), event).await,
        };
        judged.outcome = judgement.value.is_ok().then(|| (key, judgement.clone()));
        self.apply(outcome, judgement, &task.call.advice)
    }

    async fn judge_inputs(
        &self,
        task: &Task,
        mut requests: Map<String, Value>,
    ) -> Result<Map<String, Value>, Value> {
        let mut judged = task.judged.lock().await;
        for (key, request) in &mut requests {
            *request = match judged.inputs.get(key) {
                Some(earlier) => earlier.clone(),
                None => self.judge_input(request.take()).await?,
            };
            judged.inputs.insert(key.clone(), request.clone());
        }
        Ok(requests)
    }
}
