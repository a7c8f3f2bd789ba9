//! Defines the error that a hook gets from a host call.

use std::path::Path;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::types::text::ShowPath;

/// Why a hook did not get what it asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

    /// Returns the error for a missing file. The real world and fixtures both use it, so that a replay gets
    /// the same message as the original call.
    pub fn no_file(path: &Path) -> Self {
        Self::NotFound(format!("{}: no such file", path.shown()))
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

/// Runs file I/O on a blocking thread, so that the call can still time out while it waits.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Reply<T> + Send + 'static) -> Reply<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Refusal::Failed(error.to_string()))?
}

/// Runs long file I/O like [`blocking`], and cancels its token when the returned future is dropped.
pub async fn cancellable<T: Send + 'static>(
    work: impl FnOnce(&CancellationToken) -> Reply<T> + Send + 'static,
) -> Reply<T> {
    let cancel = CancellationToken::new();
    let _guard = cancel.clone().drop_guard();
    blocking(move || work(&cancel)).await
}

pub fn check_cancelled(cancel: &CancellationToken) -> Reply<()> {
    if cancel.is_cancelled() { Err(Refusal::Failed("the call has ended".to_owned())) } else { Ok(()) }
}
