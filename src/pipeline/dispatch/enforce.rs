//! Runs the hooks of an enforced event in order. The first denial is final. If a hook changes the value, the
//! hooks before it run again on the new value.

use std::{ops::ControlFlow, sync::Arc};

use serde_json::Value;

use super::{approvals, call::call_hook, dry_call, holding, permits::Permits};
use crate::{
    config::file::Via,
    hooks::hook::Hook,
    pipeline::{
        audit_trail::Effect,
        holds::{exceptions, record::Cause},
        messages,
        outcome::{Call, Outcome, Question, Verdict},
        person::Consent,
        state::{event::PreparedEvent, job::JobState, session::Escalations},
    },
    store::home::Home,
    types::{
        answer::{Answer, AnswerKind, Fault},
        digest::Digest,
        event::{Event, EventKind},
        failure_rule::OnFailure,
        text,
    },
};

const UNDONE: &str = "a later hook changed what this managed hook had settled";

struct Chain<'a> {
    job: &'a JobState,
    prepared: PreparedEvent,
    outcome: Outcome,
    permits: Permits,
    may_ask: bool,
    /// The cause of each question in the outcome.
    asking: Vec<Cause>,
    /// Whether a hook that is not managed has changed the value.
    has_unmanaged_change: bool,
}

/// The result of running one hook. `Break` holds the denial message, and `Continue` holds the replacement
/// value, if there is one.
type Step = ControlFlow<String, Option<Value>>;

/// Runs the hooks. Without `may_ask`, escalations stay in the outcome and no hold is recorded, because no answer
/// could change anything.
pub async fn run(job: &JobState, hooks: &[Arc<Hook>], event: Event, may_ask: bool) -> Outcome {
    let kind = event.kind;
    let reordered = (kind == EventKind::JobEnd).then(|| reporters_after_changes(hooks, &event));
    let hooks = reordered.as_deref().unwrap_or(hooks);
    let mut chain = Chain {
        job,
        prepared: PreparedEvent::new(event),
        outcome: Outcome::new(Verdict::Allow),
        permits: Permits::default(),
        may_ask,
        asking: Vec::new(),
        has_unmanaged_change: false,
    };
    let ended = chain.both_passes(hooks).await;
    std::mem::take(&mut chain.permits).settle(job, &chain.prepared, &mut chain.outcome);
    let outcome = match ended {
        ControlFlow::Break(sentence) => chain.outcome.denied(sentence),
        ControlFlow::Continue(()) => chain.finish(),
    };
    let (audit, is_denied) = (&outcome.audit, outcome.verdict == Verdict::Deny);
    audit.settle(&[if is_denied { AnswerKind::Deny } else { AnswerKind::Modify }], Effect::Obeyed);
    // Advice goes to the model with a denied call, but a denied prompt or answer ends the job.
    if !is_denied || kind.is_tool_call() {
        audit.settle(&[AnswerKind::Advise], Effect::Obeyed);
    }
    audit.settle(&[AnswerKind::Escalate], if is_denied { Effect::Ignored } else { Effect::Asked });
    outcome
}

/// Moves the hooks that only send the answer somewhere behind those that may change it. They would otherwise send
/// it before it is redacted, and again afterwards.
fn reporters_after_changes(hooks: &[Arc<Hook>], event: &Event) -> Vec<Arc<Hook>> {
    let last =
        hooks.iter().rposition(|hook| hook.may_take(event) && hook.backend.may_modify()).unwrap_or_default();
    let only_reports = |hook: &Arc<Hook>| {
        hook.is_masked() && !hook.backend.may_modify() && hook.on_failure == OnFailure::Allow
    };
    let mut hooks = hooks.to_vec();
    hooks.get_mut(..=last).unwrap_or_default().sort_by_key(only_reports);
    hooks
}

impl<'a> Chain<'a> {
    async fn both_passes(&mut self, hooks: &[Arc<Hook>]) -> ControlFlow<String> {
        let mut last_change = 0;
        for (index, hook) in hooks.iter().enumerate() {
            let value = self.step(hook, true).await?;
            if let Some(value) = value.filter(|value| value != self.prepared.event.value()) {
                self.change(value);
                last_change = index;
                self.has_unmanaged_change |= !hook.is_managed;
            }
        }
        // The hooks before the last change saw an older value. They run again, so that a later hook cannot
        // get a value past them. In this pass they can deny or escalate, but not modify or advise.
        for hook in &hooks[..last_change] {
            self.step(hook, false).await?;
        }
        ControlFlow::Continue(())
    }

