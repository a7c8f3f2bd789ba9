//! Decides whether a hook's permit skips the agent's permission prompt.
//!
//! A permit stands only if every hook that guards the call has run and let it pass unchanged. That covers both
//! events of a call: `pre_tool_call`, and the `permission_request` that may follow it.

use super::audit;
use crate::{
    config::pause,
    hooks::{hook::Hook, set::HookSet},
    pipeline::{
        audit_trail::PermitEffect,
        outcome::{CallResult, Outcome},
        state::{event::PreparedEvent, job::JobState, pending_calls::Judgement},
    },
    types::{
        answer::Answer,
        event::{Event, EventKind},
        permit::PermitSupport,
    },
};

/// What the hooks of one event have said for and against skipping the prompt.
#[derive(Default)]
pub struct Permits {
    /// The names of the hooks that gave a permit.
    givers: Vec<String>,
    /// The first reason for which no permit counts.
    objection: Option<String>,
}

impl Permits {
    pub fn note(&mut self, hook: &Hook, result: &CallResult) {
        if hook.monitor {
            return;
        }
        if result.call.permit.is_some() {
            self.givers.push(hook.name.to_string());
        }
        let did = match &result.answer {
            Err(_) => "failed",
            Ok(Answer::Deny(_)) => "denied the call",
            Ok(Answer::Escalate { .. }) => "escalated the call",
            Ok(Answer::Modify { .. }) => "changed the call",
            Ok(_) if result.is_partial => "did not pass the call in full",
            Ok(_) => return,
        };
        self.objection.get_or_insert_with(|| format!("hook {} {did}", hook.name));
    }

    /// Puts what becomes of the permits into the outcome. `prepared` has the call's final arguments.
    pub fn settle(self, job: &JobState, prepared: &PreparedEvent, outcome: &mut Outcome) {
        match prepared.event.kind {
            EventKind::PreToolCall => self.settle_call(job, &prepared.event, outcome),
            EventKind::PermissionRequest => self.settle_request(job, prepared, outcome),
            EventKind::PostToolCall => job.session.memory().pending_calls.remove(&prepared.event),
            _ => {}
        }
    }

    fn settle_call(self, job: &JobState, call: &Event, outcome: &mut Outcome) {
        let mut judgement =
            if self.objection.is_some() { Judgement::Contested } else { Judgement::NoOpinion };
        if let Some(giver) = self.givers.first() {
            let support = job.session.permits;
            let (effect, reason) = match self.obstacle(job, call) {
                Some(obstacle) => obstacle,
                None if support == PermitSupport::OnRequest => (
                    PermitEffect::Deferred,
                    Some("this agent takes it only with its permission request".to_owned()),
                ),
                None => match self.request_hook(job, call) {
                    Some(name) => {
                        (PermitEffect::Deferred, Some(format!("hook {name} must see the permission request")))
                    }
                    None => (PermitEffect::Used, None),
                },
            };
            if effect == PermitEffect::Deferred
                || effect == PermitEffect::Used && support == PermitSupport::PartlyOnRequest
            {
                judgement = Judgement::PermittedBy(giver.clone());
            }
            outcome.settle_permits(effect, reason);
        }
        let pending = &mut job.session.memory().pending_calls;
        // Most users have no permits, and their calls should not pay for a hash of the arguments.
        if judgement != Judgement::NoOpinion || !pending.is_empty() || offers_permit(&job.hook_set) {
            pending.add(call, judgement);
        }
    }

    fn settle_request(mut self, job: &JobState, prepared: &PreparedEvent, outcome: &mut Outcome) {
        let earlier = job.session.memory().pending_calls.judgement_of(&prepared.event);
        match earlier {
            Judgement::Contested => {
                self.objection
                    .get_or_insert_with(|| "a hook did not pass the call at pre_tool_call".to_owned());
            }
            Judgement::PermittedBy(giver) if !self.givers.contains(&giver) => {
                audit::log_carried_permit(job, prepared, &giver, &outcome.audit);
                self.givers.push(giver);
            }
            _ => {}
        }
        if !self.givers.is_empty() {
            let (effect, reason) = self.obstacle(job, &prepared.event).unwrap_or((PermitEffect::Used, None));
            outcome.settle_permits(effect, reason);
        }
    }

    /// Returns what becomes of the permits and why, if they cannot skip the prompt.
    fn obstacle(&self, job: &JobState, call: &Event) -> Option<(PermitEffect, Option<String>)> {
        let HookSet { errors, configs, settings, paused, .. } = &*job.hook_set;
        let (effect, reason) = if let Some(objection) = &self.objection {
            (PermitEffect::Voided, objection.as_str())
        } else if !errors.is_empty() || configs.lacks_guards {
            (PermitEffect::Voided, "a config cannot be read, or some of its guards do not run")
        } else if settings.denied_tools.iter().any(|pattern| call.is_call_to(pattern)) {
            (PermitEffect::Voided, "[tools] deny lists the tool")
        } else if pause::remaining(&job.session.host.context.home).is_some() {
            (PermitEffect::Voided, "hooks are paused")
        } else if paused
            .iter()
            .any(|hook| !hook.monitor && (hook.may_take(call) || hook.takes(EventKind::PermissionRequest)))
        {
            (PermitEffect::Voided, "a hook that would see the call is paused")
        } else if job.session.permits == PermitSupport::Never {
            (PermitEffect::Ignored, "this agent's prompt cannot be skipped")
        } else {
            return None;
        };
        Some((effect, Some(reason.to_owned())))
    }

    /// Returns the name of another hook that takes the call's permission request. An agent that skips its prompt
    /// sends no such request, so that hook could not object.
    fn request_hook(&self, job: &JobState, call: &Event) -> Option<String> {
        let request = Event { kind: EventKind::PermissionRequest, ..call.clone() };
        // A process that handles one event has loaded only the hooks of that event.
        let hook_set = match job.session.host.context.one_shot {
            true => job.session.load_hooks(job.hook_set.configs.clone(), Some(&request)),
            false => job.hook_set.clone(),
        };
        let takers = hook_set.hooks.iter().filter(|hook| !hook.monitor && hook.may_take(&request));
        takers.map(|hook| hook.name.to_string()).find(|name| !self.givers.contains(name))
    }
}

/// Checks whether any hook may give a permit, even one that was not loaded for this call.
fn offers_permit(hook_set: &HookSet) -> bool {
    let own = hook_set.configs.layers.iter().filter(|layer| !layer.is_project());
    own.flat_map(|layer| &layer.file.hooks).any(|entry| entry.offers_permit())
        || hook_set.hooks.iter().any(|hook| hook.may_permit())
}
