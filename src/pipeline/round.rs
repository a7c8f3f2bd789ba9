//! Advisory events: all hooks at once, answers in order, and every failure open.

use std::sync::Arc;

use futures::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::{
    job::Work,
    moment::Moment,
    outcome::{Call, Outcome, Verdict},
    wording,
};
use crate::types::{answer::Answer, event::Event};

/// What the hooks say, as messages for the model.
pub async fn advice(work: &Arc<Work>, event: Event) -> Outcome {
    let kind = event.kind;
    let (said, calls) = run(work, Arc::new(Moment::new(event))).await;
    let messages = said.iter().map(|(hook, text)| wording::report(kind, hook, text, None)).collect();
    Outcome { messages, calls, ..Outcome::new(Verdict::Allow) }
}

/// Gives each hook's name with its text, for those that said something, and every call.
pub async fn run(work: &Arc<Work>, moment: Arc<Moment>) -> (Vec<(String, String)>, Vec<Call>) {
    let hooks: Vec<_> = work.roster.hooks.iter().filter(|hook| hook.may_take(&moment.event)).collect();
    let heard = match hooks[..] {
        [only] => vec![Box::pin(moment.consult(work, only)).await],
        // Tasks of their own, so that hooks which compute run side by side.
        _ => {
            let tasks = hooks.into_iter().map(|hook| {
                let (work, moment, hook) = (work.clone(), moment.clone(), hook.clone());
                AbortOnDropHandle::new(tokio::spawn(async move { moment.consult(&work, &hook).await }))
            });
            join_all(tasks).await.into_iter().map(|joined| joined.ok().flatten()).collect()
        }
    };
    let (mut said, mut calls) = (Vec::new(), Vec::new());
    for heard in heard.into_iter().flatten() {
        if matches!(heard.answer, Ok(Answer::Text(_) | Answer::Advise(_))) && !heard.call.monitor {
            // The call's copy has the known secrets taken out.
            said.extend(heard.call.reason.clone().map(|text| (heard.call.hook.clone(), text)));
        }
        calls.push(heard.call);
    }
    (said, calls)
}
