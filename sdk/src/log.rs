//! Lines for the hook's author and operator. The model never reads them.

use crate::glue::host::log::{Level, log};

/// A line for whoever debugs the hook.
pub fn debug(message: impl AsRef<str>) {
    log(Level::Debug, message.as_ref());
}

/// A line about normal work.
pub fn info(message: impl AsRef<str>) {
    log(Level::Info, message.as_ref());
}

/// A line about something odd.
pub fn warn(message: impl AsRef<str>) {
    log(Level::Warn, message.as_ref());
}

/// A line about something wrong. If the hook then traps, this is the reason that is reported.
pub fn error(message: impl AsRef<str>) {
    log(Level::Error, message.as_ref());
}
