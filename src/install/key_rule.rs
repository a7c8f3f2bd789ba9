//! The rule that a pinned key stays. `add`, `update` and `trust` all go through it.

use crate::{config::lock::LockFile, types::key::Key};

/// Returns the key that a hook is pinned to. List the trusted lock first, because the one on disk may
/// have come with a pull.
pub fn pinned<'a>(
    locks: impl IntoIterator<Item = &'a LockFile>,
    name: &str,
    source: &str,
) -> Option<&'a Key> {
    locks.into_iter().find_map(|lock| lock.key_of(name, source))
}

/// Checks that a hook is still held to its pinned key. The error is the key that would be lost.
pub fn stays<'a>(pinned: Option<&'a Key>, new: Option<&Key>) -> Result<(), &'a Key> {
    match pinned {
        Some(pinned) if new != Some(pinned) => Err(pinned),
        _ => Ok(()),
    }
}
