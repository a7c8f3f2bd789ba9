//! The author's loop: `new`, `build`, `test` and `fuzz`.

pub mod build;
pub mod cases;
pub mod fuzz;
pub mod scaffold;
