//! Runs the hooks of an advisory event concurrently, and collects their answers in config order. A hook's
//! failure never blocks the event.

use std::sync::Arc;

use futures::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::{call::call_hook, holding};
use crate::{
    pipeline::{
        audit_trail::{AuditTrail, Effect},
        messages,
        outcome::{Call, Outcome, Verdict},
        state::{event::PreparedEvent, job::JobState},
    },
    types::{
        answer::{Answer, AnswerKind},
        event::{Event, EventKind},
    },
};

/// The answers whose text goes to the model.
pub const TEXTS: [AnswerKind; 2] = [AnswerKind::Text, AnswerKind::Advise];

/// Runs the hooks, and returns their texts as messages for the model.
pub async fn run(job: &Arc<JobState>, event: Event) -> Outcome {
    let (kind, audit) = (event.kind, AuditTrail::default());
    let (texts, calls) = call_all(job, event, &audit).await;
    // No model reads anything after the session's end.
    if kind != EventKind::SessionEnd {
        audit.settle(&TEXTS, Effect::Obeyed);
    }
    let messages = texts.iter().map(|(hook, text)| messages::report(kind, hook, text, None)).collect();
    let mut outcome = Outcome { messages, calls, audit, ..Outcome::new(Verdict::Allow) };
    if kind.is_stop() {
        holding::record_objections(job, kind, &mut outcome);
    }
    outcome
}

/// Calls every hook that takes the event. Returns the name and text of each hook that answered with text and
/// is not in monitor mode, and the list of all calls.
pub async fn call_all(
    job: &Arc<JobState>,
    event: Event,
    audit: &AuditTrail,
) -> (Vec<(String, String)>, Vec<Call>) {
    let prepared = Arc::new(PreparedEvent::new(event));
    let hooks: Vec<_> = job.hook_set.hooks.iter().filter(|hook| hook.may_take(&prepared.event)).collect();
    let results = match hooks[..] {
        [only] => vec![Box::pin(call_hook(job, only, &prepared, audit)).await],
        // Each hook gets its own task, so that CPU-bound hooks run in parallel.
        _ => {
            let tasks = hooks.into_iter().map(|hook| {
                let (job, prepared, hook, audit) =
                    (job.clone(), prepared.clone(), hook.clone(), audit.clone());
                AbortOnDropHandle::new(tokio::spawn(async move {
                    call_hook(&job, &hook, &prepared, &audit).await
                }))
            });
            join_all(tasks).await.into_iter().map(|joined| joined.ok().flatten()).collect()
        }
    };
    let (mut texts, mut calls) = (Vec::new(), Vec::new());
    for result in results.into_iter().flatten() {
        if matches!(result.answer, Ok(Answer::Text(_) | Answer::Advise(_))) && !result.call.monitor {
            // Use the text in `call.reason`, which has known secrets redacted.
            texts.extend(result.call.reason.clone().map(|text| (result.call.hook.clone(), text)));
        }
        calls.push(result.call);
    }
    (texts, calls)
}
