//! The sandbox, against hostile guests and bad files.

mod cache;
pub mod guest;
mod limits;
mod loading;
mod world;
