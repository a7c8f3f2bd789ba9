//! Runs the tool-call hooks before and after each call to the upstream server.

use serde_json::{Value, json};

use super::{
    judgement::{self, Judgement},
    route::Route,
    task_table::Call,
    versions::CACHE_KEYS,
};
use crate::{
    mcp::{
        round_trips,
        task::{self, TaskForm},
        wire::{self, Answer, code},
    },
    types::event::Event,
};

/// The parameters that belong to the protocol, and differ between two tries of the same request.
const PROTOCOL_KEYS: [&str; 3] = ["_meta", "inputResponses", "requestState"];

impl Route<'_> {
    pub(super) async fn guarded_call(&self, mut params: Value) -> Answer {
        let Some(name) = params["name"].as_str() else {
            return Err(wire::error(code::INVALID_PARAMS, "the call names no tool"));
        };
        let (server, tool) = (self.server, self.server.tool_name(name));
        let (job, client_form) = (server.job(), self.task_form_of_client(&params));
        let mut arguments =
            Some(params["arguments"].clone()).filter(|given| !given.is_null()).unwrap_or(json!({}));
        let Judgement { value, advice } =
            judgement::judge(&job, Event::pre_tool_call(&tool, arguments.clone())).await;
        match value {
            Ok(None) => {}
            Ok(Some(changed)) => (params["arguments"], arguments) = (changed.clone(), changed),
            Err(sentence) => {
                let denial = judgement::with_advice(wire::text_result(&sentence, true), advice);
                let expects_task = client_form == Some(TaskForm::Core) && self.peer.takes_task_requests();
                return Ok(if expects_task { server.tasks.add_denied(denial) } else { denial });
            }
        }
        let mut answer = self.forward_with_inputs(&mut params).await;
        if let Ok(result) = &answer
            && let Some((form, state)) = task::task_in(result)
        {
            let call = Call { tool: tool.clone(), arguments: arguments.clone(), advice: advice.clone() };
            let task = server.tasks.add(&state["taskId"], call);
            if client_form == Some(form) {
                return Ok(server.judge_handle(&task, form, state.clone()).await);
            }
            let outcome = self.wait(task::resolve(&self.peer, &params, result.clone(), self)).await;
            return server.judge_outcome(&task, outcome).await;
        }
        let judgement = judgement::judge(&job, judgement::result_event(&tool, arguments, &mut answer)).await;
        server.apply(answer, judgement, &advice)
    }

    /// Returns the form of task that the client is ready to get for this call.
    fn task_form_of_client(&self, params: &Value) -> Option<TaskForm> {
        if self.exchange.is_stateless {
            round_trips::offers_tasks(params).then_some(TaskForm::Extension)
        } else {
            params["task"].is_object().then_some(TaskForm::Core)
        }
    }

    /// Judges a request for a resource or a prompt as a call to a tool named after its method, because its result
    /// reaches the model too.
    pub(super) async fn guarded_read(&self, mut params: Value) -> Answer {
        let (job, tool) = (self.server.job(), self.server.tool_name(&self.exchange.method));
        wire::object(&mut params).shift_remove("task");
        let protocol_fields = take_all(&mut params, &PROTOCOL_KEYS);
        let before = Event::pre_tool_call(&tool, params.clone());
        let arguments = judgement::judge_without_advice(&job, before).await?.unwrap_or(params);
        let mut params = arguments.clone();
        wire::object(&mut params).extend(protocol_fields);
        let mut answer = match self.forward_with_inputs(&mut params).await {
            Ok(result) => self.wait(task::resolve(&self.peer, &params, result, self)).await,
            failed => failed,
        };
        let failed = answer.is_err();
        let (Ok(body) | Err(body)) = &mut answer;
        judgement::strip_version_fields(body);
        let cache_fields = take_all(body, &CACHE_KEYS);
        let after = Event::post_tool_call(&tool, arguments, body.clone(), failed);
        if let Some(changed) = judgement::judge_without_advice(&job, after).await? {
            *body = changed;
        }
        wire::object(body).extend(cache_fields);
        answer
    }
}

fn take_all(value: &mut Value, keys: &[&str]) -> Vec<(String, Value)> {
    keys.iter().filter_map(|key| Some(((*key).to_owned(), wire::take(value, key)?))).collect()
}
