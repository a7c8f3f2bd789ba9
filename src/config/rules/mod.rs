//! Defines the `[[rule]]` tables of a config, and the bundled hook that applies them.

mod check;
pub mod hook;
pub mod table;

pub(super) use check::check_all;
