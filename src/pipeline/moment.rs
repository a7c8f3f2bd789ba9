//! One event on its way to the hooks, and one hook's call with it.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use futures::future::BoxFuture;
use serde_json::{Map, Value, json};

use super::{
    audit::Pending,
    job::JobState,
    outcome::{Call, CallResult},
    recording::Recording,
};
use crate::{
    hooks::{
        hook::Hook,
        interface::{BackendResponse, GuestWorld, Request, Services},
    },
    platform::desktop,
    services::{live::Live, recorder::Recorder, secrets::KnownSecrets, world::World},
    types::{
        answer::{Answer, Failure, Fault},
        event::Event,
        json,
        mutex::locked,
    },
};

/// An event, with what is worked out from it once for all of its hooks.
pub struct PreparedEvent {
    pub event: Event,
    json: OnceLock<Result<String, Fault>>,
    known: OnceLock<KnownSecrets>,
    finds: OnceLock<Result<Value, Fault>>,
}

impl PreparedEvent {
    pub fn new(event: Event) -> Self {
        Self { event, json: OnceLock::new(), known: OnceLock::new(), finds: OnceLock::new() }
    }

    /// The fields that all hooks get, if they are within the limits.
    fn shared_json(&self) -> Result<&str, Fault> {
        let make = || {
            let too =
                |what| Fault::new(Failure::Error, format!("the event is {what}, so the hook was not called"));
            if self.event.fields.values().any(|value| json::depth(value) >= json::DEPTH_LIMIT) {
                return Err(too("nested more than 128 deep"));
            }
            let text = serde_json::to_string(&self.event.fields).unwrap_or_default();
            if text.len() > json::SIZE_LIMIT { Err(too("larger than 16 MiB")) } else { Ok(text) }
        };
        self.json.get_or_init(make).as_deref().map_err(Fault::clone)
    }

    pub fn is_within_limits(&self) -> bool {
        self.shared_json().is_ok()
    }

    /// Read afresh for each event, since the call before may have written a secret's file.
    pub fn known(&self, work: &JobState) -> &KnownSecrets {
        self.known.get_or_init(|| KnownSecrets::load(&work.hook_set.settings.secrets))
    }

    fn finds(&self, work: &JobState) -> Result<Value, Fault> {
        let scan = || match self.event.given.get("secrets") {
            Some(given) => Ok(given.clone()),
            None => (self.known(work).scan(self.event.value()).map(|finds| json!(finds)))
                .map_err(|why| Fault::new(Failure::Error, format!("{why}, so the hook was not called"))),
        };
        self.finds.get_or_init(scan).clone()
    }

    /// The fields that differ from hook to hook.
    fn personal(&self, work: &JobState, hook: &Hook, time: Duration) -> Map<String, Value> {
        let given = |key| self.event.given.get(key).cloned();
        let mut config = hook.config.clone();
        match (config.as_object_mut(), given("config")) {
            (Some(own), Some(Value::Object(given))) => own.extend(given),
            (_, Some(given)) => config = given,
            (_, None) => {}
        }
        let mut fields = json::fields(json!({ "config": config, "timeout_ms": time.as_millis() as u64 }));
        if hook.escalate_only {
            let request = given("request").unwrap_or_else(|| locked(&work.request).as_str().into());
            let model =
                given("agent_model").or_else(|| work.session.agent_model.as_ref().map(|model| json!(model)));
            fields.insert("request".to_owned(), request);
            fields.extend(model.map(|model| ("agent_model".to_owned(), model)));
        }
        fields
    }

    /// Calls a hook, and logs the call. `None` if it turns out not to take the event.
    pub async fn call_hook(&self, work: &JobState, hook: &Hook) -> Option<CallResult> {
        let kind = self.event.kind;
        let left = || self.event.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let ready = hook.ready(&work.session.host.context);
        let ready = match left() {
            Some(left) => {
                tokio::time::timeout(left, ready).await.unwrap_or(Err("it is still loading".to_owned()))
            }
            None => ready.await,
        };
        if !hook.takes(kind) {
            return None;
        }
        let time = hook
            .time_limit(kind, work.hook_set.settings.lifecycle_timeout)
            .min(left().unwrap_or(Duration::MAX));
        let record = Pending::begin(work, hook, self);
        let recording = work.hook_set.settings.records_events.then(Recording::begin);
        let said = match ready {
            Ok(()) => self.ask(work, hook, time, Environment::Live(recording.as_ref())).await,
            Err(why) => Err(Fault::unavailable(why)).into(),
        };
        // A server that has only now managed to start has only now said which events it takes.
        if !hook.takes(kind) {
            record.discard();
            return None;
        }
        let result = self.result(work, hook, said, record.elapsed());
        let id = recording.and_then(|recording| {
            recording.finish(work, self, hook, self.personal(work, hook, time), &result)
        });
        record.finish(&result.call, id.as_deref());
        work.session.person.watch(kind, &result.call);
        if let (Some(failure), Some(detail)) = (result.call.failure, &result.call.reason) {
            let summary = crate::types::text::one_line(detail.lines().next().unwrap_or_default());
            work.session
                .tell_once(&work.id, &format!("Hook {} failed on {kind} ({failure}): {summary}", hook.name));
        }
        Some(result)
    }

