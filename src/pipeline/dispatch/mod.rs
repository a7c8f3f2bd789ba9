//! Runs an event through a job's hooks.
//!
//! An event that hooks enforce goes to `enforce`, a stop goes to `stop`, and any other event goes to
//! `advise`. All three use `call` for each hook.

pub(super) mod advise;
mod approval_subject;
pub mod approvals;
mod audit;
pub(super) mod call;
mod dry_call;
pub mod enforce;
pub(super) mod holding;
mod listed_events;
mod permits;
pub mod recording;
pub(super) mod stop;
