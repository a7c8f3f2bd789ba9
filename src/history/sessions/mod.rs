//! Tries today's hooks on the agents' transcripts of past sessions, for `replay --sessions`.
//!
//! `find` lists the sessions, `timeline` streams the steps of one, `player` sends each through the pipeline as `adapt`
//! would have, and `report` counts what came of it.

pub mod find;
pub mod player;
pub mod records;
pub mod report;
mod seen;
mod timeline;
