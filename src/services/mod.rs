//! Implements the services that grants give to hooks. Each grant has a module with its permission checks and
//! its real I/O.

pub mod access;
pub mod background;
pub mod command_runner;
pub mod commands;
pub mod dry_world;
mod edited_text;
mod execution;
pub mod fixtures;
pub mod gateway;
pub mod http;
pub mod live;
pub mod model;
pub mod no_world;
pub mod notify;
mod permit;
pub mod preview;
mod record_lock;
pub mod recorder;
pub mod refusal;
mod rewrite;
pub mod secrets;
pub mod state;
pub mod status;
pub mod transcript;
pub mod tree;
mod walk;
pub mod workspace;
pub mod world;
