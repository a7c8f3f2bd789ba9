//! The agent: small, since it exists to run hooks.

pub mod acp;
mod chat;
mod compaction;
pub mod demo;
mod reply_guard;
pub mod settings;
pub mod terminal;
mod tool_call;
pub mod toolbox;
mod turn;
mod view;
