//! Holds the state of one job: its hooks, and their use of the model.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use serde_json::Value;

use super::session::SessionState;
use crate::{
    config::{checkout, layers::Layers},
    hooks::{hook::Hook, set::HookSet},
    pipeline::paths::{aliases, named::NamedPaths, nested},
    services::model::{ModelBudget, Spent},
    store::home,
    types::{
        action::{self, Base},
        event::{Event, EventKind},
        mutex::locked,
        text,
    },
};

/// The most bytes of a prompt that escalate-only hooks get.
pub const REQUEST_LIMIT: usize = 4096;

pub struct JobState {
    pub session: Arc<SessionState>,
    pub id: String,
    /// The beginning of the prompt, for escalate-only hooks.
    request: Arc<Mutex<String>>,
    pub hook_set: Arc<HookSet>,
    home: String,
    /// Each hook's use of the model in earlier processes of this job.
    pub spent_before: BTreeMap<String, Spent>,
    allowances: Arc<Mutex<HashMap<String, ModelUse>>>,
    /// The folders of the trusted configs under which the job may have changed files.
    pub changed: Arc<Mutex<BTreeSet<PathBuf>>>,
    /// Keeps the previous job's compiled code in memory until this job's hooks have loaded it.
    _earlier: Option<Arc<HookSet>>,
}

/// An event that is ready for its hooks.
pub struct Routed {
    /// The job, with the hooks of the configs that apply to this event.
    pub job: Arc<JobState>,
    pub event: Event,
    /// The folders of the trusted configs under which the event's call may change a file.
    pub changes: Vec<PathBuf>,
}

/// A hook's model allowance, and its gateway pass once one has been issued.
type ModelUse = (Arc<ModelBudget>, Option<Value>);

impl JobState {
    pub fn new(
        session: Arc<SessionState>,
        id: String,
        request: &str,
        hook_set: Arc<HookSet>,
        earlier: Option<Arc<HookSet>>,
    ) -> Self {
        session.host.note_loaded(&hook_set);
        Self {
            request: Arc::new(Mutex::new(text::clip(request, REQUEST_LIMIT).into_owned())),
            home: home::real_user_dir().to_string_lossy().into_owned(),
            spent_before: BTreeMap::new(),
            allowances: Arc::default(),
            changed: Arc::default(),
            _earlier: earlier,
            session,
            id,
            hook_set,
        }
    }

    /// Completes an event, and finds its hooks. Those include the hooks of each config that the event concerns,
    /// wherever the session is.
    pub fn route(self: &Arc<Self>, event: Event) -> Routed {
        let (mut event, home, configs) =
            (self.complete(event), &self.session.host.context.home, &self.hook_set.configs);
        if !event.kind.is_tool_call() {
            let for_stop = || nested::for_stop(home, configs, &locked(&self.changed), &self.session.cwd);
            let job = self.with_configs(event.kind.is_stop().then(for_stop).flatten());
            job.add_branch(&mut event);
            return Routed { job, event, changes: Vec::new() };
        }
        let mut named = self.resolve_paths(&mut event);
        let job = self.with_configs(nested::for_call(home, configs, &named));
        job.add_aliases(&mut event, &mut named);
        job.add_branch(&mut event);
        Routed { changes: nested::changed_folders(&job.hook_set.configs, &named), job, event }
    }

    /// Derives a call's actions and aliases again, after a hook has changed its arguments.
    pub fn describe_again(&self, event: &mut Event) {
        event.fields.insert("actions".to_owned(), self.actions(event));
        event.fields.remove("aliases");
        let mut named = self.resolve_paths(event);
        self.add_aliases(event, &mut named);
        self.add_branch(event);
    }

    fn add_branch(&self, event: &mut Event) {
        // Today's branch says nothing about a past event.
        if self.session.host.dry_run.is_none()
            && self.hook_set.hooks.iter().any(|hook| hook.may_take(event))
            && let Some(branch) = checkout::branch(&[&self.session.cwd, &self.session.workspace])
        {
            event.fill("branch", || branch.into());
        }
    }

