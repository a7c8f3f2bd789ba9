//! Defines one finding of `doctor`.

use serde::Serialize;

use crate::types::keyword::keywords;

keywords! {
    pub enum Level {
        Ok = "ok",
        Note = "note",
        Problem = "problem",
    }
}

#[derive(Serialize)]
pub struct Finding {
    /// The subject of the finding: `managed`, `hooks`, or an agent's name.
    pub about: &'static str,
    pub level: Level,
    pub text: String,
    pub fix: Option<String>,
    #[serde(skip)]
    pub brief: Brief,
}

/// What the short report shows of a finding. A problem is always shown whole.
#[derive(PartialEq)]
pub enum Brief {
    Whole,
    /// A few words on the one line that sums its subject up.
    Phrase(String),
    Nothing,
}
