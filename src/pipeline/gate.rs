//! The stop budget: how often objections may send the model back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    job::JobState,
    messages,
    moment::PreparedEvent,
    outcome::{Outcome, Verdict},
    round,
};
use crate::types::{
    event::{Event, EventKind},
    text,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StopBudget {
    pub rejections: u32,
    /// Whether the model was sent back and has called no tool since.
    pub sent_back: bool,
}

/// `reminder` is an objection of the agent's own, with its name.
pub async fn stop(work: &Arc<JobState>, mut event: Event, reminder: Option<(&str, &str)>) -> Outcome {
    let rules = work.hook_set.settings.stop;
    if rules.max_rejections == 0 {
        return Outcome::new(Verdict::Allow);
    }
    let budget = work.session.memory().budget;
    event.fill("rejections", || budget.rejections.into());
    let so_far = event.get("rejections").as_u64().map_or(0, |count| u32::try_from(count).unwrap_or(u32::MAX));
    // Hooks are result even when the budget is spent: only they know whether an objection still stands.
    let (mut objections, calls) = round::run(work, Arc::new(PreparedEvent::new(event))).await;
    let overruled = match so_far >= rules.max_rejections {
        true => Some(format!("the stop budget of {} is spent", rules.max_rejections)),
        false => (rules.accept_repeat && budget.sent_back).then(|| "the model ended again".to_owned()),
    };
    if let Some(why) = overruled {
        for call in calls.iter().filter(|call| objections.iter().any(|(hook, _)| *hook == call.hook)) {
            let text = text::one_line(&text::clip(call.reason.as_deref().unwrap_or_default(), 500));
            work.session
                .tell(&format!("The turn ends over an objection of hook {}, since {why}: {text}", call.hook));
        }
        return Outcome { calls, ..Outcome::new(Verdict::Allow) };
    }
    objections.extend(reminder.map(|(name, text)| (name.to_owned(), text.to_owned())));
    if objections.is_empty() {
        return Outcome { calls, ..Outcome::new(Verdict::Allow) };
    }
    work.session.memory().budget = StopBudget { rejections: so_far + 1, sent_back: true };
    let left = Some(rules.max_rejections - so_far - 1);
    let messages =
        objections.iter().map(|(hook, text)| messages::report(EventKind::Stop, hook, text, left)).collect();
    Outcome { messages, calls, ..Outcome::new(Verdict::Object) }
}
