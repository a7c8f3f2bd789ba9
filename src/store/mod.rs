//! The files that hookcage keeps for itself, and how they are written.

pub mod batch;
pub mod file;
pub mod home;
pub mod journal;
pub mod journal_reader;
