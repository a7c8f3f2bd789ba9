//! The sandbox, against hostile guests and bad files.

mod cache;
mod guest;
mod limits;
mod loading;
mod world;
