//! Locates, reads and writes the files in which hookcage keeps its own data.

pub mod archive;
pub mod batch;
pub mod file;
pub mod holds;
pub mod home;
pub mod hook_state;
pub mod journal;
pub mod journal_reader;
mod tail_links;
