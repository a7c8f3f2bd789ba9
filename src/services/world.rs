//! Defines [`World`], the interface to everything outside a hook, and the types that its methods use.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    refusal::Reply,
    status::report::{Query, Report},
};
use crate::{
    provider::Endpoint,
    types::{
        grant::{CommandGrant, HttpGrant},
        keyword::keywords,
        pattern::PathPattern,
    },
};

/// Everything outside a hook, for the duration of one call. Requests reach it only after
/// [`Access`](super::access::Access) has checked them against the grants.
#[async_trait]
pub trait World: Send + Sync {
    /// Locks a state scope until the world is dropped, and returns its entries.
    async fn open_state(&self, scope: Scope) -> Reply<Entries>;
    async fn save_state(&self, changed: Changed) -> Reply<()>;
    /// Resolves the symlinks in a workspace path, and returns the real path relative to the workspace.
    async fn locate(&self, path: &Path) -> Reply<PathBuf>;
    async fn read(&self, path: &Path) -> Reply<Vec<u8>>;
    async fn find(&self, glob: &PathPattern) -> Reply<Vec<String>>;
    async fn revision(&self) -> Reply<String>;
    async fn status(&self, query: &Query) -> Reply<Report>;
    async fn run(&self, name: &str, command: CommandGrant) -> Reply<Output>;
    async fn start(&self, name: &str, command: CommandGrant) -> Reply<()>;
    /// Returns the progress of the last run that was started under this name with this command.
    async fn poll(&self, name: &str, command: &CommandGrant) -> Reply<Progress>;
    async fn notify(&self, text: &str) -> Reply<()>;
    /// Accepts a request for a permit. It changes nothing, and lets a test case withhold the grant.
    fn permit(&self) -> Reply<()>;
    /// Sends one HTTP request, without following redirects.
    async fn send(&self, request: &Request, grant: &HttpGrant) -> Reply<Response>;
    async fn identify(&self) -> Reply<Identity>;
    async fn ask(&self, instructions: &str, question: &str) -> Reply<String>;
    /// Returns the whole lines of the session's transcript that lie next to a byte offset.
    async fn transcript(&self, direction: Direction, offset: u64) -> Reply<Page>;
}

keywords! {
    pub enum Scope {
        Session = "session",
        Workspace = "workspace",
    }
}

keywords! {
    /// The side of an offset on which a page of the transcript lies.
    pub enum Direction {
        After = "after",
        Before = "before",
    }
}

/// Whole lines of the transcript, and the byte offsets between which they lie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Page {
    pub lines: Vec<String>,
    pub start: u64,
    pub end: u64,
}

pub type Entries = BTreeMap<String, String>;

/// The final entries of each scope that a call changed.
pub type Changed = BTreeMap<Scope, Entries>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    NotStarted,
    Running,
    Finished { output: Output, revision: String },
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Clone, Debug, Default)]
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub provider: String,
    pub model: String,
}

impl Identity {
    pub fn of(endpoint: &Endpoint) -> Self {
        Self { provider: endpoint.provider.to_string(), model: endpoint.model.clone() }
    }
}
