//! Implements `hookcage serve`, which serves the hooks over MCP and can proxy another MCP server.

use std::time::Duration;

use super::{hook_flags::HookFlags, status::Status};
use crate::{
    config::variables,
    hooks::hook::LIFECYCLE_TIMEOUT,
    pipeline::host::Host,
    serve::{self, server::Settings},
    types::quantity::Period,
};

/// Serve the hooks over MCP as _Stop and _PostCompact. With SERVER, also proxy and guard that server
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage serve\n  hookcage serve --name dev -- buzz-dev-mcp")]
pub struct Args {
    /// The stdio MCP server to proxy, with the tool-call hooks around each call
    #[arg(last = true, value_name = "SERVER")]
    argv: Vec<String>,
    /// How long the caller waits for a hook tool [default: 2.5s, or HOOKCAGE_HOOK_TIMEOUT_MS]
    #[arg(long, value_name = "TIME")]
    deadline: Option<Period>,
    /// The <source> in the names of the server's tools [default: what the server calls itself]
    #[arg(long)]
    name: Option<String>,
    /// The value of the `agent` field in events
    #[arg(long, value_name = "NAME", default_value = "mcp")]
    agent: String,
    #[command(flatten)]
    hooks: HookFlags,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let host = Host::new(self.hooks.options()?)?;
        let default_deadline = variables::HOOK_TIMEOUT_MS
            .get()
            .map_or(LIFECYCLE_TIMEOUT, |millis| Duration::from_millis(millis.into()));
        let deadline = self.deadline.map_or(default_deadline, |deadline| deadline.0);
        let settings = Settings { argv: self.argv, name: self.name, agent: self.agent, deadline };
        // Spawning puts the server on a worker thread, which can then answer a request without waking another
        // thread.
        tokio::spawn(serve::run(host, settings)).await?.map(|()| Status::Success)
    }
}
