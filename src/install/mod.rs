//! Installs hooks: fetches their files, verifies them, and pins exactly what the user was shown. Nothing else
//! in hookcage downloads a hook.

pub mod add;
pub mod change;
mod download;
pub mod edit;
pub mod fetch;
pub mod grant_table;
pub mod key_rule;
pub mod progress;
pub mod proposal;
pub mod registry;
pub mod target;
pub mod terms;
pub mod trust;
pub mod update;
mod version;
