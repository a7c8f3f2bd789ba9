//! Finds the Git checkout around a folder, and the repository that a linked worktree belongs to.

use std::path::{Path, PathBuf};

use crate::store::{file, home};

/// The most bytes of a `.git` or `gitdir` file that are read. Each holds one path.
const POINTER_LIMIT: usize = 8192;

#[derive(Clone, Debug, PartialEq)]
pub struct Checkout {
    pub root: PathBuf,
    /// Identifies the repository. It is the root of the main checkout, unless the repository is bare.
    pub repository: PathBuf,
}

impl Checkout {
    /// Returns the nearest checkout around a real path. The search stops below the home folder, so that a
    /// checkout of dotfiles does not make everything one project.
    pub fn around(dir: &Path) -> Option<Self> {
        below_home(dir).find_map(|root| {
            let is_folder = root.join(".git").metadata().ok()?.is_dir();
            let repository = if is_folder { None } else { repository_of_worktree(root) };
            Some(Self { root: root.to_owned(), repository: repository.unwrap_or_else(|| root.to_owned()) })
        })
    }

    pub fn is_linked(&self) -> bool {
        self.root != self.repository
    }

    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.repository == other.repository && self.root != other.root
    }

    /// Returns the path that corresponds to `path` in the checkout at `root`.
    pub fn translate(&self, path: &Path, root: &Path) -> PathBuf {
        path.strip_prefix(&self.root).map_or_else(|_| path.to_owned(), |inside| root.join(inside))
    }
}

/// Returns a folder and its ancestors, up to but without the home folder and the file system's root.
pub fn below_home(dir: &Path) -> impl Iterator<Item = &Path> {
    dir.ancestors().take_while(|folder| *folder != home::real_user_dir() && folder.parent().is_some())
}

/// Returns the branch of the nearest checkout around the first of these folders that is in one. It is `None` if
/// `HEAD` is detached, or if the repository keeps its refs in a reftable.
pub fn branch(dirs: &[&Path]) -> Option<String> {
    let mut candidates = dirs.iter().flat_map(|dir| below_home(dir)).map(|root| root.join(".git"));
    let dot_git = candidates.find(|dot_git| dot_git.exists())?;
    // In a linked worktree or a submodule, `.git` is a file that names the folder.
    let git_dir = read_pointer(&dot_git, "gitdir: ").unwrap_or(dot_git);
    let head = String::from_utf8(file::read(&git_dir.join("HEAD"), POINTER_LIMIT).ok()?).ok()?;
    let name = head.strip_prefix("ref: refs/heads/")?.trim_end();
    // No valid name starts with a dot. A reftable's `HEAD` names `.invalid`.
    let is_valid =
        !name.is_empty() && !name.starts_with('.') && !name.contains(|c: char| c == ' ' || c.is_control());
    is_valid.then(|| name.to_owned())
}

/// Returns the Git folder of a linked worktree, and that of its repository. Anyone can write a `.git` file, so the
/// folder counts only if the repository's `worktrees/*/gitdir` points back to it.
pub fn git_dirs_of_worktree(root: &Path) -> Option<(PathBuf, PathBuf)> {
    let admin = read_pointer(&root.join(".git"), "gitdir: ")?.canonicalize().ok()?;
    let back = read_pointer(&admin.join("gitdir"), "")?;
    let points_back = back.ends_with(".git") && back.parent()?.canonicalize().ok()? == root;
    let git_dir =
        admin.parent().filter(|folder| points_back && folder.ends_with("worktrees"))?.parent()?.to_owned();
    Some((admin, git_dir))
}

/// Returns the folder that holds a linked worktree's `HEAD`, config or refs, for a path that starts with `.git/` as in
/// a main checkout, and the rest of that path.
pub fn linked_git_file<'a>(root: &Path, path: &'a Path) -> Option<(PathBuf, &'a Path)> {
    let rest = path.strip_prefix(".git").ok()?;
    let is_shared =
        ["config", "packed-refs", "refs", "logs/refs"].iter().any(|start| rest.starts_with(start));
    // A project could otherwise make the folder two levels above itself count as its repository.
    let (own, shared) = git_dirs_of_worktree(root).filter(|(own, _)| !own.starts_with(root))?;
    (is_shared || rest == Path::new("HEAD")).then_some((if is_shared { shared } else { own }, rest))
}

fn repository_of_worktree(root: &Path) -> Option<PathBuf> {
    let (_, git_dir) = git_dirs_of_worktree(root)?;
    if git_dir.ends_with(".git") {
        return git_dir.parent().map(Path::to_owned);
    }
    // A bare repository gets a name that no checkout can have. Otherwise a folder `worktrees` among a trusted
    // project's own files could claim that project's trust.
    Some(git_dir.join(".git"))
}

/// Reads the path in one of Git's pointer files. A relative path starts at the file's folder.
pub fn read_pointer(path: &Path, prefix: &str) -> Option<PathBuf> {
    let text = String::from_utf8(file::read(path, POINTER_LIMIT).ok()?).ok()?;
    Some(path.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n'])))
}
