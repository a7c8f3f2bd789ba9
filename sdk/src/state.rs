//! A store that only this hook sees. Needs the `state` grant.
//!
//! A call holds a scope from its first use to its end, so reading and then writing is atomic.
//! Writes are kept only if the call succeeds. Each scope holds 1 MiB.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result, glue::host::state};

/// One of the hook's stores.
#[derive(Clone, Copy, Debug)]
pub struct Store(state::Scope);

/// The store of this conversation.
pub fn session() -> Store {
    Store(state::Scope::Session)
}

/// The store that all conversations in this workspace share.
pub fn workspace() -> Store {
    Store(state::Scope::Workspace)
}

impl Store {
    /// The value under a key. One that no longer reads as a `T` is logged and counts as absent,
    /// so that a new version of the hook starts afresh and does not fail for ever.
    pub fn get<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        let Some(json) = state::get(self.0, key).map_err(Error::from_host)? else {
            return Ok(None);
        };
        let value = serde_json::from_str(&json);
        Ok(value.inspect_err(|error| crate::log::warn(format!("state `{key}`: {error}"))).ok())
    }

    /// Puts a value under a key, as JSON.
    pub fn set<T: Serialize + ?Sized>(self, key: &str, value: &T) -> Result<()> {
        state::set(self.0, key, &serde_json::to_string(value)?).map_err(Error::from_host)
    }

    /// Takes a key out.
    pub fn delete(self, key: &str) -> Result<()> {
        state::delete(self.0, key).map_err(Error::from_host)
    }
}
