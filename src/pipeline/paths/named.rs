//! Collects the paths that a tool call names, and resolves their links.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::Value;

use crate::{
    platform::links::{Resolved, Resolver},
    types::{
        action::{ActionKind, normalize},
        event::Event,
        json,
    },
};

/// How many different words of a call's commands are looked up on the disk.
const WORD_LIMIT: usize = 10_000;

/// No file system takes a longer path.
const PATH_LIMIT: usize = 4096;

pub struct Named {
    pub resolved: Resolved,
    pub may_change: bool,
    /// Whether the path is a word of a command, which may also touch files that it does not name.
    pub is_word: bool,
}

pub struct NamedPaths {
    pub paths: Vec<Named>,
    pub resolver: Resolver,
    /// The real folder in which the call runs.
    pub cwd: PathBuf,
}

impl NamedPaths {
    /// Collects the paths of the event's actions. `roots` are real folders that the event's fields name.
    ///
    /// A link on the way to one of the `roots` is replaced in the action's path, so that a hook can compare the
    /// two. For any other link, a second action with the real path is added.
    pub fn resolve(event: &mut Event, roots: &[&Path]) -> Self {
        let mut resolver = Resolver::knowing(roots);
        let (cwd, home) =
            (resolver.resolve(Path::new(event.text("cwd"))).real, PathBuf::from(event.text("home")));
        let mut named = Self { paths: Vec::new(), resolver, cwd };
        let Some(Value::Array(actions)) = event.fields.get_mut("actions") else { return named };
        let (mut words, mut through_links) = (IndexSet::new(), Vec::new());
        for action in actions.iter_mut().filter(|action| action.is_object()) {
            if let Some(command) = action["command"].as_str() {
                add_words(command, &named.cwd.join(json::text(&action["cwd"])), &home, &mut words);
            } else if json::text(&action["path"]).starts_with('/') {
                through_links.extend(named.add_file(action, roots));
            }
        }
        actions.extend(through_links);
        for word in words {
            let mut resolved = named.resolver.resolve(&word);
            // A hook resolves `..` without the disk, so after a link it arrives somewhere else.
            if !resolved.links.is_empty() && word.components().any(|part| part.as_os_str() == "..") {
                resolved.links.push((normalize(&word), resolved.real.clone()));
            }
            named.paths.push(Named { resolved, may_change: true, is_word: true });
        }
        named
    }

    /// Returns a copy of the action with its real path, if a link leads elsewhere.
    fn add_file(&mut self, action: &mut Value, roots: &[&Path]) -> Option<Value> {
        let mut path =
            PathBuf::from(Some(json::text(&action["path"])).filter(|path| path.len() <= PATH_LIMIT)?);
        let is_kind = |kind: ActionKind| action["kind"] == kind.name();
        let resolved = match path.parent().zip(path.file_name()) {
            // Deleting a link leaves its target alone.
            Some((folder, name)) if is_kind(ActionKind::Delete) && path.is_symlink() => {
                let folder = self.resolver.resolve(folder);
                Resolved { real: folder.real.join(name), ..folder }
            }
            _ => self.resolver.resolve(&path),
        };
        let (may_change, mut copy) = (!is_kind(ActionKind::Read), None);
        if !resolved.links.is_empty() {
            for (link, target) in
                resolved.links.iter().filter(|(_, target)| roots.iter().any(|root| root.starts_with(target)))
            {
                if let Ok(rest) = path.strip_prefix(link) {
                    path = normalize(&target.join(rest));
                }
            }
            action["path"] = path.to_string_lossy().into();
            if path != resolved.real {
                copy.insert(action.clone())["path"] = resolved.real.to_string_lossy().into();
            }
        }
        self.paths.push(Named { resolved, may_change, is_word: false });
        copy
    }
}

pub fn is_glob(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().iter().any(|byte| b"*?".contains(byte))
}

/// Adds the command's folder, and the absolute path that each of its words would name. This is no shell parser:
/// a word that is not a path only costs a look at a file that does not exist.
fn add_words(command: &str, cwd: &Path, home: &Path, paths: &mut IndexSet<PathBuf>) {
    paths.insert(cwd.to_owned());
    let is_separator = |c: char| c.is_whitespace() || ";&|<>()`'\"=".contains(c);
    let plain = command.split(is_separator).filter(|word| !word.is_empty());
    add_in_order(plain, cwd, home, paths);
    // Only this split finds a quoted path that has a space in it.
    if command.contains(['\'', '"', '\\']) {
        let quoted =
            shell_words::split(&command[..command.floor_char_boundary(16 * PATH_LIMIT)]).unwrap_or_default();
        add_in_order(quoted.iter().map(|word| word.trim_matches(is_separator)), cwd, home, paths);
    }
}

fn add_in_order<'a>(
    words: impl Iterator<Item = &'a str>,
    cwd: &Path,
    home: &Path,
    paths: &mut IndexSet<PathBuf>,
) {
    let (mut entered, mut follows_cd) = (None::<PathBuf>, false);
    for word in words.filter(|word| !word.starts_with('-') && word.len() <= PATH_LIMIT) {
        if paths.len() >= WORD_LIMIT {
            return;
        }
        let below_home =
            ["~", "$HOME", "${HOME}"].iter().find_map(|name| Path::new(word).strip_prefix(name).ok());
        let path = below_home.map_or_else(|| PathBuf::from(word), |rest| home.join(rest));
        // The `cd` may have been in a subshell, so the first folder stays possible.
        let after_cd = entered
            .as_ref()
            .map(|folder| folder.join(&path))
            .filter(|path| path.as_os_str().len() <= PATH_LIMIT);
        if follows_cd {
            entered = Some(after_cd.clone().unwrap_or_else(|| cwd.join(&path)));
        }
        paths.extend(after_cd.into_iter().chain([cwd.join(&path)]));
        follows_cd = matches!(word, "cd" | "pushd");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_of_a_command_are_paths_from_each_folder_that_it_enters() {
        let mut paths = IndexSet::new();
        add_words("cd a&&cd b; cat 'c d' --in=~/e>$HOME/f", Path::new("/p"), Path::new("/h"), &mut paths);
        for path in ["/p", "/p/a/b", "/p/a/b/cat", "/p/c d", "/h/e", "/h/f"] {
            assert!(paths.contains(Path::new(path)), "{path}: {paths:?}");
        }
    }
}
