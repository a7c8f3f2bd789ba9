//! Defines [`Access`], through which a hook call uses services. Each grant's module adds its checks to it.

use std::{path::PathBuf, sync::Arc};

use super::world::World;
use crate::types::{event::EventKind, grant::Grants};

/// A hook's grants, and the [`World`] that serves the permitted requests during one call.
pub struct Access {
    pub(super) grants: Arc<Grants>,
    pub(super) world: Arc<dyn World>,
    pub(super) workspace: PathBuf,
    /// The files of `[secrets]`, by their written and their real paths.
    pub(super) secret_files: Vec<PathBuf>,
    /// The JSON of a tool call that has not run yet, if the hook may read the files that it changes.
    pub(super) tool_call: Option<Box<str>>,
    /// Whether the person's prompt waits for the call.
    pub(super) holds_prompt: bool,
    /// Whether the event is about a tool call that has not run yet.
    pub(super) is_pending_call: bool,
}

impl Access {
    pub fn new(
        grants: Arc<Grants>,
        world: Arc<dyn World>,
        workspace: PathBuf,
        secret_files: Vec<PathBuf>,
    ) -> Self {
        Self {
            grants,
            world,
            workspace,
            secret_files,
            tool_call: None,
            holds_prompt: false,
            is_pending_call: false,
        }
    }

    /// Keeps the event for previews, if the hook could make one.
    pub fn for_event(mut self, kind: EventKind, json: &str) -> Self {
        self.is_pending_call = kind.is_pending_call();
        self.tool_call = (self.is_pending_call && self.grants.read.is_some()).then(|| json.into());
        self.holds_prompt = kind == EventKind::JobStart;
        self
    }
}
