//! The agent, with its stop and compaction hooks.

mod api_events;
mod apis;
mod buzz;
mod cancel;
mod commands;
mod compaction;
mod compatible_servers;
mod gate;
mod instructions;
mod mcp_failures;
mod mcp_hooks;
mod mcp_tools;
mod mcp_versions;
mod official_sdks;
mod order;
mod pause;
mod protocol;
mod providers;
mod replies;
mod server;
mod skills;
mod streaming;
