//! Runs the stop hooks, and decides within the stop budget whether the model goes back to work.

use std::sync::Arc;

use super::{advise, holding};
use crate::{
    pipeline::{
        audit_trail::{AuditTrail, Effect},
        messages,
        outcome::{Outcome, Verdict},
        state::job::JobState,
    },
    types::{
        event::{Event, EventKind},
        text,
    },
};

/// Runs the hooks of a stop event. `reminder` is the name and text of the agent's own objection, if it has
/// one.
pub async fn run(job: &Arc<JobState>, mut event: Event, reminder: Option<(&str, &str)>) -> Outcome {
    let rules = job.hook_set.settings.stop;
    if rules.max_rejections == 0 {
        return Outcome::new(Verdict::Allow);
    }
    let kind = event.kind;
    let subagent = (kind == EventKind::SubagentStop).then(|| event.subagent().unwrap_or_default().to_owned());
    let budget = match &subagent {
        Some(subagent) => job.session.memory().subagent_budgets.get(subagent),
        None => job.session.memory().budget,
    };
    event.fill("rejections", || budget.rejections().into());
    event.earlier_rejections = budget.earlier();
    let so_far = event.get("rejections").as_u64().map_or(0, |count| u32::try_from(count).unwrap_or(u32::MAX));
    let mut budget = budget.with_rejections(so_far);
    let audit = AuditTrail::default();
    // Hooks run even when the budget is spent, because only they know whether they still object.
    let (mut objections, calls) = advise::call_all(job, event, &audit).await;
    if objections.is_empty() && reminder.is_none() {
        return Outcome { calls, audit, ..Outcome::new(Verdict::Allow) };
    }
    match budget.reject(rules) {
        Ok(left) => {
            match &subagent {
                Some(subagent) => job.session.memory().subagent_budgets.set(subagent, budget),
                None => job.session.memory().budget = budget,
            }
            audit.settle(&advise::TEXTS, Effect::Obeyed);
            objections.extend(reminder.map(|(name, text)| (name.to_owned(), text.to_owned())));
            let report = |(hook, text): &(String, String)| messages::report(kind, hook, text, Some(left));
            let messages = objections.iter().map(report).collect();
            let mut outcome = Outcome { messages, calls, audit, ..Outcome::new(Verdict::Object) };
            holding::record_objections(job, kind, &mut outcome);
            outcome
        }
        Err(why) => {
            let turn = if subagent.is_some() { "A subagent's turn" } else { "The turn" };
            for (hook, text) in &objections {
                let text = text::one_line(&text::clip(text, 500));
                job.session
                    .tell(&format!("{turn} ends over an objection of hook {hook}, since {why}: {text}"));
            }
            Outcome { calls, audit, ..Outcome::new(Verdict::Allow) }
        }
    }
}
