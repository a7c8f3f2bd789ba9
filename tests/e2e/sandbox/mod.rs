//! The sandbox, against hostile guests and bad files.

mod cache;
mod compiling;
pub mod guest;
mod limits;
mod loading;
mod stated_limits;
mod world;
