//! Reads `hookcage.toml` files, and decides which of them apply and whether they are trusted.

pub mod checkout;
pub mod entry;
pub mod file;
pub mod file_set;
pub mod last_good;
pub mod layer;
pub mod layers;
pub mod locations;
pub mod lock;
pub mod managed;
pub mod managed_layer;
pub mod merged;
mod parsed;
pub mod pause;
pub mod pin;
pub mod plugin_address;
pub mod policy;
pub mod project;
pub mod provenance;
pub mod rules;
pub mod script;
pub mod source;
pub mod trust;
mod untrusted;
pub mod variables;
