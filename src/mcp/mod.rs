//! The MCP back end: stdio servers, and their tools called as hooks.

pub mod connection;
pub mod hook;
pub mod server;
