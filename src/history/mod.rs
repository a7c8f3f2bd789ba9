//! Reads the audit log and the recorded events, for `log` and `replay`.

pub mod entry;
pub mod page;
pub mod project;
pub mod replay;
pub mod sessions;
pub mod since;
pub mod stats;
