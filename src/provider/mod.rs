//! Implements the model API clients, for both the agent's model and the model that hooks can query.

mod anthropic;
pub mod chat;
mod chat_stream;
pub mod conversation;
pub mod destination;
mod endpoint;
pub mod error;
mod format;
pub mod quirks;
mod responses;
mod schema;
pub mod script;
pub mod stream;
mod transport;

pub use endpoint::Endpoint;
pub use format::WireFormat;

use crate::config::{file::Provider, variables};

/// Returns the provider that the environment names.
pub fn chosen_provider() -> anyhow::Result<Option<Provider>> {
    variables::parsed("PROVIDER")
}
