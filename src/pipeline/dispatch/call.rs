//! Calls one hook with one event, and logs the call.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use futures::future::BoxFuture;
use serde_json::Value;

use super::{audit::PendingEntry, listed_events, recording::Recording};
use crate::{
    hooks::{
        hook::Hook,
        interface::{BackendResponse, GuestWorld, Notice, Request, Services},
        refusal,
    },
    pipeline::{
        audit_trail::{AuditTrail, PermitEffect},
        outcome::{Call, CallResult},
        person,
        state::{event::PreparedEvent, job::JobState},
    },
    services::{
        command_runner::CommandRunner,
        live::LiveWorld,
        recorder::Recorder,
        secrets::{KnownSecrets, masked_world::MaskedWorld},
        world::World,
    },
    types::{
        answer::{Answer, AnswerKind, Failure, Fault},
        event::EventKind,
        failure_rule::OnFailure,
        mutex::locked,
        text,
    },
};

/// Calls a hook and adds the call to `trail`. Returns `None` if the hook, once loaded, does not take the event.
pub async fn call_hook(
    job: &JobState,
    hook: &Hook,
    prepared: &PreparedEvent,
    trail: &AuditTrail,
) -> Option<CallResult> {
    let (kind, context) = (prepared.event.kind, &job.session.host.context);
    // A process that an agent starts for each event would otherwise start each such server for each event.
    let uses_listing =
        context.one_shot && prepared.event.deadline.is_some() && listed_events::are_unknown(hook, kind);
    if uses_listing && listed_events::rule_out(&context.home, hook, kind) {
        return None;
    }
    let left = || prepared.event.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let ready = hook.ready(context);
    let ready = match left() {
        Some(left) => {
            tokio::time::timeout(left, ready).await.unwrap_or(Err("it is still loading".to_owned()))
        }
        None => ready.await,
    };
    if uses_listing && !listed_events::are_unknown(hook, kind) {
        listed_events::save(&context.home, hook);
    }
    if !hook.takes(kind) {
        return None;
    }
    let time =
        hook.time_limit(kind, job.hook_set.settings.lifecycle_timeout).min(left().unwrap_or(Duration::MAX));
    let pending = PendingEntry::begin(job, hook, prepared, trail);
    let recording = job.hook_set.settings.records_events.then(Recording::begin);
    let observed = Observed { recording, obstacles: Arc::default() };
    let mut response = match ready {
        Ok(()) => call_backend(job, hook, prepared, time, Environment::Live(Some(&observed))).await,
        Err(why) => Err(Fault::unavailable(why)).into(),
    };
    // An MCP server may have started only during this call, so its list of events may be new.
    if !hook.takes(kind) {
        pending.discard();
        return None;
    }
    let notices = std::mem::take(&mut response.notices);
    let redact = |text: &str| prepared.known_secrets(job).redact(text);
    let mut refusals = std::mem::take(&mut *locked(&observed.obstacles));
    refusals.extend(response.overridden.refused.as_ref().map(|refused| redact(&refused.1)));
    let result = finish(job, hook, prepared, response, pending.elapsed());
    let id = observed.recording.and_then(|recording| {
        recording.finish(job, prepared, hook, prepared.own_fields(job, hook, time), &result)
    });
    let call = &result.call;
    pending.finish(counts_as(hook, kind, &result), |line| {
        (line.answer, line.failure, line.reason) = (call.answer, call.failure, call.reason.clone());
        (line.fuel, line.fuel_limit) = (call.fuel, call.fuel_limit);
        (line.micros, line.record, line.permit) = (call.micros, id, call.permit);
        line.refusal = (!refusals.is_empty()).then(|| refusals.join(" "));
    });
    for line in &call.log {
        tracing::info!("hook {} [{}]: {}", call.hook, line.channel, text::one_line(&line.text));
    }
    job.session.person.watch(kind, &result.call);
    if let Err(fault) = &result.answer {
        job.session.tell_once(&job.id, &fault.notice(&hook.name, kind));
    }
    for notice in notices {
        match notice {
            Notice::FromHook(_) if hook.monitor => {}
            Notice::FromHook(text) => job.session.tell(&redact(&text)),
            Notice::AboutHook(text) => job.session.tell_once(&job.id, &redact(&text)),
            Notice::AboutSetup(text) => job.session.tell_once("", &redact(&text)),
        }
    }
    Some(result)
}

