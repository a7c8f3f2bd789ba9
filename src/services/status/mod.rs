//! Implements the `status` grant, which tells what is at a workspace path and what of it git could not restore.

mod glob;
pub mod listed;
pub mod report;
