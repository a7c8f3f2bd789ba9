//! `new`, `build`, `test` and `fuzz`.

mod cases;
mod fuzz;
mod languages;
mod scaffold;
