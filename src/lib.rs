//! Runs a coding agent's lifecycle hooks: sandboxed WebAssembly components and stdio MCP servers,
//! in one pipeline.
//!
//! To embed it, call [`run_helper`] first in `main`, and make one [`Host`]. Open a [`Session`] for
//! each conversation and a [`Job`] for each prompt, give the job each [`Event`], and act on the
//! [`Outcome`].
//!
//! The default `cli` feature holds the `hookcage` command. An embedder can turn it off.

// The lower layers also serve the commands, which this build leaves out.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

#[cfg(feature = "cli")]
mod adapt;
#[cfg(feature = "cli")]
mod adopt;
#[cfg(feature = "cli")]
mod agent;
#[cfg(feature = "cli")]
mod author;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod config;
mod confinement;
#[cfg(feature = "cli")]
mod detect;
#[cfg(feature = "cli")]
mod dialects;
#[cfg(any(all(test, feature = "cli"), feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod helper;
#[cfg(feature = "cli")]
mod history;
mod hooks;
#[cfg(feature = "cli")]
mod init;
#[cfg(feature = "cli")]
mod inspect;
#[cfg(feature = "cli")]
mod install;
mod jail;
mod mcp;
mod pipeline;
mod platform;
mod plugin;
mod provider;
mod script;
#[cfg(feature = "cli")]
mod serve;
mod services;
#[cfg(feature = "cli")]
mod setup;
mod store;
mod types;
mod wasm;

pub use helper::run_helper;
pub use hooks::embedded_server::McpServer;
pub use pipeline::{
    host::{Host, Options, SessionSetup},
    job::Job,
    outcome::{Call, Outcome, Question, Verdict},
    person::{Consent, Person},
    session::Session,
};
pub use types::{
    answer::{AnswerKind, Failure},
    event::{Event, EventKind},
};
