//! The exit status of a command.

/// How a command ended that could do its work.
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
