//! Bounds on the work for one command, so that no input exhausts a hook's fuel, memory or stack.

use std::fmt;

/// The most bytes of SQL or of another language's code that are worth reading.
pub const CODE_LIMIT: usize = 256 * 1024;

const MAX_DEPTH: usize = 48;

/// Why a command cannot be judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unreadable {
    Syntax(&'static str),
    TooDeep,
    TooLarge,
}

pub type Result<T> = std::result::Result<T, Unreadable>;

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(flaw) => write!(f, "it does not parse as shell ({flaw})"),
            Self::TooDeep => f.write_str("it is nested too deeply"),
            Self::TooLarge => f.write_str("it is too large"),
        }
    }
}

pub struct Budget {
    work: usize,
    bytes: usize,
    depth: usize,
}

impl Budget {
    /// Only the bytes grow with the input, as a hook's fuel does: a long heredoc is cheap to pass along.
    pub fn new(input_len: usize) -> Self {
        Self { work: 150_000, bytes: ((1 << 20) + 6 * input_len).min(40 << 20), depth: 0 }
    }

    /// One unit is about what it takes to handle a word.
    pub fn work(&mut self, units: usize) -> Result<()> {
        self.work = self.work.checked_sub(units).ok_or(Unreadable::TooLarge)?;
        Ok(())
    }

    /// For text that is only copied or skimmed.
    pub fn bytes(&mut self, count: usize) -> Result<()> {
        self.bytes = self.bytes.checked_sub(count).ok_or(Unreadable::TooLarge)?;
        Ok(())
    }

    pub fn descend(&mut self) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        self.work(2)?;
        self.depth += 1;
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }
}
