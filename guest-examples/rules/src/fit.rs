//! How sure a match is, and how generously a pattern is read.

use std::ops::Not;

/// The lesser of two is "both", and the greater is "either".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// It depends on something that is known only once the command runs.
    Maybe,
    Yes,
}

impl Fit {
    pub fn any(fits: impl IntoIterator<Item = Self>) -> Self {
        fits.into_iter().max().unwrap_or(Self::No)
    }

    /// Works out `other` only if it can matter.
    pub fn and(self, other: impl FnOnce() -> Self) -> Self {
        if self == Self::No { self } else { self.min(other()) }
    }

    pub fn maybe_if(is_possible: bool) -> Self {
        if is_possible { Self::Maybe } else { Self::No }
    }
}

impl From<bool> for Fit {
    fn from(is_match: bool) -> Self {
        if is_match { Self::Yes } else { Self::No }
    }
}

impl Not for Fit {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }
}

/// What a match leads to. A pattern is read so that a doubt falls on the safe side.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It holds a call, or keeps a permit from it. Any overlap counts.
    Hold,
    /// It exempts a call from a hold, so the pattern must cover all that the call names.
    Exempt,
    /// It skips a prompt. The pattern must also be spelled as the call is.
    Permit,
}
