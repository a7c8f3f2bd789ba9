//! Works out what a shell command would do, without running it or looking at the disk.
//!
//! [`trace`] parses the command and walks it as a shell would, keeping track of variables, the
//! current folder and what flows through pipes. It reports each program that would start, with
//! the files that it touches. What is dangerous is for the caller to say.
//!
//! ```
//! use shell_effects::{Access, Place, trace};
//!
//! let place = Place::new("/home/dev", "/home/dev/project", "/home/dev/project");
//! let mut deleted = Vec::new();
//! trace("d=..; sudo sh -c \"cd $d && rm -r notes\"", &place, &mut |step| {
//!     let files = step.files.iter().filter(|file| file.access == Access::Delete);
//!     deleted.extend(files.map(|file| file.path.clone()));
//! })?;
//! assert_eq!(deleted, ["/home/dev/notes"]);
//! # Ok::<(), shell_effects::Unreadable>(())
//! ```

mod aliases;
mod args;
mod budget;
mod builtins;
mod expand;
mod parse;
pub mod path;
mod programs;
mod shell;
mod syntax;
mod temporary;
pub mod text;

pub use aliases::Alias;
pub use args::Args;
pub use budget::{CODE_LIMIT, Unreadable};

/// Where a command runs. All paths are absolute.
#[derive(Clone, Debug)]
pub struct Place<'a> {
    pub home: String,
    pub workspace: String,
    pub cwd: String,
    pub aliases: Vec<Alias<'a>>,
    /// What to assume for a variable that the command does not set. The value is a path from the home folder.
    pub variables: &'a [(&'a str, &'a str)],
}

impl Place<'_> {
    /// A folder that is given as empty gets a stand-in, so that `~` and `.` keep their meaning.
    pub fn new(home: &str, workspace: &str, cwd: &str) -> Self {
        let first = |choices: &[&str]| {
            let given = choices.iter().find(|choice| (1..=path::LIMIT).contains(&choice.len()));
            path::resolve("/", given.unwrap_or(&"/project"))
        };
        Self {
            home: first(&[home, "/home/user"]),
            workspace: first(&[workspace, cwd]),
            cwd: first(&[cwd, workspace]),
            aliases: Vec::new(),
            variables: &[],
        }
    }
}

/// One program that would start. A wrapper such as `sudo` is a step, and so is what it starts.
///
/// Its texts may hold the marks of [`text`], for what cannot be known beforehand.
#[derive(Debug)]
pub struct Step<'a> {
    /// The program's name without its folder, or `>` or `<` for a redirection.
    pub program: &'a str,
    /// The word that starts the program, such as `/usr/bin/python3`. It is empty for a step that starts none.
    pub word: &'a str,
    /// How many programs are running, with this one: 1 for `sudo` in `sudo ls`, and 2 for `ls`.
    pub depth: usize,
    pub args: &'a [String],
    /// The `NAME=value` words that it was given, by a prefix, `env` or `export`.
    pub env: &'a [String],
    /// Its standard input.
    pub input: &'a str,
    pub cwd: &'a str,
    pub files: &'a [Touch],
    /// The files of the redirections that apply to it. Only [`trace_in_detail`] gives them.
    pub redirections: &'a [Touch],
}

impl Step<'_> {
    /// The program and its arguments, without quotes.
    pub fn line(&self) -> String {
        self.args.iter().fold(self.program.to_owned(), |line, arg| line + " " + arg)
    }

    /// Whether its standard input is the agent's terminal, with no pipe or redirection.
    pub fn reads_terminal(&self) -> bool {
        self.input == text::TYPED
    }

    /// Whether this stands for code that was downloaded or decoded, and is now run.
    pub fn runs_foreign_code(&self) -> bool {
        self.program.starts_with(text::FOREIGN)
    }
}

/// What a step does to a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Touch {
    pub access: Access,
    /// Absolute. It may be a glob, in which `**` is what `find` would walk.
    pub path: String,
    /// Whether all that lies below the path is touched too.
    pub recursive: bool,
    /// Whether a link at the end of the path is followed. `rm link` removes the link, but not `rm -r link/`.
    pub follows_link: bool,
    /// When the path is only what it is because something went wrong first, what that is.
    pub mishap: Option<Mishap>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    /// Its content is replaced.
    Overwrite,
    /// It is made, added to or edited.
    Change,
    /// It goes by another name afterwards.
    Move,
    Delete,
    /// Its mode or owner changes.
    Permissions,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    EmptyVariable,
    FailedCd,
}

/// Calls `visit` for each step of `command`, in order. Every branch counts as taken.
///
/// Time and memory are bounded, whatever the input: past the bounds it is [`Unreadable`].
pub fn trace(command: &str, place: &Place, visit: &mut dyn FnMut(&Step)) -> Result<(), Unreadable> {
    shell::Shell::new(place, budget::Budget::new(command.len()), visit).run(command)
}

/// As [`trace`], for a caller that must see more than effects.
///
/// A builtin such as `cd` is a step too, and so is a program that an unset variable names. `wrote` gets the path
/// and the content of each file that the command fills with text.
pub fn trace_in_detail(
    command: &str,
    place: &Place,
    visit: &mut dyn FnMut(&Step),
    wrote: &mut dyn FnMut(&str, &str),
) -> Result<(), Unreadable> {
    let mut shell = shell::Shell::new(place, budget::Budget::new(command.len()), visit);
    shell.wrote = Some(wrote);
    shell.run(command)
}
