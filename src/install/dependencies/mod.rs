//! Finds the packages that a script would download on first use, and fetches them before it runs, since its jail has
//! no network.

pub mod command_line;
pub mod downloads;
pub mod indexes;
pub mod needs;
