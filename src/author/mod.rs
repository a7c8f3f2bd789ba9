//! Implements the commands for hook authors: `new`, `build`, `test`, `fuzz` and `call --profile`.

pub mod build;
pub mod bypass;
pub mod cases;
pub mod folder;
pub mod fuzz;
pub mod profile;
pub mod scaffold;
pub mod sections;
pub mod watched;
