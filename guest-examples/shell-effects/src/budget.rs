//! Bounds on the work for one command, so that no input exhausts a hook's fuel, memory or stack.

use std::fmt;

/// The most bytes of SQL or of another language's code that are worth reading.
pub const CODE_LIMIT: usize = 256 * 1024;

/// The most levels of blocks, substitutions, wrappers and calls.
const DEPTH_LIMIT: usize = 48;

/// The most programs that one command may start. Each turn of a loop counts.
const PROGRAM_LIMIT: usize = 5_000;

/// The most uses of files by one command.
const FILE_LIMIT: usize = 10_000;

/// Why a command cannot be judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unreadable {
    Syntax(&'static str),
    /// It starts a program that runs whatever is typed into it later.
    Interactive,
    TooDeep,
    TooManyPrograms,
    TooManyFiles,
    TooMuchCode,
    TooLarge,
}

pub type Result<T> = std::result::Result<T, Unreadable>;

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Syntax(flaw) => return write!(f, "it does not parse as shell ({flaw})"),
            Self::Interactive => {
                "it starts an interactive shell or interpreter, and no hook sees what is typed into that; \
                 pass the commands as an argument, a script or a heredoc instead"
            }
            Self::TooDeep => "it is nested too deeply (the limit is 48 levels)",
            Self::TooManyPrograms => "it starts too many programs (the limit is 5,000)",
            Self::TooManyFiles => "it uses too many files (the limit is 10,000)",
            Self::TooMuchCode => "it holds too much inline code (the limit is 256 KiB)",
            Self::TooLarge => "it is too large once it is expanded (the limit on analysis is used up)",
        })
    }
}

pub struct Budget {
    work: usize,
    bytes: usize,
    programs: usize,
    files: usize,
    depth: usize,
}

impl Budget {
    /// Work and bytes grow with the input, as a hook's fuel does, up to what fits in a hook's memory.
    pub fn new(input_len: usize) -> Self {
        Self {
            work: (700_000 + input_len / 2).min(1_400_000),
            bytes: input_len.saturating_mul(12).saturating_add(4 << 20).min(96 << 20),
            programs: PROGRAM_LIMIT,
            files: FILE_LIMIT,
            depth: 0,
        }
    }

    pub fn program(&mut self) -> Result<()> {
        self.programs = self.programs.checked_sub(1).ok_or(Unreadable::TooManyPrograms)?;
        self.work(40)
    }

    /// Pays for the caller's look at the path too.
    pub fn file(&mut self, path_len: usize) -> Result<()> {
        self.files = self.files.checked_sub(1).ok_or(Unreadable::TooManyFiles)?;
        self.work(20 + path_len * 2 / 3)
    }

    /// One unit is about 600 instructions, or 50 bytes of the syntax tree.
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
        // The command itself is level 0.
        if self.depth > DEPTH_LIMIT {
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
