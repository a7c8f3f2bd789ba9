//! Holds the state behind the `Host`, `Session` and `Job` handles. Nothing in this module calls a hook.

pub(super) mod event;
pub(super) mod host;
pub(super) mod job;
pub mod pending_calls;
pub mod session;
pub mod stop_budget;
