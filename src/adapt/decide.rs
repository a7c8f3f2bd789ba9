//! Runs the hooks on an event, and turns the outcome into a reply that the agent can carry out.

use serde_json::json;

use super::{
    answer::{self, Abilities},
    exposure,
};
use crate::{
    config::file::Via,
    dialects::{
        event::AgentEvent,
        reply::{Hold, Reply},
    },
    pipeline::{
        audit_trail::{AuditTrail, Effect},
        job::Job,
        outcome::Verdict,
        person::Person,
    },
    types::{
        answer::AnswerKind,
        event::{Event, EventKind},
    },
};

#[derive(Default)]
pub struct Decision {
    pub reply: Reply,
    /// What the hooks wanted and the agent cannot carry out.
    pub lost: Abilities,
    pub was_approved: bool,
    /// The audit lines of an objection, which counts only once the stop budget has been saved.
    pub audit: AuditTrail,
}

/// The agent's side of an event.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    pub event: AgentEvent,
    pub abilities: Abilities,
    pub can_ask: bool,
    pub person: &'a dyn Person,
}

/// Decides any event but a stop.
pub async fn decide(job: &Job, event: Event, client: Client<'_>) -> Decision {
    let abilities = client.abilities;
    let read_result =
        (event.kind == EventKind::PostToolCall && !abilities.holds).then(|| event.value().clone());
    let mut outcome = job.judge(event, None, true).await;
    let was_escalated = outcome.verdict == Verdict::Escalate;
    if let Some(result) = read_result {
        if outcome.verdict != Verdict::Allow || outcome.value.is_some() {
            exposure::report(client.person, job, &result, &outcome);
        }
        outcome.audit.settle(&[AnswerKind::Deny, AnswerKind::Escalate], Effect::Ignored);
        job.settle_hold(&mut outcome, Effect::Ignored);
    } else if !client.can_ask || job.settings().via == Some(Via::Queue) {
        outcome = job.hold_for_approval(outcome);
    }
    // A change that the agent cannot apply holds a call or a prompt.
    if outcome.verdict == Verdict::Allow && outcome.value.is_some() && abilities.holds && !abilities.changes {
        job.settle_hold(&mut outcome, Effect::Obeyed);
    }
    let hold = match (outcome.take_hold_reason(), outcome.verdict) {
        (Some(question), Verdict::Escalate) => Hold::Ask(question),
        (Some(why), _) => Hold::Block(why),
        (None, _) => Hold::None,
    };
    let reply = Reply {
        hold,
        permit: outcome.permit,
        value: outcome.value,
        advice: outcome.messages,
        ..Reply::default()
    };
    let lost = abilities.lacking_for(&reply);
    let reply = answer::degrade(reply, client.event, abilities);
    if lost.changes {
        outcome.audit.settle(&[AnswerKind::Modify], Effect::Ignored);
    }
    // No model reads the advice on a prompt that is not taken.
    if lost.advises || client.event == AgentEvent::Prompt && reply.hold != Hold::None {
        outcome.audit.settle(&[AnswerKind::Advise, AnswerKind::Text], Effect::Ignored);
    }
    outcome.audit.write();
    Decision {
        reply,
        lost,
        was_approved: was_escalated && outcome.verdict == Verdict::Allow,
        audit: outcome.audit,
    }
}

/// Decides a stop, and fires `job_end` if that of the main agent goes through. An objection is obeyed only if it
/// `is_counted` against the stop budget, because otherwise it could repeat for ever.
pub async fn stop(job: &Job, event: Event, is_counted: bool) -> Decision {
    let end = (event.kind == EventKind::Stop).then(|| {
        Event { kind: EventKind::JobEnd, native: None, ..event.clone() }
            .with("event", json!(EventKind::JobEnd))
    });
    let outcome = job.judge(event, None, true).await;
    if outcome.verdict == Verdict::Object && is_counted {
        let reply = Reply { hold: Hold::Block(outcome.messages.join("\n")), ..Reply::default() };
        return Decision { reply, audit: outcome.audit, ..Decision::default() };
    }
    outcome.audit.settle(&[AnswerKind::Text], Effect::Ignored);
    outcome.audit.write();
    if let Some(end) = end {
        job.watch_end(end).await;
    }
    Decision::default()
}
