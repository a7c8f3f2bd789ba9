//! Defines the [`World`] of code that runs outside any call, as a hook's top-level code does in a build.

use std::path::{Path, PathBuf};

use async_trait::async_trait;

use super::{
    refusal::{Refusal, Reply},
    status::report::{Query, Report},
    world::{Changed, Direction, Entries, Identity, Output, Page, Progress, Request, Response, Scope, World},
};
use crate::types::{
    grant::{CommandGrant, HttpGrant},
    pattern::PathPattern,
};

/// Refuses every request.
pub struct NoWorld;

fn refused<T>() -> Reply<T> {
    Err(Refusal::Failed("no call is running".to_owned()))
}

#[async_trait]
impl World for NoWorld {
    async fn open_state(&self, _: Scope) -> Reply<Entries> {
        refused()
    }

    async fn save_state(&self, _: Changed) -> Reply<()> {
        refused()
    }

    async fn locate(&self, _: &Path) -> Reply<PathBuf> {
        refused()
    }

    async fn read(&self, _: &Path) -> Reply<Vec<u8>> {
        refused()
    }

    async fn find(&self, _: &PathPattern) -> Reply<Vec<String>> {
        refused()
    }

    async fn revision(&self) -> Reply<String> {
        refused()
    }

    async fn status(&self, _: &Query) -> Reply<Report> {
        refused()
    }

    async fn run(&self, _: &str, _: CommandGrant) -> Reply<Output> {
        refused()
    }

    async fn start(&self, _: &str, _: CommandGrant) -> Reply<()> {
        refused()
    }

    async fn poll(&self, _: &str, _: &CommandGrant) -> Reply<Progress> {
        refused()
    }

    async fn notify(&self, _: &str) -> Reply<()> {
        refused()
    }

    fn permit(&self) -> Reply<()> {
        refused()
    }

    async fn send(&self, _: &Request, _: &HttpGrant) -> Reply<Response> {
        refused()
    }

    async fn identify(&self) -> Reply<Identity> {
        refused()
    }

    async fn ask(&self, _: &str, _: &str) -> Reply<String> {
        refused()
    }

    async fn transcript(&self, _: Direction, _: u64) -> Reply<Page> {
        refused()
    }
}
