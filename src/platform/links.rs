//! Resolves symbolic links one at a time, and reports each. Unlike `realpath`, it also follows a link whose
//! target does not exist yet, as a write through that link would.

use std::{
    collections::HashMap,
    fs,
    path::{Component, Path, PathBuf},
};

/// How many links are followed in one path. It is the kernel's own limit.
const LINK_LIMIT: usize = 40;

#[derive(Clone)]
enum Entry {
    Missing,
    File,
    Folder,
    Link(PathBuf),
}

#[derive(Default)]
pub struct Resolved {
    pub real: PathBuf,
    /// The deepest part of `real` that is an existing folder.
    pub folder: PathBuf,
    /// The real location and the real target of each link on the way, innermost target first.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// Resolves many paths, and looks at each file only once.
#[derive(Default)]
pub struct Resolver(HashMap<PathBuf, Entry>);

impl Resolver {
    /// Creates a resolver that need not look at these real folders, nor at their ancestors.
    pub fn knowing(folders: &[&Path]) -> Self {
        let known = folders.iter().flat_map(|folder| folder.ancestors());
        Self(known.map(|folder| (folder.to_owned(), Entry::Folder)).collect())
    }

    /// Resolves an absolute path.
    pub fn resolve(&mut self, path: &Path) -> Resolved {
        let mut resolved = Resolved { real: "/".into(), folder: "/".into(), links: Vec::new() };
        self.walk(path, &mut resolved, &mut 0);
        resolved
    }

    fn walk(&mut self, path: &Path, at: &mut Resolved, followed: &mut usize) {
        for part in path.components() {
            match part {
                Component::RootDir => (at.real, at.folder) = ("/".into(), "/".into()),
                Component::ParentDir => {
                    if at.real == at.folder {
                        at.folder.pop();
                    }
                    at.real.pop();
                }
                Component::Normal(name) => {
                    let is_in_folder = at.real.as_os_str().len() == at.folder.as_os_str().len();
                    at.real.push(name);
                    match if is_in_folder { self.entry(&at.real) } else { Entry::Missing } {
                        Entry::Folder => at.folder.push(name),
                        Entry::Link(target) if *followed < LINK_LIMIT => {
                            *followed += 1;
                            let link = std::mem::replace(&mut at.real, at.folder.clone());
                            self.walk(&target, at, followed);
                            at.links.push((link, at.real.clone()));
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
    }

    fn entry(&mut self, path: &Path) -> Entry {
        if let Some(entry) = self.0.get(path) {
            return entry.clone();
        }
        let entry = match fs::symlink_metadata(path) {
            // These links lead to the files of whichever process follows them, and here that is hookcage.
            Ok(_) if path == Path::new("/proc") => Entry::File,
            Ok(metadata) if metadata.is_symlink() && path.parent() == Some(Path::new("/dev")) => Entry::File,
            Ok(metadata) if metadata.is_dir() => Entry::Folder,
            Ok(metadata) if metadata.is_symlink() => fs::read_link(path).map_or(Entry::Missing, Entry::Link),
            Ok(_) => Entry::File,
            Err(_) => Entry::Missing,
        };
        self.0.insert(path.to_owned(), entry.clone());
        entry
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_as_the_kernel_would_and_a_loop_ends() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        for (link, target) in [("deep", "a/b"), ("dangling", "deep/new"), ("loop", "loop")] {
            symlink(target, root.join(link)).unwrap();
        }
        let resolve = |path| Resolver::default().resolve(&root.join(path));
        assert_eq!(resolve("deep/../x/y").real, root.join("a/x/y"));
        assert_eq!(resolve("deep/../x/y").folder, root.join("a"));
        let links = [("deep", "a/b"), ("dangling", "a/b/new")];
        assert_eq!(
            resolve("dangling").links,
            links.map(|(link, target)| (root.join(link), root.join(target)))
        );
        assert_eq!(resolve("loop/x").links.len(), LINK_LIMIT);
    }
}
