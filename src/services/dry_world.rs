//! Implements the [`World`] of a dry run, which reads today's files and changes nothing.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use async_trait::async_trait;

use super::{
    live::LiveWorld,
    refusal::{Refusal, Reply},
    status::report::{Query, Report},
    world::{Changed, Direction, Entries, Identity, Output, Page, Progress, Request, Response, Scope, World},
};
use crate::types::{
    grant::{CommandGrant, HttpGrant},
    mutex::locked,
    pattern::PathPattern,
};

/// The state of all hooks, by the hook's identity, its workspace and the scope.
pub type MemoryState = Mutex<HashMap<(Arc<str>, PathBuf, Scope), Entries>>;

pub struct DryWorld {
    /// Only its reads of files are used.
    live: LiveWorld,
    state: Arc<MemoryState>,
    has_read_files: AtomicBool,
    lacked: OnceLock<&'static str>,
}

impl DryWorld {
    pub fn new(live: LiveWorld, state: Arc<MemoryState>) -> Self {
        Self { live, state, has_read_files: AtomicBool::new(false), lacked: OnceLock::new() }
    }

    pub fn has_read_files(&self) -> bool {
        self.has_read_files.load(Ordering::Relaxed)
    }

    /// Says what the hook tried that a dry run does not do. Its answer then means nothing.
    pub fn lacked(&self) -> Option<&'static str> {
        self.lacked.get().copied()
    }

    fn files(&self) -> &LiveWorld {
        self.has_read_files.store(true, Ordering::Relaxed);
        &self.live
    }

    fn refuse<T>(&self, what: &'static str) -> Reply<T> {
        self.lacked.get_or_init(|| what);
        Err(Refusal::Failed("a replay does not do this".to_owned()))
    }

    fn key(&self, scope: Scope) -> (Arc<str>, PathBuf, Scope) {
        (self.live.identity.clone(), self.live.workspace.clone(), scope)
    }
}

const RUNS_COMMAND: &str = "it runs a granted command";
pub const ASKS_MODEL: &str = "it asks a model";
pub const USES_NETWORK: &str = "it uses the network";

#[async_trait]
impl World for DryWorld {
    async fn open_state(&self, scope: Scope) -> Reply<Entries> {
        Ok(locked(&self.state).get(&self.key(scope)).cloned().unwrap_or_default())
    }

    async fn save_state(&self, changed: Changed) -> Reply<()> {
        locked(&self.state).extend(changed.into_iter().map(|(scope, entries)| (self.key(scope), entries)));
        Ok(())
    }

    async fn locate(&self, path: &Path) -> Reply<PathBuf> {
        self.files().locate(path).await
    }

    async fn read(&self, path: &Path) -> Reply<Vec<u8>> {
        self.files().read(path).await
    }

    async fn find(&self, glob: &PathPattern) -> Reply<Vec<String>> {
        self.files().find(glob).await
    }

    async fn revision(&self) -> Reply<String> {
        self.files().revision().await
    }

    async fn status(&self, query: &Query) -> Reply<Report> {
        self.files().status(query).await
    }

    async fn run(&self, _: &str, _: CommandGrant) -> Reply<Output> {
        self.refuse(RUNS_COMMAND)
    }

    async fn start(&self, _: &str, _: CommandGrant) -> Reply<()> {
        self.refuse(RUNS_COMMAND)
    }

    async fn poll(&self, _: &str, _: &CommandGrant) -> Reply<Progress> {
        self.refuse(RUNS_COMMAND)
    }

    async fn notify(&self, _: &str) -> Reply<()> {
        // A notification has no reply on which an answer could depend.
        Ok(())
    }

    fn permit(&self) -> Reply<()> {
        Ok(())
    }

    async fn send(&self, _: &Request, _: &HttpGrant) -> Reply<Response> {
        self.refuse(USES_NETWORK)
    }

    async fn identify(&self) -> Reply<Identity> {
        self.refuse(ASKS_MODEL)
    }

    async fn ask(&self, _: &str, _: &str) -> Reply<String> {
        self.refuse(ASKS_MODEL)
    }

    async fn transcript(&self, direction: Direction, offset: u64) -> Reply<Page> {
        self.files().transcript(direction, offset).await
    }
}
