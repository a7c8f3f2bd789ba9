//! Holds the state that all sessions of a process share: the load context, the logs and the model gateway.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::dry_run::DryRun;
use crate::{
    hooks::{context::LoadContext, set::HookSet},
    services::gateway::Gateway,
    store::journal::Journal,
};

pub struct HostState {
    pub context: LoadContext,
    pub audit: Journal,
    pub event_log: Journal,
    pub model_log: Arc<Journal>,
    /// It is set if the host only tries hooks on past events.
    pub dry_run: Option<DryRun>,
    gateway: OnceCell<Gateway>,
}

impl HostState {
    pub fn new(context: LoadContext, dry_run: Option<DryRun>) -> Self {
        Self {
            audit: Journal::new(context.home.audit_log()),
            event_log: Journal::new(context.home.event_log()),
            model_log: Arc::new(Journal::new(context.home.model_log())),
            gateway: OnceCell::new(),
            context,
            dry_run,
        }
    }

    /// Tells a dry run of hooks that it must report, even if none of them is called.
    pub fn note_loaded(&self, hook_set: &Arc<HookSet>) {
        if let Some(dry_run) = &self.dry_run {
            dry_run.note(|trace| trace.loaded.push(hook_set.clone()));
        }
    }

    pub async fn gateway(&self) -> anyhow::Result<&Gateway> {
        self.gateway.get_or_try_init(Gateway::start).await
    }
}
