//! Holds the state of one session: where it runs, its stop budget and the notices that it has shown.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use super::{
    host::HostState,
    pending_calls::PendingCalls,
    stop_budget::{StopBudget, SubagentBudgets},
};
use crate::{
    config::{
        layers::Layers,
        pause::{self, HookPause},
        project::{real_path, root_of, workspace_of},
    },
    hooks::{context::Site, hook::Hook, prefilter::OneCall, set::HookSet},
    pipeline::person::Person,
    services::world::Identity,
    types::{
        event::Event,
        id::fresh_id,
        mutex::locked,
        permit::PermitSupport,
        text::{self, ShowPath},
    },
};

/// The settings with which a front end opens a session.
pub struct SessionOptions {
    pub agent: String,
    pub id: String,
    pub cwd: PathBuf,
    /// The workspace root. By default it is the project around `cwd`, or else that of `began_in`.
    pub workspace: Option<PathBuf>,
    /// The folder in which the session began, if that may differ from `cwd`.
    pub began_in: Option<PathBuf>,
    pub agent_model: Option<Identity>,
    pub escalations: Escalations,
    pub permits: PermitSupport,
    /// The hooks of the session's own MCP servers. They only advise, and always fail open.
    pub server_hooks: Vec<Arc<Hook>>,
}

/// How a front end handles escalations.
#[derive(Clone, Copy, PartialEq)]
pub enum Escalations {
    /// Ask the person, and if that cannot be done wait for `hookcage approve`.
    Ask,
    /// Wait for `hookcage approve`, because the client approves everything automatically. The client is asked
    /// only if the config explicitly says so.
    Queue,
    /// Leave the questions in the outcome.
    Report,
    /// Ask the person, and if that cannot be done leave the questions in the outcome.
    AskOrReport,
}

impl SessionOptions {
    pub fn new(agent: &str, cwd: &Path) -> Self {
        Self {
            agent: agent.to_owned(),
            id: fresh_id("ses"),
            cwd: cwd.to_owned(),
            workspace: None,
            began_in: None,
            agent_model: None,
            escalations: Escalations::Ask,
            permits: PermitSupport::Always,
            server_hooks: Vec::new(),
        }
    }
}

pub struct SessionState {
    pub host: Arc<HostState>,
    pub person: Arc<dyn Person>,
    pub agent: String,
    pub id: Arc<str>,
    pub cwd: PathBuf,
    pub workspace: PathBuf,
    pub agent_model: Option<Identity>,
    pub escalations: Escalations,
    pub permits: PermitSupport,
    pub began_in: Option<PathBuf>,
    pub server_hooks: Vec<Arc<Hook>>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
pub struct Memory {
    pub budget: StopBudget,
    pub subagent_budgets: SubagentBudgets,
    pub pending_calls: PendingCalls,
    /// The hashes of the notices that have been shown, so that each is shown only once.
    pub told: HashSet<String>,
    pub hook_set: Option<Arc<HookSet>>,
    /// The hooks that have run lately, so that their servers and compiled code serve the next event.
    hooks: Vec<Arc<Hook>>,
}

impl SessionState {
    pub fn new(host: Arc<HostState>, options: SessionOptions, person: Arc<dyn Person>) -> Self {
        let SessionOptions {
            agent,
            id,
            cwd,
            workspace,
            began_in,
            agent_model,
            escalations,
            permits,
            server_hooks,
        } = options;
        let workspace = match workspace {
            Some(given) => real_path(&given),
            // A folder outside every project does not become the workspace by a mere `cd`.
            None => root_of(&host.context.home, &cwd)
                .unwrap_or_else(|| workspace_of(&host.context.home, began_in.as_ref().unwrap_or(&cwd))),
        };
        Self {
            server_hooks,
            cwd: real_path(&cwd),
            id: id.into(),
            memory: Mutex::default(),
            host,
            person,
            agent,
            workspace,
            agent_model,
            escalations,
            permits,
            began_in,
        }
    }

    /// Reads the configs that apply to every event of the session.
    pub fn configs(&self) -> Layers {
        let dirs: Vec<&Path> = self.began_in.iter().chain([&self.cwd]).map(PathBuf::as_path).collect();
        self.host.context.layers(&dirs)
    }

    /// Loads the hooks of these configs. `only` is the tool call that will be their only event, if that is known.
    pub fn load_hooks(&self, configs: Layers, only: Option<&Event>) -> Arc<HookSet> {
        let (context, earlier) = (&self.host.context, self.memory().hooks.clone());
        let only = only.map(|event| OneCall { event, agent: &self.agent, cwd: &self.cwd });
        let searched: HashSet<String> = configs.searched.iter().map(|path| path.shown()).collect();
        // A pause is about the calls of now, and not about the past ones of a dry run.
        let (site, heeds_pauses) =
            (Site { workspace: &self.workspace, dirs: &[] }, self.host.dry_run.is_none());
        let mut hook_set = match heeds_pauses {
            true => HookSet::read(context, configs, site, &earlier, only),
            false => HookSet::of(context, configs, site),
        };
        // The hooks of a nested config are kept while events that do not concern it come and go.
        let is_nested = |hook: &Arc<Hook>| hook.is_of_project && !searched.contains(&hook.origin);
        self.memory().hooks =
            earlier.into_iter().filter(is_nested).chain(hook_set.hooks.iter().cloned()).collect();
        if !self.server_hooks.is_empty() && pause::remaining(&context.home).is_none() {
            hook_set.hooks.extend(self.server_hooks.iter().cloned());
        }
        hook_set.settings.secrets.hides_named_values = hook_set.hooks.iter().any(|hook| hook.is_redactor());
        for pause in HookPause::current(&context.home).into_iter().filter(|_| heeds_pauses) {
            let is_paused =
                |hook: &mut Arc<Hook>| !hook.is_managed && pause.is_of(&hook.entry_name, &hook.origin);
            let paused = Vec::from_iter(hook_set.hooks.extract_if(.., is_paused));
            hook_set.notices.extend(paused.first().map(|_| pause.notice()));
            hook_set.paused.extend(paused);
        }
        Arc::new(hook_set)
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        locked(&self.memory)
    }

    pub fn tell(&self, notice: &str) {
        self.person.tell(&text::printable(notice));
    }

    /// Shows the person a notice, unless it has already been shown with the same `scope`.
    pub fn tell_once(&self, scope: &str, notice: &str) {
        const NOTICES_LIMIT: usize = 256;
        let is_new = {
            let told = &mut self.memory().told;
            if told.len() >= NOTICES_LIMIT {
                told.clear();
            }
            told.insert(crate::types::digest::key(&[scope.as_bytes(), notice.as_bytes()]))
        };
        if is_new {
            self.tell(notice);
        }
    }
}
