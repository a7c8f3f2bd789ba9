//! The agent, with its stop and compaction hooks.

mod apis;
mod cancel;
mod commands;
mod compaction;
mod gate;
mod mcp_failures;
mod mcp_hooks;
mod official_sdks;
mod pause;
mod protocol;
mod providers;
mod server;