    async fn step(&mut self, hook: &Hook, is_first_pass: bool) -> Step {
        let event = &self.prepared.event;
        if !hook.may_take(event) {
            return Step::Continue(None);
        }
        let result = match &self.job.session.host.dry_run {
            None => Box::pin(call_hook(self.job, hook, &self.prepared, &self.outcome.audit)).await,
            Some(dry_run) => Box::pin(dry_call::call_hook(dry_run, self.job, hook, &self.prepared)).await,
        };
        let Some(result) = result else { return Step::Continue(None) };
        self.permits.note(hook, &result);
        // Use the text in `call.reason`, which has known secrets redacted. A fault is redacted already.
        let redacted = result.call.reason.clone().filter(|_| result.answer.is_ok());
        let answer = result.answer.unwrap_or_else(|fault| failure_as(result.on_failure, hook, &fault));
        // The second pass drops a change, so a user's hook could otherwise undo what a managed hook rewrites.
        let is_undone = hook.is_managed
            && self.has_unmanaged_change
            && answer.value().is_some_and(|value| value != event.value());
        let (answer, redacted) = match is_undone {
            true => (Answer::Deny(UNDONE.to_owned()), Some(UNDONE.to_owned())),
            false => (answer, redacted),
        };
        let holds = !hook.monitor && matches!(answer, Answer::Deny(_) | Answer::Escalate { .. });
        let mut cause = holds.then(|| holding::cause_of_call(self.job, &self.prepared, hook, &result.call));
        if let Some(cause) = cause.as_mut().filter(|_| is_undone) {
            (cause.answer, cause.reason) = (Some(AnswerKind::Deny), UNDONE.to_owned());
            self.outcome.audit.count_last_as(AnswerKind::Deny);
        }
        let exception = cause.as_ref().and_then(|cause| exceptions::lifting(self.home(), cause));
        let exception = exception.map(|exception| exception.id);
        self.outcome.calls.push(Call { exception: exception.clone(), ..result.call });
        let advice = result.advice.filter(|_| is_first_pass && !hook.monitor);
        self.outcome
            .messages
            .extend(advice.map(|text| messages::report(event.kind, &hook.name, &text, None)));
        let text = redacted.unwrap_or_else(|| answer.text().to_owned());
        if let Some(id) = exception {
            self.outcome.audit.lift_last(&id);
            // As after a yes, the call goes on with the value that the hook offered.
            return Step::Continue(answer.value().filter(|_| is_first_pass).cloned());
        }
        match (answer, cause) {
            _ if hook.monitor => Step::Continue(None),
            (Answer::Allow, _) => Step::Continue(None),
            (Answer::Deny(_), cause) => {
                let denial = messages::denial(event, &hook.name, &text);
                self.record(cause.into_iter().collect(), None, Effect::Obeyed);
                Step::Break(denial)
            }
            (Answer::Escalate { value, .. }, Some(cause)) => {
                Box::pin(self.escalate(hook, &text, value.filter(|_| is_first_pass), cause)).await
            }
            (Answer::Modify { value, .. }, _) if is_first_pass => Step::Continue(Some(value)),
            (Answer::Advise(_), _) if is_first_pass => {
                self.outcome.messages.push(messages::report(event.kind, &hook.name, &text, None));
                Step::Continue(None)
            }
            _ => {
                self.outcome.audit.close_last(Effect::Ignored);
                Step::Continue(None)
            }
        }
    }

