//! The Wasm back end: the only part that knows wasmtime.

pub mod builtin;
mod cache;
pub mod compiler;
mod engine;
pub mod file;
mod guest;
mod imports;
mod limiter;
pub mod outline;
mod pace;
pub mod program;
pub mod runtime;
pub mod sink;
mod ticker;
mod turns;
