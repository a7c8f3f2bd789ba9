//! `new`, `build`, `test` and `fuzz`.

mod languages;
