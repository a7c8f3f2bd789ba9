//! Holds the state behind the `Host`, `Session` and `Job` handles. Nothing in this module calls a hook.

pub mod dry_run;
pub(super) mod event;
pub(super) mod host;
pub(crate) mod job;
pub mod pending_calls;
pub mod session;
pub mod stop_budget;
