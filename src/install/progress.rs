//! Defines the callbacks that let the caller show the progress of a download.

use crate::config::source::Source;

/// Receives the number of bytes that have arrived, and the number that is expected.
pub type Progress<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);

/// Starts showing the progress of a source's download. Dropping the returned callback ends the display.
pub type StartProgress = fn(&Source) -> Box<dyn Fn(u64, Option<u64>) + Sync>;
