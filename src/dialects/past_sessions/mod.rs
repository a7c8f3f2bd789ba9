//! Turns the transcripts of past sessions back into the payloads that the agent sent to its hooks.

mod branch;
mod claude;
mod codex;
mod codex_tools;
pub mod steps;

use std::path::Path;

use serde_json::Value;

use super::agent::Agent;
use steps::Parser;

/// One agent's transcripts, which are files of JSON lines.
pub struct Format {
    pub agent: Agent,
    /// The folders that hold them, below the folder of the user's settings.
    pub folders: &'static [&'static str],
    /// Returns the id of a record's session if the record is in this format. It is empty if the record does not say.
    pub session_of: fn(&Value) -> Option<&str>,
    /// Makes the parser of the transcript at this path.
    pub parser: fn(&Path) -> Box<dyn Parser>,
}

pub static FORMATS: [Format; 2] = [
    Format {
        agent: Agent::Claude,
        folders: &["projects"],
        session_of: claude::session_of,
        parser: claude::parser,
    },
    Format {
        agent: Agent::Codex,
        folders: &["sessions", "archived_sessions"],
        session_of: codex::session_of,
        parser: codex::parser,
    },
];
