//! Asks `status` what a step would really lose.

use hookcage_sdk::{
    Error, ErrorKind, Result,
    status::{self, Kind, Status},
};
use shell_effects::{
    Place,
    path::{self, below},
    text::{among, is_known},
};

use crate::{
    changes::{Changes, State, fixed_start},
    names,
};

/// The most questions for one command, since each may start git. Further paths are judged by name.
const QUESTION_LIMIT: usize = 100;

/// How many lost files a reason names, and how many characters of each.
const NAMES_SHOWN: usize = 5;
const NAME_LENGTH: usize = 80;

/// The sorts of work that a step destroys.
#[derive(Clone, Copy)]
pub struct Sorts {
    pub unstaged: bool,
    pub staged: bool,
    pub untracked: bool,
    pub ignored: bool,
}

impl Sorts {
    pub const ALL: Self = Self { unstaged: true, staged: true, untracked: true, ignored: true };
    pub const TRACKED: Self = Self { untracked: false, ignored: false, ..Self::ALL };
    pub const UNSTAGED: Self = Self { staged: false, ..Self::TRACKED };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// All that a shell's glob matches, with any repository in it.
    Glob,
    /// All at or below the path, with any repository in it.
    Tree,
    /// What the repository around the path has at or below it.
    Pathspec,
    /// As `Pathspec`, but nothing in a folder that has no tracked file.
    TrackedFolders,
    /// All of the repository around the path.
    Repository,
}

/// What a step would destroy.
pub struct Target<'a> {
    /// Absolute.
    pub path: &'a str,
    pub reach: Reach,
    pub sorts: Sorts,
    /// Whether the step leaves a listed path alone. That path is relative to the workspace.
    pub spares: &'a dyn Fn(&str) -> bool,
}

pub enum Finding {
    Nothing,
    /// What a reason says of it, with its names.
    Work(String),
    /// The path has to be judged by its name.
    Unknown,
}

pub struct Workspace<'a> {
    pub place: &'a Place<'a>,
    pub changes: Changes,
    questions_left: usize,
}

impl<'a> Workspace<'a> {
    pub fn new(place: &'a Place<'a>, uses_status: bool) -> Self {
        Self {
            place,
            changes: Changes::default(),
            questions_left: if uses_status { QUESTION_LIMIT } else { 0 },
        }
    }

    pub fn can_ask(&self) -> bool {
        self.questions_left > 0
    }

    /// What a step that runs in `cwd` would lose.
    pub fn find(&mut self, target: &Target, cwd: &str) -> Finding {
        self.look(target, cwd).unwrap_or(Finding::Unknown)
    }

    /// Whether writing this file would only make a new one.
    pub fn is_new(&mut self, file: &str, cwd: &str) -> bool {
        self.changes.state_of(file) != State::Elsewhere
            && !file.contains(['*', '?'])
            && self.kind_of(file) == Some(Kind::Missing)
            && (self.changes.may_have_made_folders() || self.has_entered(cwd))
    }

    pub fn kind_of(&mut self, path: &str) -> Option<Kind> {
        self.ask(status::kind_of, path)
    }

    fn look(&mut self, target: &Target, cwd: &str) -> Option<Finding> {
        let mut state = self.changes.state_of(target.path);
        if state >= State::Changed {
            return None;
        }
        let mut status =
            self.ask(if target.reach == Reach::Glob { status::matching } else { status::of }, target.path)?;
        // The globs that stand for `find` and `fd` are not exact.
        let may_be_misread = target.reach == Reach::Repository || target.path.contains("**");
        if status.kind == Kind::Missing && (may_be_misread || !self.has_entered(cwd)) {
            return None;
        }
        if target.reach == Reach::Repository && status.root != target.path {
            state = self.changes.state_of(&status.root);
            status = self.ask(status::of, &status.root).filter(|_| state < State::Changed)?;
        }
        let takes_repositories = matches!(target.reach, Reach::Glob | Reach::Tree);
        if target.reach == Reach::Glob && status.root == target.path {
            return None;
        }
        let is_one_link = target.reach == Reach::Glob
            && status.kind == Kind::Link
            && fixed_start(target.path) == target.path;
        let (lost, is_complete) = if is_one_link { (Vec::new(), true) } else { self.lost(target, &status) };
        if !lost.is_empty() {
            return Some(Finding::Work(format!(
                "would lose work that git cannot restore: {}",
                listed(&lost, is_complete)
            )));
        }
        // `git clean -ff` takes every repository but its own.
        let is_own = |git: &String| {
            target.reach == Reach::Tree
                && path::resolve(&self.place.workspace, git) == format!("{}/.git", status.root)
        };
        let loses_history = takes_repositories
            && (!status.repositories.first.iter().all(is_own)
                || (status.is_ignored && self.may_hold_clones(target.path)));
        (state == State::Untouched && is_complete && !loses_history).then_some(Finding::Nothing)
    }

