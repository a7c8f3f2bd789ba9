//! Defines the test case format and the runner that `test`, `fuzz` and `replay` share.

pub mod case;
pub mod configured;
pub mod coverage;
pub mod embedded;
pub mod expectation;
pub mod fuel_advice;
pub mod parallel;
pub mod process_answer;
pub mod repeat;
pub mod runner;
pub mod saving;
mod scratch;
mod script;
mod server;
mod stand_in;
pub mod suite;
