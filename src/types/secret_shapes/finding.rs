//! A secret that was found.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Confidence {
    /// Only its name says that it is a secret.
    Named,
    /// Its name says so, and it looks random.
    Random,
    /// Its own form says so.
    Token,
}

#[derive(Clone)]
pub enum Name {
    Kind(&'static str),
    /// Where the text names it.
    At(Range<usize>),
}

pub struct Finding {
    pub range: Range<usize>,
    pub name: Name,
    pub confidence: Confidence,
}

impl Finding {
    pub fn token(range: Range<usize>, kind: &'static str) -> Self {
        Self { range, name: Name::Kind(kind), confidence: Confidence::Token }
    }
}
