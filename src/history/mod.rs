//! Reads the audit log and the recorded events, for `log` and `replay`.

pub mod entry;
pub mod replay;
pub mod stats;
