//! Finds the project configs that apply to one event beyond those of its job: the configs above the paths that
//! a call touches, and for a stop, those under which the job changed files.

use std::{
    cell::LazyCell,
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use wildmatch::WildMatch;

use super::named::{NamedPaths, is_glob};
use crate::{
    config::{checkout::Checkout, layers::Layers, project::config_paths, trust::Trusted},
    store::home::Home,
};

/// Returns the configs for a tool call, or `None` if they are those of the job.
pub fn for_call(home: &Home, configs: &Layers, named: &NamedPaths) -> Option<Layers> {
    let mut folders: BTreeSet<PathBuf> =
        named.paths.iter().map(|path| path.resolved.folder.clone()).collect();
    folders.extend(trusted_folders_below(home, named));
    folders.retain(|folder| !named.cwd.starts_with(folder));
    let mut extended = with_folders(home, configs, folders)?;
    // A file tool that works in another worktree meets the hooks of that worktree, and meets them only once.
    let mut checkouts =
        named.paths.iter().map(|path| Checkout::around(&path.resolved.folder).filter(|_| !path.is_word));
    if let Some(Some(only)) = checkouts.next()
        && checkouts.all(|other| other.as_ref() == Some(&only))
    {
        let replacements: Vec<PathBuf> = extended.layers.iter().map(|layer| layer.path.clone()).collect();
        extended.layers.retain(|layer| {
            let sibling = Checkout::around(layer.dir())
                .filter(|other| layer.is_project() && other.is_sibling_of(&only));
            !sibling.is_some_and(|other| replacements.contains(&other.translate(&layer.path, &only.root)))
        });
    }
    Some(extended)
}

/// Returns the configs for a stop in `cwd`, or `None` if they are those of the job.
pub fn for_stop(home: &Home, configs: &Layers, changed: &BTreeSet<PathBuf>, cwd: &Path) -> Option<Layers> {
    let current = LazyCell::new(|| Checkout::around(cwd));
    // Once the agent has entered a worktree, that stands in for the main checkout.
    let folders = changed.iter().filter(|folder| folder.is_dir()).map(|folder| {
        match (Checkout::around(folder), &*current) {
            (Some(main), Some(current)) if !main.is_linked() && main.is_sibling_of(current) => {
                main.translate(folder, &current.root)
            }
            _ => folder.clone(),
        }
    });
    with_folders(home, configs, folders.collect())
}

/// Returns the folders of the trusted configs under which this call may change a file.
pub fn changed_folders(configs: &Layers, named: &NamedPaths) -> Vec<PathBuf> {
    let is_changed =
        |dir: &&Path| named.paths.iter().any(|path| path.may_change && path.resolved.real.starts_with(dir));
    let trusted = configs.layers.iter().filter(|layer| layer.trusted().is_some());
    trusted.map(|layer| layer.dir()).filter(is_changed).map(Path::to_owned).collect()
}

fn with_folders(home: &Home, configs: &Layers, folders: BTreeSet<PathBuf>) -> Option<Layers> {
    // A config that was given explicitly replaces all others, so nothing was searched.
    if folders.is_empty() || configs.searched.is_empty() {
        return None;
    }
    let mut paths = config_paths(home, &Vec::from_iter(folders));
    paths.retain(|path| !configs.searched.contains(path));
    let mut extended = configs.clone();
    extended.add_projects(home, paths);
    let size = |all: &Layers| (all.layers.len(), all.notices.len(), all.broken.len());
    (size(&extended) != size(configs)).then_some(extended)
}

/// Returns the folders of the trusted configs that the call reaches through a glob, or by naming a folder above
/// them. The call's own folder does not count, or every `ls .` would meet every nested config.
fn trusted_folders_below(home: &Home, named: &NamedPaths) -> Vec<PathBuf> {
    let resolved = named.paths.iter().map(|path| &path.resolved);
    let wide = resolved
        .filter(|path| is_glob(&path.real) || path.real == path.folder && !named.cwd.starts_with(&path.real));
    let wide: BTreeSet<&Path> = wide.map(|path| &*path.real).collect();
    if wide.is_empty() {
        return Vec::new();
    }
    let mut folders = Trusted::folders(home);
    if let Some(current) = Checkout::around(&named.cwd).filter(Checkout::is_linked) {
        for folder in &mut folders {
            if let Ok(inside) = folder.strip_prefix(&current.repository) {
                *folder = current.root.join(inside);
            }
        }
    }
    folders.retain(|folder| wide.iter().any(|path| overlaps(path, folder)));
    folders
}

/// Checks whether a path, which may be a glob, names the folder, something in it, or a folder above it.
fn overlaps(path: &Path, folder: &Path) -> bool {
    let mut parts = path.iter().take_while(|part| *part != "**").zip(folder);
    parts.all(|(part, name)| {
        part == name
            || is_glob(Path::new(part))
                && WildMatch::new(&part.to_string_lossy()).matches(&name.to_string_lossy())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_or_a_parent_reaches_a_nested_folder_and_a_sibling_does_not() {
        let reaches = |path| overlaps(Path::new(path), Path::new("/p/packages/py"));
        assert!(["/p/packages", "/p/packages/*/gen", "/p/pack*", "/p/**/gen"].into_iter().all(reaches));
        assert!(!["/p/packages/js", "/p/*.md", "/p/packages/j?/gen"].into_iter().any(reaches));
    }
}
