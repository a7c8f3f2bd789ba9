//! Follows what a call does to env files. Replacing one loses secrets that are seldom kept anywhere else, while
//! one that the command has just made holds none.

use hookcage_sdk::status::{self, Kind};
use shell_effects::{
    Access, Place, Step, Touch,
    path::{self, below, file_name},
    text::{UNKNOWN, among, is_known, shown},
};

use crate::{pattern::is_glob, secret_files::is_env_file};

const TEMPORARY: &str = "/tmp /var/tmp /private/tmp /var/folders /private/var/folders /dev/shm";

/// The most files that are remembered for one command.
const LIMIT: usize = 64;

/// The env files that one command has made or looked for so far, by their real paths.
#[derive(Default)]
pub struct EnvFiles {
    made: Vec<String>,
    /// Each with whether the command seems to go on only if the file is missing.
    tested: Vec<(String, bool)>,
    /// Whether the command has a branch for a test that fails.
    has_else: bool,
}

impl EnvFiles {
    pub fn of_command(command: &str) -> Self {
        Self { has_else: command.contains("||") || command.contains("else"), ..Self::default() }
    }

    /// Whether the command itself has written all that this file holds.
    pub fn is_own(&self, file: &str, place: &Place) -> bool {
        !self.made.is_empty() && self.made.contains(&place.real(file, true))
    }

    /// Notes a step, and returns the files whose content it may destroy.
    pub fn note<'a>(&mut self, step: &'a Step, place: &Place) -> Vec<&'a str> {
        if among(step.program, "test [ [[ ls stat") {
            self.note_test(step, place);
        }
        let mut endangered = Vec::new();
        for Touch { access, path: file, mishap, .. } in step.files {
            // A patch's header does not say whether it keeps what the file held.
            let replaces = match access {
                Access::Overwrite | Access::Delete => true,
                Access::Change if among(step.program, "apply_patch applypatch patch") => true,
                Access::Change if among(step.program, "> tee") => false,
                _ => continue,
            };
            let Some(real) = real_env_file(file, place).filter(|real| !self.made.contains(real)) else {
                continue;
            };
            let test = self.tested.iter().rfind(|(tested, _)| *tested == real);
            // Nothing is known about the file behind a glob or an empty variable.
            let is_certain = mishap.is_none() && !is_glob(&real);
            let is_new = is_certain && is_new(&real);
            let is_scratch = is_certain && is_temporary(&real, place);
            let deletes = *access == Access::Delete;
            let is_guarded = !deletes && test.is_some_and(|(_, if_missing)| *if_missing);
            if replaces && !is_new && !is_scratch && !is_guarded {
                endangered.push(file.as_str());
            }
            if deletes {
                continue;
            }
            // After a test, the write may not happen.
            if (is_new || is_scratch && replaces && test.is_none()) && self.made.len() < LIMIT {
                self.made.push(real);
            }
        }
        endangered
    }

    fn note_test(&mut self, step: &Step, place: &Place) {
        let has = |words| step.args.iter().any(|arg| among(arg, words));
        let if_missing = has("-e -f -s") && (has("!") || self.has_else);
        let files = step.args.iter().filter_map(|arg| real_env_file(&path::resolve(step.cwd, arg), place));
        let room = LIMIT - self.tested.len();
        self.tested.extend(files.take(room).map(|file| (file, if_missing)));
    }
}

/// Whether a file tool that replaces or deletes this file may destroy an env file.
pub fn is_endangered(file: &str, place: &Place) -> bool {
    real_env_file(&path::resolve(&place.cwd, file), place)
        .is_some_and(|real| !is_temporary(&real, place) && !is_new(&real))
}

pub fn question(file: &str) -> String {
    format!(
        "This would destroy what the env file {} holds, if it exists, and its secrets may be kept nowhere else. \
         Appending with `>>` keeps them.",
        shown(file)
    )
}

/// Returns where a path leads, if it is an env file by that name or by its own.
fn real_env_file(file: &str, place: &Place) -> Option<String> {
    let is_env = |path: &str| is_env_file(file_name(path));
    if place.aliases.is_empty() {
        return is_env(file).then(|| file.to_owned());
    }
    let real = place.real(file, true);
    (is_env(file) || is_env(&real)).then_some(real)
}

/// Whether there was no such file before the call. Without the `status` grant, only `mktemp` tells.
fn is_new(file: &str) -> bool {
    let in_new_folder = file.strip_prefix("/tmp/tmp.").is_some_and(|rest| rest.starts_with(UNKNOWN));
    // Native tests have no host to ask.
    in_new_folder
        || !cfg!(test) && is_known(file) && matches!(status::kind_of(file), Ok(Kind::Missing | Kind::Folder))
}

fn is_temporary(file: &str, place: &Place) -> bool {
    let mut kept = [&place.workspace, &place.home].into_iter().filter(|folder| *folder != "/");
    TEMPORARY.split(' ').any(|folder| below(folder, file).is_some())
        && !kept.any(|folder| below(&place.real(folder, true), file).is_some())
}
