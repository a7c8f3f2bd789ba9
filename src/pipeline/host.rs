//! What the sessions of one process share.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use tokio::sync::OnceCell;

use crate::{
    config::{entry::HookEntry, merged::Overrides, variables},
    services::gateway::Gateway,
    store::{home::Home, journal::Journal},
    types::grant::Offer,
    wasm::runtime::Runtime,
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
pub struct Host(pub(crate) Arc<HostState>);

pub struct HostState {
    pub home: Arc<Home>,
    pub config: Option<PathBuf>,
    /// The hooks that were given beside the config.
    pub extra: Vec<HookEntry>,
    pub accept_grants: bool,
    pub overrides: Overrides,
    pub audit: Journal,
    pub event_log: Journal,
    pub model_log: Arc<Journal>,
    one_shot: bool,
    runtime: OnceLock<Result<Runtime, String>>,
    gateway: OnceCell<Gateway>,
}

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
        Ok(Self(Arc::new(HostState {
            config: options.config,
            extra: options.hooks.into_iter().map(entry).collect(),
            accept_grants: options.accept_grants,
            overrides: Overrides::from_env()?,
            audit: Journal::new(super::audit::path(&home)),
            event_log: Journal::new(super::recording::path(&home)),
            model_log: Arc::new(Journal::new(home.data("model.jsonl"))),
            one_shot: options.one_shot,
            runtime: OnceLock::new(),
            gateway: OnceCell::new(),
            home: Arc::new(home),
        })))
    }
}

impl HostState {
    /// Made at first use: an event that no Wasm hook takes does not pay for it.
    pub fn runtime(&self) -> Result<&Runtime, String> {
        let make = || Runtime::new(self.home.clone(), !self.one_shot).map_err(|error| format!("{error:#}"));
        self.runtime.get_or_init(make).as_ref().map_err(String::clone)
    }

    pub async fn gateway(&self) -> anyhow::Result<&Gateway> {
        self.gateway.get_or_try_init(Gateway::start).await
    }
}
