//! Defines what detection finds in one folder.

use crate::platform::process::is_installed;

/// A test command or a formatter.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// One word that tells it from the folder's other commands, such as `ruff`.
    pub tool: &'static str,
    pub argv: Vec<String>,
}

impl Command {
    /// Checks whether this formatter, of a folder above, already does what `inner` would.
    pub(super) fn covers(&self, inner: &Self) -> bool {
        let climbs = |word: &String| word.trim_start_matches("../").to_owned();
        let has_own_program = inner.argv[0].contains('/') && !inner.argv[0].starts_with("../");
        !has_own_program && self.argv.iter().map(climbs).eq(inner.argv.iter().map(climbs))
    }
}

#[derive(Default)]
pub struct Found {
    pub tests: Vec<Command>,
    pub formatters: Vec<Command>,
    /// What was seen and cannot be used, or not yet, each with its fix.
    pub notes: Vec<String>,
}

impl Found {
    /// Adds a test command, unless its program is missing. `line` is split at spaces.
    pub(super) fn test(&mut self, tool: &'static str, line: &str) {
        let command = self.runnable(tool, line, "its tests are not run");
        self.tests.extend(command);
    }

    /// Adds a formatter, unless its program is missing. `line` is split at spaces.
    pub(super) fn formatter(&mut self, tool: &'static str, line: &str) {
        let command = self.runnable(tool, line, "edits are not formatted");
        self.formatters.extend(command);
    }

    fn runnable(&mut self, tool: &'static str, line: &str, effect: &str) -> Option<Command> {
        let argv = Vec::from_iter(line.split_whitespace().map(str::to_owned));
        let program = argv.first()?;
        // A path is one that the caller has found in the project.
        if program.contains('/') || is_installed(program) {
            return Some(Command { tool, argv });
        }
        self.missing(program, effect, "Install it");
        None
    }

    pub(super) fn missing(&mut self, tool: &str, effect: &str, fix: &str) {
        self.note(format!("`{tool}` is not installed, so {effect}. {fix}, and then run `hookcage init`."));
    }

    pub(super) fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
