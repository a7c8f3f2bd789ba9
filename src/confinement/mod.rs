//! Decides what each kind of jailed process may reach, and explains what the jail refused.

pub mod addresses;
pub mod command;
mod forward;
pub mod grants;
mod home_copies;
mod home_links;
pub mod hook;
mod hook_code;
mod hook_policy;
mod hook_variables;
mod installations;
mod judge;
mod noise;
pub mod outgoing;
pub mod places;
pub mod private_folder;
pub mod protected;
mod proxy;
pub mod refusals;