    fn home(&self) -> &'a Home {
        &self.job.session.host.context.home
    }

    fn record(&mut self, causes: Vec<Cause>, key: Option<Digest>, effect: Effect) {
        if self.may_ask {
            holding::record(self.job, &self.prepared, &mut self.outcome, causes, key, effect);
        }
    }

    async fn escalate(&mut self, hook: &Hook, reason: &str, value: Option<Value>, cause: Cause) -> Step {
        let (event, session) = (&self.prepared.event, &self.job.session);
        let mut reason = messages::reason_given(reason);
        // A question's reason can reach the model, and an untrusted config must have no way to address it.
        if hook.is_untrusted {
            session.tell(&format!(
                "Hook {} of {}, which is not trusted, asks: {reason}",
                hook.name,
                text::one_line(&hook.origin)
            ));
            reason = "It runs from a config that is not trusted, so only the person was told why.".to_owned();
        }
        let question = Question {
            hook: hook.name.to_string(),
            reason,
            event: event.kind,
            tool: event.kind.is_tool_call().then(|| event.text("tool").to_owned()),
            value: value.as_ref().unwrap_or(event.value()).clone(),
        };
        let escalations = if self.may_ask { session.escalations } else { Escalations::Report };
        // This is what the log says if the event is cancelled during the wait for an answer.
        self.outcome.audit.settle(&[AnswerKind::Escalate], Effect::Asked);
        let asks_person = !matches!(
            (escalations, self.job.hook_set.settings.via),
            (Escalations::Report, _) | (_, Some(Via::Queue)) | (Escalations::Queue, None)
        );
        let may_wait = matches!(escalations, Escalations::Ask | Escalations::Queue);
        let key = match escalations {
            Escalations::Report => None,
            Escalations::AskOrReport => Some(approvals::retry_key(self.job, std::slice::from_ref(&question))),
            Escalations::Ask | Escalations::Queue => Some(approvals::wait_key(self.job, &question)),
        };
        // The hold is recorded first, so that `why` explains the question while it is open.
        if asks_person || may_wait {
            self.record(vec![cause.clone()], key, Effect::Asked);
        }
        let consent = if asks_person { session.person.ask(&question).await } else { Consent::CannotAsk };
        let refusal = match (consent, key.filter(|_| may_wait)) {
            (Consent::Yes, _) => None,
            (Consent::No, _) => Some("A person said no".to_owned()),
            (Consent::CannotAsk, Some(key)) => approvals::wait(self.job, &question, key, &cause).await.err(),
            // The later hooks still run as if the person had approved, because one of them may deny.
            (Consent::CannotAsk, None) => {
                self.outcome.questions.retain(|earlier| earlier.hook != question.hook);
                self.outcome.questions.push(question);
                self.asking.retain(|earlier| earlier.hook != cause.hook);
                self.asking.push(cause);
                return Step::Continue(value);
            }
        };
        let effect = if refusal.is_none() { Effect::Approved } else { Effect::Refused };
        self.outcome.audit.close_last(effect);
        self.outcome.settle_hold(self.home(), effect);
        match refusal {
            None => Step::Continue(value),
            Some(why) => Step::Break(messages::refusal(&question, &why)),
        }
    }

    fn change(&mut self, value: Value) {
        let kind = self.prepared.event.kind;
        let old = std::mem::replace(&mut self.prepared, PreparedEvent::new(Event::new(kind, Value::Null)));
        let mut event = old.event.with(kind.value_key().unwrap_or_default(), value.clone());
        // Any secret positions that came with the event refer to the old value.
        event.given.remove("secrets");
        if kind == EventKind::PreToolCall {
            self.job.describe_again(&mut event);
        }
        self.prepared = PreparedEvent::new(event);
        self.outcome.value = Some(value);
    }

    fn finish(mut self) -> Outcome {
        if !self.outcome.questions.is_empty() {
            for question in &mut self.outcome.questions {
                question.value = self.prepared.event.value().clone();
            }
            self.outcome.verdict = Verdict::Escalate;
            self.outcome.messages.push(messages::approval_prompt(&self.outcome.questions));
            let (causes, key) =
                (std::mem::take(&mut self.asking), approvals::retry_key(self.job, &self.outcome.questions));
            self.record(causes, Some(key), Effect::Asked);
        } else if self.outcome.value.is_some() {
            holding::prepare_for_lost_change(self.job, &self.prepared, &mut self.outcome);
        }
        self.outcome
    }
}

/// Returns the answer that a failure counts as, under the hook's failure rule.
pub fn after_failure(hook: &Hook, fault: &Fault) -> Answer {
    failure_as(hook.on_failure, hook, fault)
}

fn failure_as(rule: OnFailure, hook: &Hook, fault: &Fault) -> Answer {
    let reason = messages::failure(fault);
    match rule {
        OnFailure::Allow => Answer::Allow,
        OnFailure::Deny => Answer::Deny(reason),
        OnFailure::Escalate if hook.escalate_only => Answer::Escalate {
            reason: format!("{reason} (turned from a failure: this hook is escalate-only)"),
            value: None,
        },
        OnFailure::Escalate => Answer::Escalate { reason, value: None },
    }
}
