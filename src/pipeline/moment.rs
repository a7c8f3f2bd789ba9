//! One event on its way to the hooks, and one hook's call with it.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use serde_json::{Map, Value, json};

use super::{
    audit::Pending,
    hook::{Backend, Hook, WasmHook},
    job::JobState,
    outcome::{Call, CallResult},
    recording::Recording,
};
use crate::{
    mcp::hook::McpHook,
    platform::desktop,
    services::{access::Access, live::Live, recorder::Recorder, secrets::KnownSecrets, world::World},
    types::{
        answer::{Answer, Failure, Fault},
        event::Event,
        json,
        mutex::locked,
    },
    wasm::{program::Invocation, sink::Line},
};

/// An event, with what is worked out from it once for all of its hooks.
pub struct PreparedEvent {
    pub event: Event,
    json: OnceLock<Result<String, Fault>>,
    known: OnceLock<KnownSecrets>,
    finds: OnceLock<Result<Value, Fault>>,
}

/// What a back end gave.
pub struct BackendResponse {
    pub answer: Result<Answer, Fault>,
    pub fuel: Option<u64>,
    pub log: Vec<Line>,
    pub edges: Vec<u8>,
}

impl From<Result<Answer, Fault>> for BackendResponse {
    fn from(answer: Result<Answer, Fault>) -> Self {
        Self { answer, fuel: None, log: Vec::new(), edges: Vec::new() }
    }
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
        let ready = hook.ready(&work.session.host);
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

    /// The hook's own answer.
    pub async fn ask(
        &self,
        work: &JobState,
        hook: &Hook,
        time: Duration,
        setting: Environment<'_>,
    ) -> BackendResponse {
        let attempt = async {
            let shared = self.shared_json()?;
            let personal = self.personal(work, hook, time);
            let finds = (hook.scans && self.event.kind.is_scanned()).then(|| self.finds(work)).transpose()?;
            match &hook.backend {
                Backend::Wasm(wasm) => {
                    let mut personal = personal;
                    personal.extend(finds.map(|finds| ("secrets".to_owned(), finds)));
                    // Splicing spares writing a large event out again for each hook.
                    let json = [&shared[..shared.len() - 1], ",", &Value::Object(personal).to_string()[1..]]
                        .concat();
                    self.ask_wasm(work, (hook, wasm), &json, time, setting).await
                }
                Backend::Mcp(mcp) => Box::pin(self.ask_mcp(work, (hook, mcp), personal, finds, time))
                    .await
                    .map(|answer| Ok(answer).into()),
                Backend::Broken(why) => Err(Fault::unavailable(why)),
            }
        };
        attempt.await.unwrap_or_else(|fault| Err(fault).into())
    }

    async fn ask_wasm(
        &self,
        work: &JobState,
        (hook, wasm): (&Hook, &WasmHook),
        json: &str,
        time: Duration,
        setting: Environment<'_>,
    ) -> Result<BackendResponse, Fault> {
        let program = wasm.program(&work.session.host).await.map_err(Fault::unavailable)?;
        let (world, workspace, fixed_time) = match setting {
            Environment::StandIn { world, workspace, time } => (world, workspace, Some(time)),
            Environment::Live(recording) => {
                let mut world = live(work, hook, wasm);
                if let Some(recording) = recording {
                    world = Arc::new(Recorder { world, replies: recording.replies.clone() });
                }
                (world, work.session.workspace.clone(), None)
            }
        };
        let access = Access::new(wasm.grants.clone(), world, workspace);
        let (limits, may_modify) = (wasm.limits(time), wasm.grants.modify);
        let run = program
            .call(Invocation { event: &self.event, json, limits, access, may_modify, fixed_time })
            .await;
        Ok(BackendResponse { answer: run.answer, fuel: Some(run.fuel), log: run.log, edges: run.edges })
    }

    async fn ask_mcp(
        &self,
        work: &JobState,
        (hook, mcp): (&Hook, &McpHook),
        personal: Map<String, Value>,
        finds: Option<Value>,
        time: Duration,
    ) -> Result<Answer, Fault> {
        let pass = work.gateway_pass(hook).await.map_err(|error| Fault::unavailable(format!("{error:#}")))?;
        let meta = [("oz0/secrets", finds), ("oz0/model", pass)];
        let meta = meta.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        let shown = self.event.fields.clone().into_iter().chain(personal).collect();
        mcp.call(&self.event, Value::Object(shown), meta, time).await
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

/// The world that a Wasm hook meets.
pub enum Environment<'a> {
    Live(Option<&'a Recording>),
    /// A made-up one, with the time on its clock.
    StandIn {
        world: Arc<dyn World>,
        workspace: PathBuf,
        time: Duration,
    },
}

fn live(work: &JobState, hook: &Hook, wasm: &WasmHook) -> Arc<dyn World> {
    let (session, name, hook_set) = (work.session.clone(), hook.name.clone(), work.hook_set.clone());
    Arc::new(Live {
        home: session.host.home.clone(),
        identity: wasm.identity.clone(),
        session: session.id.clone(),
        workspace: session.workspace.clone(),
        allowance: work.allowance(hook),
        state: OnceLock::new(),
        tell: Box::new(move |line| {
            let line = KnownSecrets::load(&hook_set.settings.secrets).redact(line);
            desktop::show(&format!("hook {name}"), &line);
            session.tell(&format!("Hook {name} says: {line}"));
        }),
    })
}
