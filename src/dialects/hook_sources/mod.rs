//! Finds the hooks that an agent itself runs: those in its settings, its plugins and its skills.

mod frontmatter;
pub mod handler;
mod modules;
pub mod places;
mod plugins;
pub mod protocol;
pub mod search;
