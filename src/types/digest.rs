//! The SHA-256 that names a hook's bytes.

use std::{fmt, path::Path, str::FromStr};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// A SHA-256, written `sha256:` and 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Of a value's JSON text, which is never held whole.
    pub fn of_json(value: &serde_json::Value) -> Self {
        let mut hasher = Sha256::new();
        // A hasher takes all that is written to it.
        let _ = serde_json::to_writer(&mut hasher, value);
        Self(hasher.finalize().into())
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }
}

/// A file name that stands for a list of strings, whatever characters they hold.
pub fn key(parts: &[&[u8]]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}

/// The name of a store's record about the file at `path`. Stored records are found by it, so it cannot change.
pub fn record_name(path: &Path) -> String {
    key(&[path.as_os_str().as_encoded_bytes()]) + ".json"
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.hex())
    }
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.trim().to_ascii_lowercase().trim_start_matches("sha256:"), &mut bytes)
            .map_err(|_| "a SHA-256 is 64 hex digits, as `sha256sum` prints it".to_owned())?;
        Ok(Self(bytes))
    }
}

impl Serialize for Digest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::keyword::from_text(deserializer)
    }
}
