//! `hookcage serve`.

use std::time::Duration;

use super::{hook_flags::HookFlags, status::Status};
use crate::{
    config::variables,
    pipeline::host::Host,
    serve::{self, server::Settings},
    types::quantity::Period,
};

/// Serve the hooks over MCP, as _Stop and _PostCompact; with a server, be a guarded proxy of it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage serve\n  hookcage serve --name dev -- buzz-dev-mcp")]
pub struct Args {
    /// The stdio MCP server to proxy, with the tool-call hooks around each call
    #[arg(last = true, value_name = "SERVER")]
    argv: Vec<String>,
    /// How long the caller waits for a hook tool [default: 2.5s, or HOOKCAGE_HOOK_TIMEOUT_MS]
    #[arg(long, value_name = "TIME")]
    deadline: Option<Period>,
    /// The <source> in the names of its tools [default: what the server calls itself]
    #[arg(long)]
    name: Option<String>,
    /// The `agent` of events
    #[arg(long, value_name = "NAME", default_value = "mcp")]
    agent: String,
    #[command(flatten)]
    hooks: HookFlags,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let host = Host::new(self.hooks.options()?)?;
        let usual = Duration::from_millis(variables::number("HOOK_TIMEOUT_MS")?.unwrap_or(2500).into());
        let deadline = self.deadline.map_or(usual, |deadline| deadline.0);
        let settings = Settings { argv: self.argv, name: self.name, agent: self.agent, deadline };
        // On a worker, which then answers a request without waking another thread.
        tokio::spawn(serve::run(host, settings)).await?.map(|()| Status::Success)
    }
}
