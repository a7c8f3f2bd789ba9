//! Cases: the one format, and the one runner, behind `test`, `fuzz` and `replay`.

pub mod case;
pub mod coverage;
pub mod expectation;
pub mod repeat;
pub mod runner;
mod stand_in;
pub mod suite;
