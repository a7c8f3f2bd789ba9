//! Describes hooks, and finds problems in configs and agents' settings. It returns findings and prints
//! nothing.

pub mod compliance;
pub mod contents;
pub mod doctor;
pub mod finding;
pub mod grants;
mod handlers;
pub mod lint;
mod rule_examples;
pub mod selection;
pub mod summary;
