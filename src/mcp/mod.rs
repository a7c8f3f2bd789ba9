//! Runs stdio MCP servers, talks to them in every protocol version, and calls their tools as hooks.
//!
//! Messages stay raw JSON, so that `serve` can relay them without losing a field.

pub mod channel;
pub mod child;
pub mod connection;
pub mod hook;
pub mod outline;
pub mod peer;
pub mod reader;
pub mod round_trips;
pub mod server;
mod stderr;
mod stdout;
pub mod task;
pub mod tool_list;
pub mod tool_result;
pub mod wire;
