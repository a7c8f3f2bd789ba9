//! What a grant opens. Each module holds one grant's checks, and its work in the real world.

pub mod background;
pub mod commands;
pub mod fixtures;
pub mod gateway;
pub mod http;
pub mod live;
pub mod model;
pub mod notify;
pub mod recorder;
pub mod secrets;
pub mod state;
pub mod tree;
pub mod workspace;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;

use crate::types::{
    grant::{CommandGrant, Grants, HttpGrant},
    matcher::PathPattern,
};

/// Why a hook did not get what it asked for.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    NotGranted(String),
    NotFound(String),
    OverLimit(String),
    Failed(String),
}

pub type Reply<T> = Result<T, Refusal>;

impl Refusal {
    pub fn not_granted(what: impl std::fmt::Display) -> Self {
        Self::NotGranted(format!("not granted: {what}"))
    }

    /// In the same words from the disk and from a stand-in, so that a replay gets what the call got.
    pub fn no_file(path: &Path) -> Self {
        Self::NotFound(format!("{}: no such file", path.display()))
    }

    pub fn message(&self) -> &str {
        let (Self::NotGranted(text) | Self::NotFound(text) | Self::OverLimit(text) | Self::Failed(text)) =
            self;
        text
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

/// All that lies outside a hook, for the length of one call. Requests reach it only after
/// [`Access`] has checked them against the grants.
#[async_trait]
pub trait World: Send + Sync {
    /// Takes hold of a scope until the world is dropped.
    async fn open_state(&self, scope: state::Scope) -> Reply<state::Entries>;
    async fn save_state(&self, changed: state::Changed) -> Reply<()>;
    /// Where a path below the workspace really leads, relative to the workspace.
    async fn locate(&self, path: &Path) -> Reply<PathBuf>;
    async fn read(&self, path: &Path) -> Reply<Vec<u8>>;
    async fn find(&self, glob: &PathPattern) -> Reply<Vec<String>>;
    async fn revision(&self) -> Reply<String>;
    async fn run(&self, name: &str, command: CommandGrant) -> Reply<commands::Output>;
    async fn start(&self, name: &str, command: CommandGrant) -> Reply<()>;
    async fn poll(&self, name: &str) -> Reply<commands::Progress>;
    async fn notify(&self, text: &str) -> Reply<()>;
    /// One exchange, with no redirect followed.
    async fn send(&self, request: &http::Request, grant: &HttpGrant) -> Reply<http::Response>;
    async fn identify(&self) -> Reply<model::Identity>;
    async fn ask(&self, instructions: &str, question: &str) -> Reply<String>;
}

/// A hook's way to the world during one call. It starts with nothing open.
pub struct Access {
    grants: Arc<Grants>,
    world: Arc<dyn World>,
    workspace: PathBuf,
    state: state::Draft,
    readable: std::sync::OnceLock<workspace::Readable>,
    http: Arc<http::Meter>,
    starts: u32,
}

impl Access {
    pub fn new(grants: Arc<Grants>, world: Arc<dyn World>, workspace: PathBuf) -> Self {
        let (state, readable, http) = Default::default();
        Self { grants, world, workspace, state, readable, http, starts: 0 }
    }
}

/// Runs file work off the async threads, so that a deadline can pass over it.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Reply<T> + Send + 'static) -> Reply<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Refusal::Failed(error.to_string()))?
}
