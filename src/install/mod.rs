//! Installs hooks: fetches their files, verifies them, and pins exactly what the user was shown. Nothing else
//! in hookcage downloads a hook.

pub mod add;
pub mod candidate;
pub mod change;
mod child;
pub mod code;
pub mod dependencies;
pub mod detected;
mod download;
pub mod edit;
pub mod fetch;
pub mod grant_pairs;
pub mod grant_table;
pub mod grants;
pub mod health;
pub mod key_rule;
mod loaded_files;
pub mod managed;
mod npm_settings;
pub mod oci_manifest;
pub mod plugin;
pub mod progress;
pub mod proposal;
mod rate_limit;
mod registry;
pub mod requirements;
pub mod restore;
pub mod script_copy;
mod settings;
pub mod target;
pub mod terms;
pub mod trust;
pub mod update;
mod version;
