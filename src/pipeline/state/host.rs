//! Holds the state that all sessions of a process share: the load context, the logs and the model gateway.

use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::{hooks::context::LoadContext, services::gateway::Gateway, store::journal::Journal};

pub struct HostState {
    pub context: LoadContext,
    pub audit: Journal,
    pub event_log: Journal,
    pub model_log: Arc<Journal>,
    gateway: OnceCell<Gateway>,
}

impl HostState {
    pub fn new(context: LoadContext) -> Self {
        Self {
            audit: Journal::new(context.home.audit_log()),
            event_log: Journal::new(context.home.event_log()),
            model_log: Arc::new(Journal::new(context.home.model_log())),
            gateway: OnceCell::new(),
            context,
        }
    }

    pub async fn gateway(&self) -> anyhow::Result<&Gateway> {
        self.gateway.get_or_try_init(Gateway::start).await
    }
}
