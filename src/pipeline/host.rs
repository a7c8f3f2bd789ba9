//! What the sessions of one process share.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::{
    person::Person,
    session::Session,
    state::{
        host::HostState,
        session::{SessionOptions, SessionState},
    },
    test_job::TestJob,
};
use crate::{
    config::{entry::HookEntry, merged::Overrides, variables},
    hooks::context::LoadContext,
    store::home::Home,
    types::grant::Offer,
};

/// Where hooks come from. The default is the user's config and each trusted project's.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// A config that replaces all others and is trusted as given; `HOOKCAGE_CONFIG` by default.
    pub config: Option<PathBuf>,
    /// More hooks, each a file or `builtin:NAME`. They run last.
    pub hooks: Vec<String>,
    /// Gives those hooks the grants that they ask for. Otherwise they have none.
    pub accept_grants: bool,
    /// One folder for the user's config and all stores; `HOOKCAGE_HOME` by default.
    pub home: Option<PathBuf>,
    /// Starts sooner and calls slower, for a process that takes one event and ends.
    pub one_shot: bool,
    pub(crate) offer: Offer,
}

/// The pipeline. Make one for a process; it is cheap to clone.
#[derive(Clone)]
pub struct Host(Arc<HostState>);

impl Host {
    /// Fails only on an environment variable that makes no sense. Configs are read for each job.
    pub fn new(mut options: Options) -> anyhow::Result<Self> {
        options.config = options.config.or_else(|| variables::plain("HOOKCAGE_CONFIG").map(PathBuf::from));
        Self::at(options.home.as_deref().map_or_else(Home::from_env, Home::at), options)
    }

    /// Takes neither its home nor its config from the environment.
    pub(crate) fn at(home: Home, options: Options) -> anyhow::Result<Self> {
        let entry = |source| HookEntry {
            source: Some(source),
            grant: Some(options.offer.clone()),
            ..HookEntry::default()
        };
        let context = LoadContext {
            home: Arc::new(home),
            config: options.config,
            extra: options.hooks.into_iter().map(entry).collect(),
            accept_grants: options.accept_grants,
            overrides: Overrides::from_env()?,
            one_shot: options.one_shot,
            runtime: OnceLock::new(),
        };
        Ok(Self(Arc::new(HostState::new(context))))
    }

    /// Begins a conversation in `cwd`. `agent` is the name that events carry and `match.agents` matches.
    pub fn session(&self, agent: &str, cwd: &Path, person: Arc<dyn Person>) -> Session {
        self.open(SessionOptions::new(agent, cwd), person)
    }

    pub(crate) fn open(&self, options: SessionOptions, person: Arc<dyn Person>) -> Session {
        Session::new(SessionState::new(self.0.clone(), options, person))
    }

    pub(crate) fn test_job(&self) -> TestJob {
        TestJob::new(self.0.clone())
    }

    pub(crate) fn context(&self) -> &LoadContext {
        &self.0.context
    }
}
