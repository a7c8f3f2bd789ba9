//! What hooks did, read back from the logs.

pub mod entry;
pub mod replay;
pub mod stats;