    /// Sends the event to the hook's back end.
    pub async fn ask(
        &self,
        work: &JobState,
        hook: &Hook,
        time: Duration,
        setting: Environment<'_>,
    ) -> BackendResponse {
        let attempt = async {
            let request = Request {
                context: &work.session.host.context,
                event: &self.event,
                json: self.shared_json()?,
                own_fields: self.personal(work, hook, time),
                secrets: (hook.scans && self.event.kind.is_scanned())
                    .then(|| self.finds(work))
                    .transpose()?,
                time_limit: time,
                services: &CallServices { job: work, hook, environment: setting },
            };
            hook.backend.call(request).await
        };
        attempt.await.unwrap_or_else(|fault| Err(fault).into())
    }

    /// Holds an escalate-only hook to its two answers, and makes the call fit to be shown.
    pub fn result(&self, work: &JobState, hook: &Hook, said: BackendResponse, took: Duration) -> CallResult {
        let BackendResponse { mut answer, fuel, mut log, .. } = said;
        if let Ok(other @ (Answer::Advise(_) | Answer::Deny(_) | Answer::Modify { .. })) = &mut answer
            && hook.escalate_only
            && self.event.kind.is_enforced()
        {
            let reason =
                format!("{} (turned from `{}`: this hook is escalate-only)", other.text(), other.kind());
            *other = Answer::Escalate { reason, value: None };
        }
        let redact = |text: &str| self.known(work).redact(text);
        if let Err(fault) = &mut answer {
            fault.detail = redact(&fault.detail);
        }
        log.iter_mut().for_each(|line| line.text = redact(&line.text));
        let reason = match &answer {
            Ok(Answer::Allow) => None,
            Ok(answer) => Some(redact(answer.text())),
            Err(fault) => Some(fault.detail.clone()),
        };
        let call = Call {
            hook: hook.name.to_string(),
            answer: answer.as_ref().ok().map(Answer::kind),
            failure: answer.as_ref().err().map(|fault| fault.kind),
            micros: took.as_micros() as u64,
            monitor: hook.monitor,
            fuel,
            reason,
            log,
        };
        CallResult { answer, call }
    }
}

/// What a hook's host calls reach.
pub enum Environment<'a> {
    /// The real world. With a recording, the replies are kept for `replay`.
    Live(Option<&'a Recording>),
    /// The stand-ins of a test case.
    StandIn(GuestWorld),
}

struct CallServices<'a> {
    job: &'a JobState,
    hook: &'a Hook,
    environment: Environment<'a>,
}

impl Services for CallServices<'_> {
    fn world(&self, identity: &Arc<str>) -> GuestWorld {
        let recording = match &self.environment {
            Environment::StandIn(world) => return world.clone(),
            Environment::Live(recording) => recording,
        };
        let mut world: Arc<dyn World> = Arc::new(self.live_world(identity));
        if let Some(recording) = recording {
            world = Arc::new(Recorder { world, replies: recording.replies.clone() });
        }
        GuestWorld { world, workspace: self.job.session.workspace.clone(), fixed_time: None }
    }

    fn gateway_pass(&self) -> BoxFuture<'_, anyhow::Result<Option<Value>>> {
        Box::pin(self.job.gateway_pass(self.hook))
    }
}

impl CallServices<'_> {
    fn live_world(&self, identity: &Arc<str>) -> Live {
        let (session, name, hook_set) =
            (self.job.session.clone(), self.hook.name.clone(), self.job.hook_set.clone());
        Live {
            home: session.host.context.home.clone(),
            identity: identity.clone(),
            session: session.id.clone(),
            workspace: session.workspace.clone(),
            allowance: self.job.allowance(self.hook),
            state: OnceLock::new(),
            tell: Box::new(move |line| {
                let line = KnownSecrets::load(&hook_set.settings.secrets).redact(line);
                desktop::show(&format!("hook {name}"), &line);
                session.tell(&format!("Hook {name} says: {line}"));
            }),
        }
    }
}
