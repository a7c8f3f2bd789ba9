//! Hooks that hold: before and after a tool call, and at a job's start and end.

mod agent;
mod answers;
mod approvals;
mod effects;
mod failures;
pub mod hooks;
mod order;
mod properties;
