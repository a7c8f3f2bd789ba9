//! Measures which parts of a hook a run reached, and names those that no run did.

pub mod code_map;
pub mod feedback;
pub mod instrument;
pub mod probes;
mod state;