/// Returns the answer that the pipeline acts on for a call, or `None` if it passes the call over.
fn counts_as(hook: &Hook, kind: EventKind, result: &CallResult) -> Option<AnswerKind> {
    match (result.call.answer, result.on_failure) {
        _ if hook.monitor => None,
        (Some(answer), _) => Some(answer),
        (None, OnFailure::Deny) if kind.is_enforced() => Some(AnswerKind::Deny),
        (None, OnFailure::Escalate) if kind.is_enforced() => Some(AnswerKind::Escalate),
        (None, _) => None,
    }
}

/// Sends the event to the hook's back end.
pub async fn call_backend(
    job: &JobState,
    hook: &Hook,
    prepared: &PreparedEvent,
    time: Duration,
    environment: Environment<'_>,
) -> BackendResponse {
    let attempt = async {
        let (kind, masked) = (prepared.event.kind, prepared.masked_for(job, hook)?);
        let shown = masked.unwrap_or(prepared);
        let request = Request {
            context: &job.session.host.context,
            event: &shown.event,
            json: shown.shared_json()?,
            config: &prepared.config_for(hook),
            own_fields: prepared.own_fields(job, hook, time),
            secrets: hook.is_told_of_secrets(kind).then(|| prepared.secret_positions(job)).transpose()?,
            time_limit: time,
            services: &CallServices { job, hook, prepared, environment },
        };
        let mut response = hook.backend.call(request).await?;
        // Putting the secret back would let the hook choose where it goes.
        if let Ok(answer) = &response.answer
            && let Some(value) = answer.value().filter(|_| kind == EventKind::PreToolCall)
            && let Some(name) =
                prepared.known_secrets(job).placeholder_in(value).filter(|_| !hook.escalate_only)
        {
            let why = format!(
                "its `arguments` hold the placeholder of {name}; to change such a call, it needs `secrets`"
            );
            (response.answer, response.must_ask) = (Err(Fault::invalid(why)), hook.is_script);
        }
        refusal::apply(hook, kind, &mut response);
        Ok(response)
    };
    // A script that could not be given the event is as good as unavailable.
    let must_ask = hook.must_ask_after(prepared.event.kind, Failure::Unavailable);
    attempt.await.unwrap_or_else(|fault| BackendResponse { must_ask, ..Err(fault).into() })
}

/// Turns a back end's response into a `CallResult`, and redacts secrets from its texts. On an enforced event, an
/// escalate-only hook's `advise`, `deny` or `modify` becomes `escalate`, and it has no replacement value.
pub fn finish(
    job: &JobState,
    hook: &Hook,
    prepared: &PreparedEvent,
    response: BackendResponse,
    elapsed: Duration,
) -> CallResult {
    let is_partial = response.overridden.is_any();
    let BackendResponse {
        mut answer,
        permits,
        fuel,
        fuel_limit,
        profile,
        mut log,
        edges,
        advice,
        must_ask,
        ..
    } = response;
    let must_ask =
        must_ask || answer.as_ref().is_err_and(|fault| hook.must_ask_after(prepared.event.kind, fault.kind));
    let on_failure = hook.failure_rule(&prepared.event, answer.as_ref().err(), must_ask);
    if let Ok(other @ (Answer::Advise(_) | Answer::Deny(_) | Answer::Modify { .. })) = &mut answer
        && hook.escalate_only
        && prepared.event.kind.is_enforced()
    {
        let reason = format!("{} (turned from `{}`: this hook is escalate-only)", other.text(), other.kind());
        *other = Answer::Escalate { reason, value: None };
    }
    if let Ok(Answer::Escalate { reason, value: value @ Some(_) }) = &mut answer
        && hook.escalate_only
    {
        (*reason, *value) =
            (format!("{reason} (its new value was dropped: this hook is escalate-only)"), None);
    }
    let redact = |text: &str| prepared.known_secrets(job).redact(text);
    if let Err(fault) = &mut answer {
        fault.detail = redact(&fault.detail);
    }
    for line in &mut log {
        line.text = redact(&line.text);
    }
    let reason = match &answer {
        Ok(Answer::Allow) => None,
        Ok(answer) => Some(redact(answer.text())),
        Err(fault) => Some(fault.detail.clone()),
    };
    let permits = permits && hook.may_permit() && prepared.event.kind.is_pending_call();
    let call = Call {
        hook: hook.name.to_string(),
        answer: answer.as_ref().ok().map(Answer::kind),
        failure: answer.as_ref().err().map(|fault| fault.kind),
        micros: elapsed.as_micros() as u64,
        monitor: hook.monitor,
        // A permit changes nothing until every hook has answered.
        permit: permits.then_some(match answer {
            Ok(Answer::Allow | Answer::Advise(_)) => PermitEffect::Ignored,
            _ => PermitEffect::Voided,
        }),
        fuel,
        fuel_limit,
        profile,
        exception: None,
        reason,
        log,
    };
    let advice = advice.filter(|_| !hook.escalate_only).map(|advice| redact(&advice));
    CallResult { answer, call, edges, advice, is_partial, on_failure }
}

