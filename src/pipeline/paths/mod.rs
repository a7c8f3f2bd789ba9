//! Looks on the disk at the paths that a tool call names: where their links lead, and which configs lie above
//! them.

pub(super) mod aliases;
pub(super) mod named;
pub(super) mod nested;
