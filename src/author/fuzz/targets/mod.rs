//! Finds and prepares the hook that is fuzzed, whatever its kind.

pub mod events;
pub mod hook;
pub mod process;
mod tools;
