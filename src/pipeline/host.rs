//! Defines `Host`, the public handle that opens sessions, and the `Options` that configure it.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::{
    hook_servers::HookServers,
    person::Person,
    session::Session,
    state::{
        dry_run::DryRun,
        host::HostState,
        session::{SessionOptions, SessionState},
    },
    test_job::TestJob,
};
use crate::{
    config::{
        entry::HookEntry,
        locations::{Caller, Locations},
        merged::Overrides,
        variables,
    },
    hooks::{backend::Backend, context::LoadContext, embedded_server::McpServer},
    types::{grant::Offer, text},
};

/// The settings of a [`Host`]. By default, hooks come from the user's config and from each trusted project's
/// config.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// A config that replaces all others and is trusted as given; `HOOKCAGE_CONFIG` by default.
    pub config: Option<PathBuf>,
    /// Extra hooks, each a file or `builtin:NAME`. They run after the hooks of the configs.
    pub hooks: Vec<String>,
    /// Whether the extra hooks get the grants that they ask for. Otherwise they have none.
    pub accept_grants: bool,
    /// One folder for the user's config and all stores; `HOOKCAGE_HOME` by default.
    pub home: Option<PathBuf>,
    /// Whether to trade call speed for a faster start, for a process that handles one event and exits.
    pub one_shot: bool,
    pub(crate) offer: Offer,
    pub(crate) profiles: bool,
}

/// What an agent can say about a conversation, for [`Host::session_with`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct SessionSetup {
    /// The agent's own id of the conversation, of which the audit log keeps 256 bytes. A session that is opened with an
    /// earlier id gets its hooks' session state back. By default the id is a new one.
    pub id: Option<String>,
    /// The session's MCP servers, by name. Those that `MCP_HOOK_SERVERS` lists also supply hooks that advise.
    pub servers: Vec<(String, Arc<dyn McpServer>)>,
}

/// The entry point of the pipeline. Create one for each process; it is cheap to clone.
#[derive(Clone)]
pub struct Host(Arc<HostState>);

impl Host {
    /// Creates a host. Configs are not read until a job starts, and an invalid variable costs only a notice,
    /// so no input makes this fail.
    pub fn new(options: Options) -> anyhow::Result<Self> {
        Ok(Self::started_by(Caller::User, &std::env::current_dir().unwrap_or_default(), options))
    }

    pub(crate) fn started_by(caller: Caller, cwd: &Path, options: Options) -> Self {
        Self::at(Locations::find(caller, cwd, options.home.as_deref(), options.config.clone()), options)
    }

    /// Creates a host that ignores the `home` and `config` of its options.
    pub(crate) fn at(locations: Locations, options: Options) -> Self {
        Self::with(locations, options, None)
    }

    /// Creates a host that logs and stores nothing, and whose hooks can change nothing.
    pub(crate) fn for_dry_run(config: Option<PathBuf>) -> std::io::Result<Self> {
        let found = Locations::find(Caller::User, &std::env::current_dir().unwrap_or_default(), None, config);
        let locations = Locations { home: found.home.read_only(), ..found };
        Ok(Self::with(locations, Options::default(), Some(DryRun::new()?)))
    }

    fn with(
        Locations { home, config, mut notices }: Locations,
        options: Options,
        dry_run: Option<DryRun>,
    ) -> Self {
        notices.extend(variables::limit_notices());
        let entry = |source| HookEntry {
            source: Some(source),
            grant: Some(options.offer.clone()),
            ..HookEntry::default()
        };
        let context = LoadContext {
            home: Arc::new(home),
            config,
            extra: options.hooks.into_iter().map(entry).collect(),
            accept_grants: options.accept_grants,
            overrides: Overrides::from_env(),
            notices,
            one_shot: options.one_shot,
            profiles: options.profiles,
            runtime: OnceLock::new(),
        };
        Self(Arc::new(HostState::new(context, dry_run)))
    }

    /// Begins a conversation in `cwd`. `agent` is the name that events carry and `match.agents` matches.
    pub fn session(&self, agent: &str, cwd: &Path, person: Arc<dyn Person>) -> Session {
        self.open(SessionOptions::new(agent, cwd), person)
    }

    /// Begins a conversation as [`Self::session`] does, with the agent's own id and MCP servers.
    pub fn session_with(
        &self,
        agent: &str,
        cwd: &Path,
        person: Arc<dyn Person>,
        setup: SessionSetup,
    ) -> Session {
        let (mut options, listed) = (SessionOptions::new(agent, cwd), HookServers::from_env());
        let names = Vec::from_iter(setup.servers.iter().map(|(name, _)| name.as_str()));
        if let Some(notice) = listed.unknown_names(&names) {
            person.tell(&text::one_line(&notice));
        }
        for (name, server) in setup.servers {
            options.server_hooks.extend(listed.hook(&name, Backend::of_embedded_server(server), &*person));
        }
        options.id = setup.id.filter(|id| !id.is_empty()).unwrap_or(options.id);
        self.open(options, person)
    }

    pub(crate) fn open(&self, options: SessionOptions, person: Arc<dyn Person>) -> Session {
        Session::new(SessionState::new(self.0.clone(), options, person))
    }

    pub(crate) fn test_job(&self) -> TestJob {
        TestJob::new(self.0.clone())
    }

    pub(crate) fn dry_run(&self) -> Option<&DryRun> {
        self.0.dry_run.as_ref()
    }

    pub(crate) fn context(&self) -> &LoadContext {
        &self.0.context
    }
}
