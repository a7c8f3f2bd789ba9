//! The data behind the pipeline's handles. Nothing here calls a hook.

pub(super) mod event;
pub(super) mod host;
pub(super) mod job;
pub mod session;
pub mod stop_budget;
