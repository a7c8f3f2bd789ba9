//! Enforces that a hook's pinned signing key is never dropped or replaced. `add`, `update` and `trust` all
//! use this rule.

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

/// Checks that `new` is the pinned key, if there is one. The error holds the key that would be lost.
pub fn check_unchanged<'a>(pinned: Option<&'a Key>, new: Option<&Key>) -> Result<(), &'a Key> {
    match pinned {
        Some(pinned) if new != Some(pinned) => Err(pinned),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_can_be_added_but_not_dropped_or_replaced() {
        let key: Key = "RWQAAAAAAAAAAAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB".parse().unwrap();
        let other: Key = "RWQIgA52jVUq0gPjUnjIntkGJlxlC6zvHuzv9EatW9gMznxqu2JSy5fu".parse().unwrap();
        assert_eq!(check_unchanged(None, Some(&key)), Ok(()));
        assert_eq!(check_unchanged(Some(&key), Some(&key)), Ok(()));
        assert_eq!(check_unchanged(Some(&key), None), Err(&key));
        assert_eq!(check_unchanged(Some(&key), Some(&other)), Err(&key));
    }
}
