//! Finds the project that a folder belongs to, and the places at which its configs can be.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{
    checkout::{Checkout, below_home},
    managed,
    trust::Trusted,
};
use crate::store::home::{CONFIG_NAME, Home};

/// Returns every path at which a project config for `dirs` could be, from the root down. The last of `dirs` is
/// where the work is. The others count as their counterparts there, if they are in another worktree of the same
/// repository.
pub fn project_paths(home: &Home, dirs: &[&Path]) -> Vec<PathBuf> {
    let mut dirs: Vec<PathBuf> = dirs.iter().map(|dir| real_path(dir)).collect();
    dirs.dedup();
    if let [earlier @ .., current] = &mut dirs[..]
        && !earlier.is_empty()
        && let Some(current) = Checkout::around(current)
    {
        for dir in earlier {
            if let Some(other) = Checkout::around(dir).filter(|other| other.is_sibling_of(&current)) {
                *dir = other.translate(dir, &current.root);
            }
        }
    }
    config_paths(home, &dirs)
}

/// Returns the path of a config in each of these real folders and their ancestors, from the root down.
pub fn config_paths(home: &Home, dirs: &[PathBuf]) -> Vec<PathBuf> {
    // The user's own config may be a symlink, so exclude both the link and its target.
    let own = real_path(&home.config_file().with_file_name("")).join(CONFIG_NAME);
    let own = [if own.is_symlink() { real_path(&own) } else { own.clone() }, own];
    let is_managed = |path: &Path| path.ends_with("hookcage/hookcage.toml") && managed::is_config(path);
    let mut paths = IndexSet::new();
    for dir in dirs {
        let mut folders: Vec<&Path> = dir.ancestors().collect();
        // A worktree may lie inside another checkout of its repository, whose config would then run twice.
        if let Some(worktree) = Checkout::around(dir).filter(Checkout::is_linked) {
            folders.retain(|folder| {
                folder.starts_with(&worktree.root)
                    || !Checkout::around(folder).is_some_and(|outer| outer.is_sibling_of(&worktree))
            });
        }
        paths.extend(
            folders
                .iter()
                .rev()
                .map(|folder| folder.join(CONFIG_NAME))
                .filter(|path| !own.contains(path) && !is_managed(path)),
        );
    }
    paths.into_iter().collect()
}

/// Resolves the symlinks in a path, even if its last components do not exist.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = path.ancestors().find_map(|known| {
        let rest = path.strip_prefix(known).ok()?;
        Some(crate::types::action::normalize(&known.canonicalize().ok()?.join(rest)))
    });
    resolved.unwrap_or(path)
}

/// Returns the root of the project that contains `dir`: the nearest Git checkout, or else the outermost folder
/// with a trusted config.
pub fn root_of(home: &Home, dir: &Path) -> Option<PathBuf> {
    let dir = real_path(dir);
    let is_trusted = |folder: &&Path| matches!(Trusted::load(home, &folder.join(CONFIG_NAME)), Ok(Some(_)));
    let checkout = Checkout::around(&dir).map(|checkout| checkout.root);
    checkout.or_else(|| below_home(&dir).filter(is_trusted).last().map(Path::to_owned))
}

/// Returns the root of the project that contains `cwd`, or else `cwd` itself.
pub fn workspace_of(home: &Home, cwd: &Path) -> PathBuf {
    root_of(home, cwd).unwrap_or_else(|| real_path(cwd))
}

/// Returns the workspace that the hooks of the project config in `dir` work on. `session` is the workspace of
/// the session.
pub fn workspace_of_config(home: &Home, dir: &Path, session: &Path) -> PathBuf {
    if dir == session {
        return session.to_owned();
    }
    match Checkout::around(dir) {
        Some(checkout) => checkout.root,
        // A config above several checkouts works on the one that the session is in.
        None if dir.starts_with(session) || session.starts_with(dir) && session.join(".git").exists() => {
            session.to_owned()
        }
        None if below_home(dir).next().is_none() => session.to_owned(),
        None => workspace_of(home, dir),
    }
}
