//! One conversation with an agent.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use super::{
    gate::StopBudget,
    host::{Host, HostState},
    job::Job,
    person::Person,
};
use crate::{
    config::{
        file::Budget,
        layers::{real_path, workspace_of},
    },
    hooks::{context::Site, hook::Hook, prefilter::OneCall, set::HookSet},
    mcp::server::Server,
    services::world::Identity,
    types::{event::Event, id::fresh_id, mutex::locked, text},
};

/// One conversation. It keeps the stop budget, and the MCP hooks' processes.
#[derive(Clone)]
pub struct Session(pub(crate) Arc<SessionState>);

/// What a front end knows of a session.
pub struct SessionOptions {
    pub agent: String,
    pub id: String,
    pub cwd: PathBuf,
    /// Found from `cwd` by default.
    pub workspace: Option<PathBuf>,
    /// Where the session began, if that was elsewhere.
    pub began_in: Option<PathBuf>,
    pub agent_model: Option<Identity>,
    pub escalations: Escalations,
    /// Servers of the session that also supply the hooks which always fail open.
    pub servers: Vec<(String, Arc<Server>)>,
}

/// What the front end can do about an escalation.
#[derive(Clone, Copy, PartialEq)]
pub enum Escalations {
    /// Ask the person, and if that cannot be done wait for `hookcage approve`.
    Ask,
    /// As `Ask`, but the client says yes to everything, so it is asked only if the config insists.
    Queue,
    /// Leave the questions in the outcome.
    Report,
    /// Ask the person, and if that cannot be done leave the questions in the outcome.
    AskOrReport,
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
    began_in: Option<PathBuf>,
    own_hooks: Vec<Arc<Hook>>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
pub struct Memory {
    pub budget: StopBudget,
    /// Notices that have been given, by digest, so that each is given once.
    pub told: HashSet<String>,
    hook_set: Option<Arc<HookSet>>,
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
            servers: Vec::new(),
        }
    }
}

impl Host {
    /// Begins a conversation in `cwd`. `agent` is the name that events and `match.agents` know.
    pub fn session(&self, agent: &str, cwd: &Path, person: Arc<dyn Person>) -> Session {
        self.open(SessionOptions::new(agent, cwd), person)
    }

    pub(crate) fn open(&self, session_options: SessionOptions, person: Arc<dyn Person>) -> Session {
        let SessionOptions { agent, id, cwd, workspace, began_in, agent_model, escalations, servers } =
            session_options;
        let workspace = match workspace {
            Some(given) => real_path(&given),
            None => workspace_of(&self.0.context.home, began_in.as_ref().unwrap_or(&cwd)),
        };
        Session(Arc::new(SessionState {
            host: self.0.clone(),
            own_hooks: servers
                .into_iter()
                .map(|(name, server)| Arc::new(Hook::of_client_server(&name, server)))
                .collect(),
            cwd: real_path(&cwd),
            id: id.into(),
            memory: Mutex::default(),
            person,
            agent,
            workspace,
            agent_model,
            escalations,
            began_in,
        }))
    }
}

impl Session {
    /// Begins the work on one prompt, with the hooks that the configs name now.
    pub fn job(&self, request: &str) -> Job {
        let job = self.resume(fresh_id("job"), request, None);
        let mut memory = self.0.memory();
        memory.budget.sent_back = false;
        if job.settings().stop.budget == Budget::Prompt {
            memory.budget.rejections = 0;
        }
        job
    }

    /// As [`Self::job`], for a prompt whose stop budget is already running. A job that will get
    /// `only` one tool call opens no hook that cannot take it.
    pub(crate) fn resume(&self, id: String, request: &str, only: Option<&Event>) -> Job {
        let session = &self.0;
        let dirs: Vec<&Path> = session.began_in.iter().chain([&session.cwd]).map(PathBuf::as_path).collect();
        let earlier = session.memory().hook_set.clone();
        let mut hook_set = HookSet::read(
            &session.host.context,
            Site { workspace: &session.workspace, dirs: &dirs },
            earlier.as_ref().map_or(&[], |earlier| &earlier.hooks),
            only.map(|event| OneCall { event, agent: &session.agent, cwd: &session.cwd }),
        );
        if !session.own_hooks.is_empty()
            && crate::config::pause::remaining(&session.host.context.home).is_none()
        {
            hook_set.hooks.extend(session.own_hooks.iter().cloned());
        }
        let hook_set = Arc::new(hook_set);
        session.memory().hook_set = Some(hook_set.clone());
        // Until this job's hooks have loaded, the earlier ones keep their compiled code in memory.
        Job::new(session.clone(), id, request, hook_set, earlier)
    }
}

impl SessionState {
    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        locked(&self.memory)
    }

    pub fn tell(&self, notice: &str) {
        self.person.tell(&text::printable(notice));
    }

    /// Tells the person, unless they have had this notice within `scope`.
    pub fn tell_once(&self, scope: &str, notice: &str) {
        const REMEMBERED: usize = 256;
        let is_new = {
            let told = &mut self.memory().told;
            if told.len() >= REMEMBERED {
                told.clear();
            }
            told.insert(crate::types::digest::key(&[scope.as_bytes(), notice.as_bytes()]))
        };
        if is_new {
            self.tell(notice);
        }
    }
}
