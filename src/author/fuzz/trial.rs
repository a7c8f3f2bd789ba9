//! Defines what one run of the fuzzer tries.

use super::growth::InputFamily;
use crate::author::cases::case::Case;

pub enum Trial {
    Play(Case),
    /// Runs the case with every string replaced by this word from the dictionary.
    Word(Case, String),
    Grow(InputFamily),
}

/// A trial that is built on demand, since there are many and some are megabytes in size. It gives `None` if its
/// edit does not apply.
pub type LazyTrial<'a> = Box<dyn Fn() -> Option<Trial> + Send + Sync + 'a>;

/// How a hook runs, which decides what a call costs.
#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Compiled,
    /// An interpreter in Wasm.
    Interpreted,
    /// A script or an MCP server.
    Process,
}

impl Engine {
    /// Returns what a call costs besides its fuel, in fuel. Work is limited by this and not by time, so that a run
    /// repeats.
    pub fn call_cost(self) -> u64 {
        match self {
            Self::Compiled => 500_000,
            Self::Interpreted => 4_000_000,
            Self::Process => 130_000_000,
        }
    }
}
