//! Describes the hook protocols and settings of the agents that run `hookcage adapt` as their command hook.
//!
//! Each agent has one file with its [`Dialect`](dialect::Dialect), and is registered in `agent.rs`.

pub mod agent;
mod claude;
mod claude_result;
mod codex;
mod copilot;
mod cursor;
pub mod dialect;
pub mod event;
mod gemini;
pub mod hook_sources;
pub mod managed;
pub mod obstacle;
mod opencode;
pub mod past_sessions;
mod pi;
pub mod plugin;
pub mod reply;
pub mod signal;
pub mod transcript;
