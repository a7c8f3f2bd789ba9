//! Skipping the agent's own permission prompt. Needs the `permit` grant, which only the user's own config gives.

use crate::{Error, Result, glue::host::permit};

/// Asks that the event's tool call runs without a prompt. Call it from `pre_tool_call` or `permission_request`.
///
/// It counts only if the hook then answers `Allow` or `Advise`, and if no other hook objects, changes the call or
/// fails.
pub fn request() -> Result<()> {
    permit::request().map_err(Error::from_host)
}
