//! Sets a project or a user up in one step, out of what `add`, `trust` and `setup` do, and takes that back.

pub mod agents;
pub mod configs;
pub mod demonstration;
pub mod plan;
pub mod stores;
pub mod uninstall;
