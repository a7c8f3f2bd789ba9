//! Matches the patterns of `read` and `write` against the files of a call.

use std::cell::OnceCell;

use hookcage_sdk::Event;
use shell_effects::{
    path::{expands_to, is_wildcard, parts},
    text::is_known,
};

use crate::{
    fit::{Fit, Purpose},
    glob::{self, Case, is_glob},
};

/// A file or folder that a call names.
pub struct File {
    parts: Vec<String>,
    /// Whether all below it is changed too.
    is_tree: bool,
    /// Whether a shell or a search takes it as a glob.
    is_glob: bool,
    /// The first part that is known only once the command runs.
    unknown_at: Option<usize>,
    /// Whether it is in the folder at which most patterns start, once a pattern has looked.
    is_in_base: OnceCell<bool>,
}

impl File {
    /// `path` is absolute.
    pub fn new(path: &str, is_tree: bool, may_be_glob: bool) -> Self {
        let parts = Vec::from_iter(parts(path).map(str::to_owned));
        Self {
            parts,
            is_tree,
            is_glob: may_be_glob && is_glob(path),
            unknown_at: None,
            is_in_base: OnceCell::new(),
        }
    }

    /// Lets a part that is wholly unknown, as in `"$(…)"/a`, stand for any path.
    pub fn with_doubt(self) -> Self {
        let unknown_at = self.parts.iter().position(|part| part.chars().nth(1).is_none() && !is_known(part));
        Self { unknown_at, ..self }
    }
}

pub struct PathPattern<'a> {
    parts: Vec<&'a str>,
    /// How many parts come from the folder at which the pattern starts. They are no globs.
    fixed: usize,
    /// Whether those parts are the event's `base`.
    starts_at_base: bool,
    purpose: Purpose,
}

impl<'a> PathPattern<'a> {
    /// `text` has no braces.
    pub fn new(text: &'a str, event: &'a Event, purpose: Purpose) -> Self {
        let (start, rest) = match text.split_once('/').unwrap_or((text, "")) {
            ("~", rest) => (event.home.as_str(), rest),
            ("", rest) => ("", rest),
            _ => (event.base.as_str(), text),
        };
        let mut all = Vec::from_iter(parts(start));
        let (mut fixed, mut starts_at_base) = (all.len(), rest == text);
        if !rest.contains('/') && rest == text && !matches!(text, "." | "..") && purpose != Purpose::Permit {
            all.push("**");
        }
        for part in parts(rest) {
            match part {
                ".." => (_, starts_at_base) = (all.pop(), false),
                "**" if all.last() == Some(&part) => {}
                part => all.push(part),
            }
            fixed = fixed.min(all.len());
        }
        Self { parts: all, fixed, starts_at_base, purpose }
    }

    pub fn fit(&self, file: &File) -> Fit {
        let is_in_base =
            || file.parts.get(..self.fixed).is_some_and(|start| *start == self.parts[..self.fixed]);
        let skipped =
            if self.starts_at_base && *file.is_in_base.get_or_init(is_in_base) { self.fixed } else { 0 };
        if !file.is_glob && !file.is_tree && file.unknown_at.is_none() {
            // A patch of a thousand files meets each pattern a thousand times.
            let is_ruled_out = match (&self.parts[skipped..], &file.parts[skipped..]) {
                (["**", part], names) => names.iter().all(|name| glob::is_ruled_out(part, name)),
                ([part, ..], [name, ..]) => glob::is_ruled_out(part, name),
                _ => false,
            };
            if is_ruled_out {
                return Fit::No;
            }
        }
        if self.walk(skipped, &file.parts[skipped..], file, file.is_tree, false) {
            return Fit::Yes;
        }
        let known = file.unknown_at.filter(|_| self.purpose == Purpose::Hold).map(|at| &file.parts[..at]);
        Fit::maybe_if(known.is_some_and(|known| self.walk(0, known, file, true, false)))
    }

    /// Matches `names` against the parts from `at` on. `has_floated` says that a `**` has taken a name.
    fn walk(&self, at: usize, names: &[String], file: &File, is_tree: bool, has_floated: bool) -> bool {
        let (is_hold, is_permit) = (self.purpose == Purpose::Hold, self.purpose == Purpose::Permit);
        let Some(part) = self.parts.get(at) else {
            // A pattern covers all in a folder that it names. A permit's `docs/*` names only files.
            let names_folder = self.parts.last().is_none_or(|last| !is_glob(last));
            return names.is_empty()
                || !is_permit
                || names_folder && !names.iter().any(|name| is_hidden(name));
        };
        let floats = *part == "**" && at >= self.fixed;
        let Some((name, rest)) = names.split_first() else {
            // Removing `src` removes `src/gen`, but gives no reason to think of every `**/*.lock`.
            let is_folder_itself = floats && at + 1 == self.parts.len();
            return is_folder_itself || is_tree && is_hold && !has_floated;
        };
        if floats {
            let may_take = !(is_permit && is_hidden(name));
            return self.walk(at + 1, names, file, is_tree, has_floated)
                || may_take && self.walk(at, rest, file, is_tree, true);
        }
        let is_open = file.is_glob && is_glob(name);
        // What `find` walks may also be no folder at all.
        if is_open && is_hold && name == "**" && self.walk(at, rest, file, is_tree, has_floated) {
            return true;
        }
        let case = if is_permit { Case::Exact } else { Case::Any };
        let is_match = if is_open && is_hold {
            // `build/*` could hold a file of any name, but gives no reason to think that it does.
            !(has_floated && is_wildcard(name)) && (glob::matches(part, name, case) || expands_to(name, part))
        } else if at < self.fixed {
            *part == name || !is_permit && part.eq_ignore_ascii_case(name)
        } else {
            let is_wider = is_open && (name == "**" || part.contains(['?', '[']) && *part != name);
            let is_unnamed = is_permit && is_hidden(name) && !is_hidden(part);
            !is_wider && !is_unnamed && glob::matches(part, name, case)
        };
        is_match && self.walk(at + 1, rest, file, is_tree, has_floated)
    }
}

/// Git's hooks, the agents' settings and most secrets are under such names, so a permit must spell them out.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
}
