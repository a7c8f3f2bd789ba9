//! Holds the state of one job: its hooks, and their use of the model.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::{Arc, Mutex},
};

use serde_json::Value;

use super::session::SessionState;
use crate::{
    hooks::{hook::Hook, set::HookSet},
    services::model::{ModelBudget, Spent},
    store::home,
    types::{
        action::{self, Base},
        event::Event,
        mutex::locked,
        text,
    },
};

const REQUEST_LIMIT: usize = 4096;

pub struct JobState {
    pub session: Arc<SessionState>,
    pub id: String,
    /// The beginning of the prompt, for escalate-only hooks.
    request: Mutex<String>,
    pub hook_set: Arc<HookSet>,
    home: String,
    /// Each hook's use of the model in earlier processes of this job.
    pub spent_before: BTreeMap<String, Spent>,
    allowances: Mutex<HashMap<String, ModelUse>>,
    /// Keeps the previous job's compiled code in memory until this job's hooks have loaded it.
    _earlier: Option<Arc<HookSet>>,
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
        Self {
            request: Mutex::new(text::clip(request, REQUEST_LIMIT).into_owned()),
            home: home::user_dir().to_string_lossy().into_owned(),
            spent_before: BTreeMap::new(),
            allowances: Mutex::default(),
            _earlier: earlier,
            session,
            id,
            hook_set,
        }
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
