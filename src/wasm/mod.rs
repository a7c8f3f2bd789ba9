//! The Wasm back end: the only part that knows wasmtime.

pub mod builtin;
mod cache;
pub mod compiler;
mod deadline;
mod engine;
pub mod file;
mod guest;
mod imports;
mod limiter;
mod linkers;
pub mod metadata;
pub mod program;
pub mod runtime;
mod scheduler;
pub mod sink;
mod ticker;
