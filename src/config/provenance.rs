//! Records from which source each pinned copy was fetched. A lock cannot show that, since anyone can edit its `use`
//! and keep the digest of a copy that came from elsewhere.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::source::Source;
use crate::{
    store::{batch::Batch, file, home::Home},
    types::{
        digest::{self, Digest},
        toml_source::Version,
    },
};

/// The fact that a source held the code with this digest.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    version: Version,
    source: String,
    digest: Digest,
}

impl Provenance {
    pub fn new(source: &Source, digest: Digest) -> Self {
        Self { version: Version, source: source.unescaped(), digest }
    }

    pub fn path(&self, home: &Home) -> PathBuf {
        home.data("manifests")
            .join("sources")
            .join(digest::key(&[self.source.as_bytes(), &self.digest.0]) + ".json")
    }

    pub fn is_recorded(&self, home: &Home) -> bool {
        matches!(file::load::<Self>(&self.path(home)), Ok(Some(stored)) if stored == *self)
    }

    pub fn stage(&self, batch: &mut Batch, home: &Home) -> anyhow::Result<()> {
        if self.is_recorded(home) {
            Ok(())
        } else {
            batch.private(&self.path(home), &serde_json::to_vec(self)?)
        }
    }
}
