//! Patterns for paths, matched in any letter case, since some file systems ignore it.
//!
//! A path comes in lower case, split at its slashes. One from a shell may itself be a glob.

use shell_effects::{
    Place,
    path::{self, expands_to, is_wildcard, matches},
};

/// Names a file, or a folder with all that is in it.
pub struct Pattern {
    /// One for each part of a path. `**` is any number of folders.
    globs: Vec<String>,
}

impl Pattern {
    /// `/…`, `~/…` and `./…` start at the root, the home folder and the workspace; the rest at any depth.
    pub fn new(text: &str, place: &Place) -> Self {
        let text = match text.split_once('/') {
            Some(("~", rest)) => path::resolve(&place.home, rest),
            Some(("" | "." | "..", _)) => path::resolve(&place.workspace, text),
            _ if text == "~" => place.home.clone(),
            _ if text == "." => place.workspace.clone(),
            _ => ["**/", text.trim_start_matches("**/")].concat(),
        };
        Self { globs: path::parts(&text).map(str::to_ascii_lowercase).collect() }
    }

    /// Whether `path` is what this names, or lies in it. With `recursive`, a folder above it counts too.
    pub fn covers(&self, path: &[&str], recursive: bool) -> bool {
        // Where to go on from if the last `**` has to take one more folder.
        let (mut glob_at, mut name_at, mut retry) = (0_usize, 0_usize, None::<(usize, usize)>);
        loop {
            let is_adrift = retry.is_some_and(|(after_stars, _)| after_stars == glob_at);
            match (self.globs.get(glob_at).map(String::as_str), path.get(name_at)) {
                (None, _) => return true,
                (Some("**"), _) if recursive && glob_at > 0 => return true,
                (Some("**"), _) => (glob_at, retry) = (glob_at + 1, Some((glob_at + 1, name_at))),
                (Some(_), None) if recursive && !is_adrift => return true,
                // `*` could match a name at any depth, but gives no reason to think that it does.
                (Some(glob), Some(name)) if !(is_adrift && is_vague(name)) && overlap(glob, name) => {
                    (glob_at, name_at) = (glob_at + 1, name_at + 1);
                }
                _ => match retry {
                    Some((after_stars, taken)) if taken < path.len() => {
                        (glob_at, name_at, retry) = (after_stars, taken + 1, Some((after_stars, taken + 1)));
                    }
                    _ => return false,
                },
            }
        }
    }

    /// As [`Self::covers`], but all that a glob in `path` could match must be covered, not only some.
    pub fn contains(&self, path: &[&str]) -> bool {
        let names: Vec<String> = path.iter().map(|name| name.replace(['*', '?', '['], "\0")).collect();
        self.covers(&Vec::from_iter(names.iter().map(String::as_str)), false)
    }

    /// As [`Self::covers`], but a bare name is a file's: `*.key` is not every file in a folder `my.key`.
    pub fn covers_file(&self, path: &[&str]) -> bool {
        match (&self.globs[..], path) {
            ([stars, glob], [.., name]) if stars == "**" => !is_vague(name) && overlap(glob, name),
            _ => self.covers(path, false),
        }
    }
}

fn overlap(glob: &str, name: &str) -> bool {
    matches(glob, name) || expands_to(name, glob)
}

fn is_vague(name: &str) -> bool {
    name.starts_with('*') && is_wildcard(name)
}
