use std::fmt;

use crate::glue::host::types;

/// What a hook's methods and the host's functions return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something was not done. `?` makes one from any standard error.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`] that a hook may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The manifest did not ask for it, or the operator did not grant it.
    NotGranted,
    /// There is no such file, or no model.
    NotFound,
    /// A size, rate or budget is spent.
    OverLimit,
    /// Anything else.
    Failed,
}

impl Error {
    /// A failure of the hook's own.
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(ErrorKind::Failed, message.into())
    }

    /// Which kind it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn of(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    pub(crate) fn from_host(error: types::Error) -> Self {
        match error {
            types::Error::NotGranted(message) => Self::of(ErrorKind::NotGranted, message),
            types::Error::NotFound(message) => Self::of(ErrorKind::NotFound, message),
            types::Error::OverLimit(message) => Self::of(ErrorKind::OverLimit, message),
            types::Error::Failed(message) => Self::of(ErrorKind::Failed, message),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}
