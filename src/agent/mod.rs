//! Implements the built-in coding agent. It is kept small, since its purpose is to run hooks.

pub mod acp;
mod chat;
mod compaction;
mod context;
pub mod demo;
mod instructions;
mod live_text;
mod prompt_job;
mod reply_guard;
pub mod settings;
pub mod terminal;
mod tool_call;
mod tool_limits;
pub mod toolbox;
mod transcript;
mod trim;
mod turn;
mod view;
