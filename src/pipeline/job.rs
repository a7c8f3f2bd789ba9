//! The work on one prompt: the way in for every event.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::{Arc, Mutex},
};

use futures::future::join_all;
use serde_json::Value;

use super::{
    chain, messages,
    outcome::{Outcome, Verdict},
    round,
    session::SessionState,
};
use crate::{
    config::merged::Settings,
    hooks::{hook::Hook, set::HookSet},
    services::model::{Allowance, Spent},
    store::home,
    types::{
        action::{self, Base},
        answer::AnswerKind,
        event::{Event, EventKind},
        mutex::locked,
        text,
    },
};

const REQUEST_LIMIT: usize = 4096;

/// The work on one prompt. Which hooks apply was settled when it began.
#[derive(Clone)]
pub struct Job(pub(crate) Arc<JobState>);

pub struct JobState {
    pub session: Arc<SessionState>,
    pub id: String,
    /// The beginning of the prompt, for escalate-only hooks.
    pub request: Mutex<String>,
    pub hook_set: Arc<HookSet>,
    pub home: String,
    /// Each hook's use of the model in earlier processes of this job.
    pub spent_before: Mutex<BTreeMap<String, Spent>>,
    allowances: Mutex<HashMap<String, ModelUse>>,
    _earlier: Option<Arc<HookSet>>,
}

/// A hook's share of the model, with its pass to the gateway once it has one.
type ModelUse = (Arc<Allowance>, Option<Value>);

impl Job {
    pub(super) fn new(
        session: Arc<SessionState>,
        id: String,
        request: &str,
        hook_set: Arc<HookSet>,
        earlier: Option<Arc<HookSet>>,
    ) -> Self {
        Self(Arc::new(JobState {
            request: Mutex::new(text::clip(request, REQUEST_LIMIT).into_owned()),
            home: home::user_dir().to_string_lossy().into_owned(),
            spent_before: Mutex::default(),
            allowances: Mutex::default(),
            _earlier: earlier,
            session,
            id,
            hook_set,
        }))
    }

    /// Compiles and starts every hook now, so that no event waits for that, and tells the person
    /// of any that cannot load. Without this, each hook loads at its first event.
    pub async fn prepare(&self) {
        self.announce();
        let JobState { session, hook_set, .. } = &*self.0;
        let hooks = hook_set.hooks.iter().filter(|hook| !hook.origin.is_empty());
        let loaded =
            join_all(hooks.map(|hook| async move { (hook, hook.ready(&session.host.context).await) })).await;
        for (hook, why) in loaded.into_iter().filter_map(|(hook, ready)| Some((hook, ready.err()?))) {
            let why = crate::services::secrets::KnownSecrets::load(&hook_set.settings.secrets).redact(&why);
            session.tell_once("", &format!("Hook {} cannot load: {why}", hook.name));
        }
    }

    /// Runs the hooks that take this event.
    pub async fn dispatch(&self, event: Event) -> Outcome {
        self.dispatch_with(event, None).await
    }

    /// `reminder` is an objection of the agent's own to a stop. It shares the hooks' budget.
    pub(crate) async fn dispatch_with(&self, event: Event, reminder: Option<(&str, &str)>) -> Outcome {
        self.announce();
        let work = &self.0;
        let event = work.complete(event);
        if event.kind.is_tool_call() {
            work.session.memory().budget.sent_back = false;
        }
        match event.kind {
            EventKind::Stop => super::gate::stop(work, event, reminder).await,
            EventKind::PreToolCall if self.refuses(event.text("tool")) => Outcome::new(Verdict::Deny)
                .denied(messages::held(&event, "the config's [tools] deny refuses it.")),
            kind if kind.is_enforced() => {
                let outcome = chain::run(work, &work.hook_set.hooks, event).await;
                if let (EventKind::JobStart, Some(Value::String(input))) = (kind, &outcome.value) {
                    *locked(&work.request) = text::clip(input, REQUEST_LIMIT).into_owned();
                }
                outcome
            }
            _ => round::advice(work, event).await,
        }
    }

    /// Hears the hooks of an advisory event. For a stop this keeps no budget: the caller does.
    pub(crate) async fn advise(&self, event: Event) -> Outcome {
        self.announce();
        round::advice(&self.0, self.0.complete(event)).await
    }

