//! Advisory events: all hooks at once, answers in order, and every failure open.

use std::sync::Arc;

use futures::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::{
    job::JobState,
    messages,
    moment::PreparedEvent,
    outcome::{Call, Outcome, Verdict},
};
use crate::types::{answer::Answer, event::Event};

/// What the hooks say, as messages for the model.
pub async fn advice(work: &Arc<JobState>, event: Event) -> Outcome {
    let kind = event.kind;
    let (said, calls) = run(work, Arc::new(PreparedEvent::new(event))).await;
    let messages = said.iter().map(|(hook, text)| messages::report(kind, hook, text, None)).collect();
    Outcome { messages, calls, ..Outcome::new(Verdict::Allow) }
}

/// Gives each hook's name with its text, for those that said something, and every call.
pub async fn run(work: &Arc<JobState>, prepared: Arc<PreparedEvent>) -> (Vec<(String, String)>, Vec<Call>) {
    let hooks: Vec<_> = work.hook_set.hooks.iter().filter(|hook| hook.may_take(&prepared.event)).collect();
    let result = match hooks[..] {
        [only] => vec![Box::pin(prepared.call_hook(work, only)).await],
        // Tasks of their own, so that hooks which compute run side by side.
        _ => {
            let tasks = hooks.into_iter().map(|hook| {
                let (work, prepared, hook) = (work.clone(), prepared.clone(), hook.clone());
                AbortOnDropHandle::new(tokio::spawn(async move { prepared.call_hook(&work, &hook).await }))
            });
            join_all(tasks).await.into_iter().map(|joined| joined.ok().flatten()).collect()
        }
    };
    let (mut said, mut calls) = (Vec::new(), Vec::new());
    for result in result.into_iter().flatten() {
        if matches!(result.answer, Ok(Answer::Text(_) | Answer::Advise(_))) && !result.call.monitor {
            // The call's copy has the known secrets taken out.
            said.extend(result.call.reason.clone().map(|text| (result.call.hook.clone(), text)));
        }
        calls.push(result.call);
    }
    (said, calls)
}