    /// Each lost path with its sort, and whether the lists were whole.
    fn lost<'s>(&mut self, target: &Target, status: &'s Status) -> (Vec<(&'s str, &'static str)>, bool) {
        let rest = below(&self.place.workspace, target.path).unwrap_or_default();
        let is_in_output = status.is_ignored && names::is_ignored_output(rest);
        let is_ignored_work = |path: &str| {
            let is_output = || match path.rsplit_once('/') {
                Some((folder, "")) => names::is_ignored_output(folder),
                Some((folder, _)) => names::is_output(folder),
                None => false,
            };
            let is_never_output =
                names::irreplaceable(path).is_some() || among(path::file_name(path), "uploads backups");
            !names::is_made_by_tools(path) && (is_never_output || !(is_in_output || is_output()))
        };
        // A file that is in git was put there on purpose, whatever its ending or folder.
        let is_tracked_work = |path: &str| !names::has_tool_name(path);
        let is_untracked_work = |path: &str| !names::is_made_by_tools(path);
        let lists = [
            (target.sorts.unstaged, &status.unstaged, "changed", &is_tracked_work as &dyn Fn(&str) -> bool),
            (target.sorts.staged, &status.staged, "staged", &is_tracked_work),
            (target.sorts.untracked, &status.untracked, "untracked", &is_untracked_work),
            (target.sorts.ignored, &status.ignored, "ignored", &is_ignored_work),
        ];
        let (mut lost, mut is_complete, mut untracked_folder) = (Vec::new(), true, None);
        for (_, paths, sort, is_work) in lists.into_iter().filter(|(is_lost, ..)| *is_lost) {
            is_complete &= paths.is_complete();
            for path in paths.first.iter().filter(|path| !(target.spares)(path) && is_work(path)) {
                let is_repeated = sort == "staged"
                    && target.sorts.unstaged
                    && status.unstaged.first.binary_search(path).is_ok();
                if target.reach == Reach::TrackedFolders
                    && let Some((folder, _)) = path.rsplit_once('/').filter(|(folder, _)| *folder != rest)
                    && (untracked_folder == Some(folder) || self.has_no_tracked_file(folder))
                {
                    untracked_folder = Some(folder);
                } else if !is_repeated {
                    lost.push((path.as_str(), sort));
                }
            }
        }
        (lost, is_complete)
    }

    /// `status` does not search an ignored folder, but one such as `deps` often holds clones.
    fn may_hold_clones(&mut self, folder: &str) -> bool {
        let rest = below(&self.place.workspace, folder).unwrap_or_default();
        !names::is_output(rest)
            && self
                .ask(status::matching, &format!("{folder}/*/.git"))
                .is_none_or(|found| found.kind != Kind::Missing)
    }

    fn has_no_tracked_file(&mut self, folder: &str) -> bool {
        let status = self.ask(status::of, &path::resolve(&self.place.workspace, folder));
        status.is_some_and(|status| status.committed == 0 && status.staged.is_empty())
    }

    /// After a `cd` that failed, a path names another file than it seems to.
    fn has_entered(&mut self, cwd: &str) -> bool {
        cwd == self.place.cwd
            || below(&self.place.workspace, cwd).is_none_or(str::is_empty)
            || self.kind_of(cwd).is_some_and(|kind| kind != Kind::Missing)
    }

    fn ask<T>(&mut self, question: fn(&str) -> Result<T>, path: &str) -> Option<T> {
        below(&self.place.workspace, path).filter(|_| is_known(path))?;
        self.questions_left = self.questions_left.checked_sub(1)?;
        let answer = question(path);
        // A path that leads out of the workspace is refused too, but the workspace itself never is.
        let is_refusal = |error: &Error| error.kind() == ErrorKind::NotGranted;
        if answer.as_ref().is_err_and(is_refusal) && status::kind_of(".").as_ref().is_err_and(is_refusal) {
            self.questions_left = 0;
        }
        answer.ok()
    }
}

/// A repository chooses its files' names, so each is quoted, escaped and cut short.
fn listed(lost: &[(&str, &str)], is_complete: bool) -> String {
    let mut names = Vec::new();
    for (path, sort) in lost.iter().take(NAMES_SHOWN) {
        let start = path.char_indices().rev().nth(NAME_LENGTH - 1).map_or(0, |(at, _)| at);
        let name = [if start > 0 { "…" } else { "" }, &path[start..]].concat();
        names.push(format!("{name:?} ({sort})"));
    }
    let names = names.join(", ");
    match (lost.len().saturating_sub(NAMES_SHOWN), is_complete) {
        (0, _) => names,
        (more, true) => format!("{names} and {more} more"),
        (more, false) => format!("{names} and at least {more} more"),
    }
}
