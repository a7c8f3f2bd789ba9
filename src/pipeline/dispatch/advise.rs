//! Advisory events: all hooks at once, answers in order, and every failure open.

use std::sync::Arc;

use futures::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::call::call_hook;
use crate::{
    pipeline::{
        messages,
        outcome::{Call, Outcome, Verdict},
        state::{event::PreparedEvent, job::JobState},
    },
    types::{answer::Answer, event::Event},
};

/// What the hooks say, as messages for the model.
pub async fn run(job: &Arc<JobState>, event: Event) -> Outcome {
    let kind = event.kind;
    let (texts, calls) = call_all(job, event).await;
    let messages = texts.iter().map(|(hook, text)| messages::report(kind, hook, text, None)).collect();
    Outcome { messages, calls, ..Outcome::new(Verdict::Allow) }
}

/// Gives each hook's name with its text, for those that texts something, and every call.
pub async fn call_all(job: &Arc<JobState>, event: Event) -> (Vec<(String, String)>, Vec<Call>) {
    let prepared = Arc::new(PreparedEvent::new(event));
    let hooks: Vec<_> = job.hook_set.hooks.iter().filter(|hook| hook.may_take(&prepared.event)).collect();
    let results = match hooks[..] {
        [only] => vec![Box::pin(call_hook(job, only, &prepared)).await],
        // Tasks of their own, so that hooks which compute run side by side.
        _ => {
            let tasks = hooks.into_iter().map(|hook| {
                let (job, prepared, hook) = (job.clone(), prepared.clone(), hook.clone());
                AbortOnDropHandle::new(tokio::spawn(async move { call_hook(&job, &hook, &prepared).await }))
            });
            join_all(tasks).await.into_iter().map(|joined| joined.ok().flatten()).collect()
        }
    };
    let (mut texts, mut calls) = (Vec::new(), Vec::new());
    for result in results.into_iter().flatten() {
        if matches!(result.answer, Ok(Answer::Text(_) | Answer::Advise(_))) && !result.call.monitor {
            // The call's copy has the known secrets taken out.
            texts.extend(result.call.reason.clone().map(|text| (result.call.hook.clone(), text)));
        }
        calls.push(result.call);
    }
    (texts, calls)
}
