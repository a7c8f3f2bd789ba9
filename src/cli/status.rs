//! Defines the exit statuses of the commands.

/// A command's exit status. The variants are ordered by severity, so `max` picks the worse one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success = 0,
    Failure = 1,
    Error = 2,
    Interrupted = 130,
}

impl Status {
    pub fn passing(passed: bool) -> Self {
        if passed { Self::Success } else { Self::Failure }
    }
}
