//! The real agents, on a scripted model. These tests judge by what ran and by what the model was sent.

mod basics;
mod claude_types;
mod exposure;
mod gates;
mod projects;
mod results;
mod tool_tables;
mod tools;
mod typed_commands;
pub mod wiring;
