//! What a command has changed before a step. `status` describes the files as they were before all of that.

use shell_effects::{
    Access, Place, Step,
    path::{below, file_name},
    text::{UNKNOWN, UNSET, among, is_known},
};

/// Programs that change no file but those that their step lists. What a wrapper starts is a step of its own.
const PLAIN: &str = "> < echo printf ls cat head tail grep rg wc pwd test [ true false : sleep date which stat file \
    du df diff cmp cut tr jq sed tree basename dirname realpath readlink whoami exit return mktemp mkdir rmdir rm \
    unlink touch cp mv ln tee chmod sudo env time timeout nice nohup xargs find sh bash zsh dash npx rimraf";

const WRITERS: &str = "> cp mv ln tee sed touch";

/// Programs whose commands run on another machine, where a path may look like one of ours.
const REMOTE: &str = "ssh mosh vagrant gcloud fly flyctl multipass lxc incus";

/// Past this many paths, everything counts as changed.
const PATH_LIMIT: usize = 200;

/// How far `status` can be relied on for a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum State {
    #[default]
    Untouched,
    /// An unknown program has run. Work that `status` finds is still there, but there may be more.
    MayHaveGrown,
    Changed,
    /// It is not even known which file the path names.
    Elsewhere,
}

#[derive(Default)]
pub struct Changes {
    /// What holds for every path.
    all: State,
    paths: Vec<String>,
    has_made_folder: bool,
}

/// Whether a program is too simple to need a look at anything but its files.
pub fn is_plain(step: &Step) -> bool {
    // A project's `bin/test` is not the system's `test`.
    let is_systems =
        !step.word.contains('/') || step.word.starts_with("/bin/") || step.word.starts_with("/usr/");
    is_systems && among(step.program, PLAIN)
}

impl Changes {
    pub fn note(&mut self, step: &Step, place: &Place) {
        self.has_made_folder |= step.program == "mkdir";
        if step.program == "cd" {
            if !step.args.iter().all(|arg| is_known(arg)) {
                self.raise(State::Elsewhere);
            }
        } else if !is_plain(step) {
            self.raise(if among(step.program, REMOTE) { State::Elsewhere } else { State::MayHaveGrown });
        } else if among(step.program, WRITERS) && step.args.iter().any(|arg| arg.contains(UNSET)) {
            // The step lists its files as if the variable were empty.
            self.raise(State::MayHaveGrown);
        }
        for touch in
            step.files.iter().filter(|touch| !matches!(touch.access, Access::Read | Access::Permissions))
        {
            if file_name(&touch.path) == ".gitignore" {
                self.raise(State::Changed);
            } else if touch.access != Access::Delete {
                self.add(&place.real(&touch.path, touch.follows_link), place);
            }
        }
    }

    pub fn raise(&mut self, state: State) {
        if state > self.all {
            self.all = state;
        }
    }

    pub fn add(&mut self, path: &str, place: &Place) {
        let path = fixed_start(path);
        if self.all >= State::Changed || !overlap(path, &place.workspace) {
            return;
        }
        if self.paths.len() == PATH_LIMIT {
            self.raise(State::Changed);
        } else if self.paths.last().is_none_or(|last| last != path) {
            self.paths.push(path.to_owned());
        }
    }

    pub fn state_of(&self, path: &str) -> State {
        let path = fixed_start(path);
        let is_changed = self.all < State::Changed && self.paths.iter().any(|changed| overlap(changed, path));
        if is_changed { State::Changed } else { self.all }
    }

    /// Whether a folder that is missing now may be there by this step.
    pub fn may_have_made_folders(&self) -> bool {
        self.has_made_folder || self.all > State::Untouched
    }
}

/// The folder above a path's first wildcard or unknown part, or else the path.
pub fn fixed_start(path: &str) -> &str {
    match path.find(['*', '?', '[', UNKNOWN, UNSET]) {
        Some(at) => path[..at].rsplit_once('/').map_or("", |(folder, _)| folder),
        None => path,
    }
}

fn overlap(one: &str, other: &str) -> bool {
    below(one, other).is_some() || below(other, one).is_some()
}
