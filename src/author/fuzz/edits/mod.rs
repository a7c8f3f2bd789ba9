//! Changes one part of a case and keeps the rest valid, so that the change gets past a hook's first checks.
//!
//! Each kind of edit can be listed whole, for the systematic search, or drawn at random.

pub mod document;
pub mod fixture;
pub mod sequence;
pub mod shape;
pub mod splice;

/// How soon a list of edits is tried. A later tier has more edits, and each is less likely to find a bug.
pub type Tier = usize;

pub const TIERS: Tier = 3;
