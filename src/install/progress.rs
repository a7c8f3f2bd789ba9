//! Lets the caller show how far a download has come.

use crate::config::source::Source;

/// Receives the number of bytes that have arrived, and the number that is expected.
pub type Progress<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);

/// Starts showing the download of a source. Dropping the result ends that.
pub type StartProgress = fn(&Source) -> Box<dyn Fn(u64, Option<u64>) + Sync>;
