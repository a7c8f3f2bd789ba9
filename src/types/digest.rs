//! Computes SHA-256 digests, which identify a hook's bytes and name stored files.

use std::{fmt, path::Path, str::FromStr};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// A SHA-256 digest, written as `sha256:` followed by 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Hashes a value's JSON text without building that text in memory.
    pub fn of_json(value: &serde_json::Value) -> Self {
        let mut hasher = Sha256::new();
        // Writing to a hasher cannot fail.
        let _ = serde_json::to_writer(&mut hasher, value);
        Self(hasher.finalize().into())
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }
}

/// Hashes a list of byte strings into a name that is safe for a file, whatever bytes they contain.
pub fn key(parts: &[&[u8]]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}

/// Returns the file name of the stored record about `path`. The result must never change, because existing
/// records are looked up by it.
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