/// What is kept of a call for the logs.
pub struct Observed {
    /// The host's replies, for `replay`.
    recording: Option<Recording>,
    /// What the jail refused the hook's commands, in sentences without secrets.
    obstacles: Arc<Mutex<Vec<String>>>,
}

/// The environment that serves a hook's host calls.
pub enum Environment<'a> {
    /// The real world, with a place for what the logs keep, if the call is logged.
    Live(Option<&'a Observed>),
    /// The stand-ins of a test case.
    StandIn(GuestWorld),
}

struct CallServices<'a> {
    job: &'a JobState,
    hook: &'a Hook,
    prepared: &'a PreparedEvent,
    environment: Environment<'a>,
}

impl Services for CallServices<'_> {
    fn world(&self, identity: &Arc<str>) -> GuestWorld {
        let recording = match &self.environment {
            Environment::StandIn(world) => return world.clone(),
            Environment::Live(observed) => observed.and_then(|observed| observed.recording.as_ref()),
        };
        let mut world: Arc<dyn World> = Arc::new(self.live_world(identity));
        let (masks_replies, has_state) =
            (self.hook.is_masked(), self.hook.backend.grants().is_some_and(|state| state.grants.state));
        if (masks_replies || has_state) && !self.job.hook_set.settings.secrets.is_empty() {
            let known = self.prepared.known_secrets(self.job).clone();
            let event = if masks_replies { "" } else { self.prepared.shared_json().unwrap_or_default() };
            let shown = Mutex::new(known.whole_in(event.as_bytes()).collect());
            world = Arc::new(MaskedWorld { world, known, masks_replies, shown });
        }
        if let Some(recording) = recording {
            world = Arc::new(Recorder { world, replies: recording.replies.clone() });
        }
        let workspace = self.job.workspace_of(self.hook).to_owned();
        GuestWorld { world, workspace, fixed_time: None, is_traced: false }
    }

    fn workspace(&self) -> &Path {
        match &self.environment {
            Environment::StandIn(world) => &world.workspace,
            Environment::Live(_) => self.job.workspace_of(self.hook),
        }
    }

    fn is_masked(&self) -> bool {
        self.hook.is_masked() && !self.job.hook_set.settings.secrets.is_empty()
    }

    fn secret_files(&self) -> Vec<PathBuf> {
        self.job.hook_set.settings.secrets.file_names()
    }

    fn gateway_pass(&self) -> BoxFuture<'_, anyhow::Result<Option<Value>>> {
        Box::pin(self.job.gateway_pass(self.hook))
    }
}

impl CallServices<'_> {
    fn command_runner(&self) -> CommandRunner {
        let (session, name) = (self.job.session.clone(), self.hook.name.clone());
        let secrets = self.job.hook_set.settings.secrets.clone();
        let obstacles = match self.environment {
            Environment::Live(Some(observed)) => observed.obstacles.clone(),
            _ => Arc::default(),
        };
        CommandRunner {
            home: session.host.context.home.clone(),
            config: session.host.context.config.clone(),
            secrets: secrets.clone(),
            awaited: Mutex::default(),
            tell: Box::new(move |sentence| {
                let sentence = KnownSecrets::load(&secrets).redact(sentence);
                session.tell(&format!("Hook {name}: its command {sentence}"));
                locked(&obstacles).push(format!("Its command {sentence}"));
            }),
        }
    }

    fn live_world(&self, identity: &Arc<str>) -> LiveWorld {
        let (session, name, hook_set) =
            (self.job.session.clone(), self.hook.name.clone(), self.job.hook_set.clone());
        LiveWorld {
            home: session.host.context.home.clone(),
            identity: identity.clone(),
            session: session.id.clone(),
            workspace: self.job.workspace_of(self.hook).to_owned(),
            allowance: self.job.allowance(self.hook),
            commands: self.command_runner(),
            transcript: self.prepared.event.transcript.clone(),
            state: OnceLock::new(),
            tell: Box::new(move |line| {
                let line = KnownSecrets::load(&hook_set.settings.secrets).redact(line);
                let (title, notice) = (format!("hook {name}"), format!("Hook {name} says: {line}"));
                person::notify(&*session.person, &title, &line, &notice);
            }),
        }
    }
}
