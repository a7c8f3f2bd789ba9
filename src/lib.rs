//! Runs a coding agent's lifecycle hooks: sandboxed WebAssembly components and stdio MCP servers,
//! in one pipeline.
//!
//! To embed it, call [`run_helper`] first in `main`, and make one [`Host`]. Open a [`Session`] for
//! each conversation and a [`Job`] for each prompt, give the job each [`Event`], and act on the
//! [`Outcome`].

mod adapt;
mod agent;
mod author;
#[doc(hidden)]
pub mod cli;
mod config;
mod dialects;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod helper;
mod history;
mod hooks;
mod inspect;
mod install;
mod mcp;
mod pipeline;
mod platform;
mod provider;
mod serve;
mod services;
mod setup;
mod store;
mod types;
mod wasm;

pub use helper::run_helper;
pub use pipeline::{
    host::{Host, Options},
    job::Job,
    outcome::{Call, Outcome, Question, Verdict},
    person::{Consent, Person},
    session::Session,
};
pub use types::{
    answer::{AnswerKind, Failure},
    event::{Event, EventKind},
};
