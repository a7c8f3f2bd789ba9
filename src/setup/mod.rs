//! Wiring hookcage into other agents, and checking that it is.

pub mod buzz;
pub mod limits;
pub mod report;
pub mod settings;
pub mod wiring;