    fn resolve_paths(&self, event: &mut Event) -> NamedPaths {
        NamedPaths::resolve(event, &[&self.session.cwd, &self.session.workspace, Path::new(&self.home)])
    }

    fn add_aliases(&self, event: &mut Event, named: &mut NamedPaths) {
        if !named.paths.is_empty()
            && self.hook_set.hooks.iter().any(|hook| hook.may_take(event))
            && let Some(aliases) =
                aliases::of(named, &self.session.host.context, &self.hook_set, &self.session.workspace)
        {
            event.fill("aliases", || aliases);
        }
    }

    /// Returns the same job with the hooks of other configs, if there are any.
    pub fn with_configs(self: &Arc<Self>, configs: Option<Layers>) -> Arc<Self> {
        let Some(configs) = configs else { return self.clone() };
        let hook_set = self.session.load_hooks(configs, None);
        self.session.host.note_loaded(&hook_set);
        Arc::new(Self {
            session: self.session.clone(),
            id: self.id.clone(),
            request: self.request.clone(),
            hook_set,
            home: self.home.clone(),
            spent_before: self.spent_before.clone(),
            allowances: self.allowances.clone(),
            changed: self.changed.clone(),
            _earlier: Some(self.hook_set.clone()),
        })
    }

    pub fn request(&self) -> String {
        locked(&self.request).clone()
    }

    /// Replaces the prompt, after a `job_start` hook has changed it.
    pub fn set_request(&self, request: &str) {
        *locked(&self.request) = text::clip(request, REQUEST_LIMIT).into_owned();
    }

    /// Returns the checkout that a hook works on.
    pub fn workspace_of<'a>(&'a self, hook: &'a Hook) -> &'a Path {
        hook.workspace.as_ref().unwrap_or(&self.session.workspace)
    }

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
        let secrets = &self.hook_set.settings.secrets;
        let may_open_files =
            matches!(event.kind, EventKind::PreToolCall | EventKind::PermissionRequest | EventKind::JobStart);
        if may_open_files && !secrets.files.is_empty() {
            event.fill("secret_files", || {
                secrets.file_names().iter().map(|file| file.to_string_lossy()).collect()
            });
        }
        if event.kind.is_tool_call() && !event.fields.contains_key("actions") {
            event.fields.insert("actions".to_owned(), self.actions(&event));
        }
        event
    }

    pub fn actions(&self, event: &Event) -> Value {
        let base = Base { cwd: Path::new(event.text("cwd")), home: Path::new(event.text("home")) };
        action::of_event(event, base, &self.hook_set.settings.mappings).into()
    }

    /// Returns the hook's model allowance for this job, or `None` if the hook may not use the model.
    pub fn allowance(&self, hook: &Hook) -> Option<Arc<ModelBudget>> {
        let purpose = hook.purpose.clone()?;
        let fresh = || ModelBudget {
            table: hook.model.clone(),
            purpose,
            hook: hook.name.to_string(),
            session: self.session.id.to_string(),
            job: self.id.clone(),
            journal: self.session.host.model_log.clone(),
            spent: Mutex::new(self.spent_before.get(&*hook.name).copied().unwrap_or_default()),
        };
        Some(
            locked(&self.allowances)
                .entry(hook.name.to_string())
                .or_insert_with(|| (Arc::new(fresh()), None))
                .0
                .clone(),
        )
    }

    /// Returns how much of its model allowance each hook has used so far.
    pub fn spent(&self) -> BTreeMap<String, Spent> {
        locked(&self.allowances)
            .iter()
            .map(|(hook, (allowance, _))| (hook.clone(), *locked(&allowance.spent)))
            .collect()
    }

    /// Returns the gateway address and token with which an MCP hook reaches the model during this job.
    pub async fn gateway_pass(&self, hook: &Hook) -> anyhow::Result<Option<Value>> {
        if self.allowance(hook).is_none() {
            return Ok(None);
        }
        let gateway = self.session.host.gateway().await?;
        let mut allowances = locked(&self.allowances);
        let Some((allowance, pass)) = allowances.get_mut(&*hook.name) else { return Ok(None) };
        if pass.is_none() {
            *pass = Some(gateway.issue_token(allowance)?);
        }
        Ok(pass.clone())
    }
}