    /// `job_end`, where the answer has been given already and hooks can only watch.
    pub(crate) async fn watch_end(&self, event: Event) {
        for call in self.dispatch(event).await.calls.iter().filter(|call| !call.monitor) {
            if let Some(answer @ (AnswerKind::Deny | AnswerKind::Modify | AnswerKind::Escalate)) = call.answer
            {
                let reason = messages::reason_given(call.reason.as_deref().unwrap_or_default());
                self.0.session.tell(&format!(
                    "Hook {} answered `{answer}` at job_end, which this agent cannot honour: {reason}",
                    call.hook
                ));
            }
        }
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.hook_set.settings
    }

    /// Whether any hook is set to take this kind of event.
    pub(crate) fn has_hooks_for(&self, kind: EventKind) -> bool {
        self.0.hook_set.hooks.iter().any(|hook| hook.takes(kind))
    }

    /// The model knows a tool as `server__tool`, so that spelling counts too.
    fn refuses(&self, tool: &str) -> bool {
        let mut denied = self.settings().denied_tools.iter();
        denied.any(|pattern| pattern.matches(tool) || pattern.matches(&tool.replacen('.', "__", 1)))
    }

    fn announce(&self) {
        let JobState { session, hook_set, .. } = &*self.0;
        for notice in &hook_set.notices {
            session.tell_once("", notice);
        }
        for (error, replaced) in &hook_set.errors {
            let meanwhile =
                if *replaced { "its last good text runs" } else { "each tool call needs your approval" };
            session.tell_once(
                "",
                &format!("A config cannot be read. Until it is mended, {meanwhile}.\n{error}"),
            );
        }
    }

    /// Why hooks that would take this event cannot be loaded, for a front end that refuses to go on.
    pub(crate) async fn load_errors(&self, event: &Event) -> Vec<String> {
        let event = self.0.complete(event.clone());
        let hooks = self.0.hook_set.hooks.iter().filter(|hook| hook.may_take(&event));
        let loads = hooks.map(|hook| hook.backend.compile(&self.0.session.host.context));
        let failed = join_all(loads).await.into_iter().filter_map(Result::err);
        self.0.hook_set.load_errors().into_iter().chain(failed).collect()
    }
}

impl JobState {
    /// Fills in the fields that every event has.
    pub fn complete(&self, mut event: Event) -> Event {
        let session = &self.session;
        event.fill("job", || self.id.as_str().into());
        event.fill("agent", || session.agent.as_str().into());
        event.fill("session", || (*session.id).into());
        event.fill("workspace", || session.workspace.to_string_lossy().into());
        event.fill("cwd", || session.cwd.to_string_lossy().into());
        event.fill("home", || self.home.as_str().into());
        event.fill("store", || session.host.context.home.data_dir().to_string_lossy().into());
        if event.kind.is_tool_call() && !event.fields.contains_key("actions") {
            event.fields.insert("actions".to_owned(), self.actions(&event));
        }
        event
    }

    pub fn actions(&self, event: &Event) -> Value {
        let base = Base { cwd: Path::new(event.text("cwd")), home: Path::new(event.text("home")) };
        action::of_call(event.text("tool"), event.get("arguments"), base, &self.hook_set.settings.mappings)
            .into()
    }

    /// The hook's share of the model for this job, if it has one.
    pub fn allowance(&self, hook: &Hook) -> Option<Arc<Allowance>> {
        let purpose = hook.purpose.clone()?;
        let fresh = || Allowance {
            table: hook.model.clone(),
            purpose,
            hook: hook.name.to_string(),
            session: self.session.id.to_string(),
            job: self.id.clone(),
            journal: self.session.host.model_log.clone(),
            spent: Mutex::new(locked(&self.spent_before).get(&*hook.name).copied().unwrap_or_default()),
        };
        Some(
            locked(&self.allowances)
                .entry(hook.name.to_string())
                .or_insert_with(|| (Arc::new(fresh()), None))
                .0
                .clone(),
        )
    }

    /// What each hook that has the model has used of it so far.
    pub fn spent(&self) -> Vec<(String, Spent)> {
        locked(&self.allowances)
            .iter()
            .map(|(hook, (allowance, _))| (hook.clone(), *locked(&allowance.spent)))
            .collect()
    }

    /// What an MCP hook needs to reach the model during this job.
    pub async fn gateway_pass(&self, hook: &Hook) -> anyhow::Result<Option<Value>> {
        if self.allowance(hook).is_none() {
            return Ok(None);
        }
        let gateway = self.session.host.gateway().await?;
        let mut allowances = locked(&self.allowances);
        let Some((allowance, pass)) = allowances.get_mut(&*hook.name) else { return Ok(None) };
        if pass.is_none() {
            *pass = Some(gateway.admit(allowance)?);
        }
        Ok(pass.clone())
    }
}
