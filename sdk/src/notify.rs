//! A line to the person. Needs the `notify` grant.

use crate::{Error, Result, glue::host::notify};

/// Shows a line in the agent and on the desktop. A hook may send 6 a minute.
pub fn send(text: &str) -> Result<()> {
    notify::send(text).map_err(Error::from_host)
}
