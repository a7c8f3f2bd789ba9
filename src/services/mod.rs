//! What a grant opens. Each module holds one grant's checks, and its work in the real world.

pub mod access;
pub mod background;
pub mod commands;
pub mod fixtures;
pub mod gateway;
pub mod http;
pub mod live;
pub mod model;
pub mod notify;
pub mod recorder;
pub mod refusal;
pub mod secrets;
pub mod state;
pub mod tree;
pub mod workspace;
pub mod world;
