//! Connects the bundled hooks that run a project's own commands with what `detect` finds.

use std::path::Path;

use crate::{
    config::{entry::HookEntry, source::Source},
    detect::found::{Command, Found},
    types::{file_types, json, manifest::Name, text::among},
};

#[derive(Clone, Copy, PartialEq)]
pub enum ProjectHook {
    TestGate,
    FormatOnEdit,
}

/// Returns the name of the bundled hook that an entry uses, if it uses one.
pub fn bundled_name(entry: &HookEntry) -> Option<String> {
    match Source::parse(entry.source.as_ref()?, Path::new("/")) {
        Source::Builtin(name) => Some(name),
        _ => None,
    }
}

pub fn uses(entry: &HookEntry, bundled: &str) -> bool {
    bundled_name(entry).is_some_and(|name| name == bundled)
}

/// Returns the first of these names that is free, or else the last one with a number.
pub fn free_name(wanted: &[&str], is_taken: impl Fn(&Name) -> bool) -> Name {
    let last = String::from_iter(wanted.last().copied().unwrap_or_default().chars().take(56));
    let numbered = (2..).map(|number| format!("{last}-{number}"));
    let mut names = wanted.iter().map(ToString::to_string).chain(numbered).map(|name| Name::lossy(&name));
    names.find(|name| !is_taken(name)).unwrap_or_else(|| Name::lossy(&last))
}

impl ProjectHook {
    pub const ALL: [Self; 2] = [Self::TestGate, Self::FormatOnEdit];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|hook| hook.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::TestGate => "test-gate",
            Self::FormatOnEdit => "format-on-edit",
        }
    }

    /// Returns the name under which the hook's manifest asks for the command.
    pub fn command_name(self) -> &'static str {
        match self {
            Self::TestGate => "test",
            Self::FormatOnEdit => "format",
        }
    }

    pub fn commands(self, found: &Found) -> &[Command] {
        match self {
            Self::TestGate => &found.tests,
            Self::FormatOnEdit => &found.formatters,
        }
    }

    /// Checks whether an entry already does the job that `command` would.
    pub fn is_done_by(self, entry: &HookEntry, command: &Command) -> bool {
        let offers = entry.grant.as_ref().map(|grant| &grant.commands);
        let argv = offers.and_then(|offers| offers.get(self.command_name())).map(|offer| offer.argv());
        let Some(argv) = argv.filter(|_| uses(entry, self.name())) else {
            return false;
        };
        let wanted = file_types::of_command(&command.argv).filter(|_| self == Self::FormatOnEdit);
        let Some(wanted) = wanted else { return true };
        let listed = entry.config.as_ref().and_then(|config| config.get("extensions"));
        match listed.map_or(&[][..], json::items) {
            [] => file_types::of_command(argv).is_none_or(|own| own.split(' ').any(|one| among(one, wanted))),
            endings => endings.iter().any(|ending| formats(command, json::text(ending))),
        }
    }
}

/// Checks whether a formatter takes the files with an ending such as `py` or `.py`.
pub fn formats(command: &Command, ending: &str) -> bool {
    let pattern = format!("*.{}", ending.trim_start_matches(['*', '.']).to_lowercase());
    file_types::of_command(&command.argv).is_some_and(|types| among(&pattern, types))
}
