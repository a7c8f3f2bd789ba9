//! Runs one of the model's tool calls. The order is: the agent's own checks, the `pre_tool_call` hooks, the
//! `permission_request` hooks, the permission prompt, the tool, and the `post_tool_call` hooks. A hook's permit
//! skips the prompt.

use serde_json::{Value, json};
use tokio::time::timeout;

use super::{chat::Chat, instructions::skills, prompt_job::PromptJob, transcript, view::Progress};
use crate::{
    pipeline::messages,
    provider::conversation::{ToolCall, Turn},
    types::{
        event::{Event, EventKind},
        quantity::Period,
        text,
    },
};

impl Chat {
    /// Makes the call at `index` of the model's last turn, and records its result there.
    pub async fn call_tool(&mut self, job: &mut PromptJob, index: usize, mut call: ToolCall) {
        self.view.show(Progress::CallRequested(&call));
        let mut advice = Vec::new();
        let outcome = self.run_guarded(job, &mut call, &mut advice).await;
        self.reports.extend(advice);
        let (failed, Ok(whole) | Err(whole)) = (outcome.is_err(), outcome);
        let whole = if whole.trim().is_empty() { "(no output)" } else { &whole };
        let result = text::clip_middle(whole, self.settings.result_limit);
        self.view.show(Progress::Ended { call: &call, result: &result, failed });
        if let Some(Turn::Assistant(turn)) = self.turns.last_mut()
            && let Some(exchange) = turn.exchanges.get_mut(index)
        {
            (exchange.result, exchange.failed) = (result.to_string(), failed);
        }
        self.record(&job.current().await, || transcript::result(&call, &result, failed));
    }

    async fn run_guarded(
        &self,
        job: &mut PromptJob,
        call: &mut ToolCall,
        advice: &mut Vec<String>,
    ) -> Result<String, String> {
        let tool = self.tools.find(&call.name).ok_or_else(|| format!("unknown tool: {}", call.name))?;
        if !call.arguments.is_object() {
            return Err("The call was not made: its arguments are not a JSON object.".to_owned());
        }
        let id = Value::from(call.id.as_str());
        let skills = self.skills.as_ref().filter(|_| call.name == skills::TOOL);
        let mut run_hooks = async |event| {
            let mut event = self.describe(event).with("call_id", id.clone());
            if let Some(actions) = skills.and_then(|skills| skills.actions(event.get("arguments"))) {
                event = event.with("actions", actions);
            }
            let outcome = job.current().await.dispatch(event).await;
            let is_permitted = outcome.permit;
            outcome.into_result(advice).map(|changed| (changed, is_permitted))
        };
        let before = Event::pre_tool_call(&tool.qualified, call.arguments.clone());
        let refusal = messages::held(&before, "the person did not permit it.");
        let (changed, mut is_permitted) = run_hooks(before).await?;
        if let Some(arguments) = changed {
            call.arguments = arguments;
        }
        // A skill is part of the instructions, which are read without asking.
        is_permitted |= skills.is_some();
        if !is_permitted && !self.view.permits_all() {
            let request = Event::new(EventKind::PermissionRequest, json!({ "tool": tool.qualified }));
            (_, is_permitted) = run_hooks(request.with("arguments", call.arguments.clone())).await?;
        }
        if !is_permitted {
            let notify = async {
                if self.asks_person {
                    let message = format!("hookcage needs your permission to use {}", call.name);
                    let fields = json!({ "kind": "permission_prompt", "title": "Permission needed", "message": message });
                    // No hook can hold this event.
                    let _ = run_hooks(Event::new(EventKind::Notification, fields)).await;
                }
            };
            let (answer, ()) =
                tokio::join!(timeout(self.settings.permission_timeout, self.view.permits(call)), notify);
            if !answer.unwrap_or(false) {
                return Err(refusal);
            }
        }
        self.view.show(Progress::Running(call));
        let limit = self.settings.tool_timeout;
        let ran = timeout(limit, tool.runner.run(&tool.bare, call.arguments.clone())).await;
        let ran = ran.unwrap_or_else(|_| Err(format!("The tool did not answer within {}.", Period(limit))));
        let (failed, Ok(mut result) | Err(mut result)) = (ran.is_err(), ran);
        let after =
            Event::post_tool_call(&tool.qualified, call.arguments.clone(), result.as_str().into(), failed);
        if let (Some(Value::String(changed)), _) = run_hooks(after).await? {
            result = changed;
        }
        if failed { Err(result) } else { Ok(result) }
    }
}
