//! Implements the `read` grant, which lets a hook read the workspace files that match its globs.

use std::{
    path::{Component, Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use globset::{GlobSet, GlobSetBuilder};

use super::{
    access::Access,
    refusal::{Refusal, Reply},
    status::report::{Query, Question, Report},
};
use crate::{
    config::checkout::linked_git_file,
    platform::files,
    store::file,
    types::{
        action::normalize,
        grant::ReadGrant,
        pattern::PathPattern,
        secret_files,
        text::{self, ShowPath},
    },
};

pub(super) const FILE_LIMIT: usize = 16 * 1024 * 1024;
const PATH_LIMIT: usize = 4096;

/// How long a prompt waits for a revision. It leaves a hook with the default timeout the time to go on without one.
const PROMPT_WALK_LIMIT: Duration = Duration::from_millis(1500);

/// Checks for the usual credential files, and for `.git`, whose config may hold a password.
fn is_sensitive(path: &Path) -> bool {
    path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
        || secret_files::is_listed(&path.to_string_lossy())
}

/// Returns whether a glob explicitly names a sensitive file. A glob with braces never counts, since its other
/// alternatives could match anything.
pub fn names_sensitive(glob: &PathPattern) -> bool {
    !glob.as_str().contains('{') && is_sensitive(Path::new(glob.as_str()))
}

fn is_literal(glob: &PathPattern) -> bool {
    !glob.as_str().contains(['*', '?', '[', '{'])
}

/// The compiled globs of a [`ReadGrant`]. A path must match both the asked set and the offered set.
struct ReadMatcher {
    ordinary: [GlobSet; 2],
    sensitive: [GlobSet; 2],
}

impl ReadMatcher {
    fn new(grant: &ReadGrant) -> Self {
        let sets = |keep: fn(&PathPattern) -> bool| {
            [&grant.asked, &grant.offered].map(|globs| {
                let mut set = GlobSetBuilder::new();
                for glob in globs.iter().filter(|glob| keep(glob)).flat_map(PathPattern::compile) {
                    set.add(glob);
                }
                set.build().unwrap_or_default()
            })
        };
        Self { ordinary: sets(|_| true), sensitive: sets(|glob| names_sensitive(glob) || is_literal(glob)) }
    }

    fn allows(&self, path: &Path, is_secret: bool) -> bool {
        let sets = if is_secret { &self.sensitive } else { &self.ordinary };
        sets.iter().all(|set| set.is_match(path))
    }
}

/// Reads workspace files for one call. The globs are compiled at the first read.
#[derive(Default)]
pub struct Reader(OnceLock<ReadMatcher>);

impl Reader {
    fn matcher(&self, access: &Access) -> Reply<&ReadMatcher> {
        let grant = access.grants.read.as_ref().ok_or_else(|| Refusal::not_granted("read"))?;
        Ok(self.0.get_or_init(|| ReadMatcher::new(grant)))
    }

    /// Returns the real path of a granted file, relative to the workspace. The file need not exist.
    pub(super) async fn locate(&self, access: &Access, path: &str) -> Reply<PathBuf> {
        let matcher = self.matcher(access)?;
        access.checked_path(path, |path| matcher.allows(path, access.is_secret(path))).await
    }

    pub async fn read(&self, access: &Access, path: &str) -> Reply<Vec<u8>> {
        access.world.read(&self.locate(access, path).await?).await
    }

    pub async fn find(&self, access: &Access, glob: &str) -> Reply<Vec<String>> {
        let matcher = self.matcher(access)?;
        let mut found = Vec::new();
        for path in access.world.find(&glob.parse().map_err(Refusal::Failed)?).await? {
            // A large workspace has enough paths to outlast the call's deadline, which needs a yield to act.
            tokio::task::coop::consume_budget().await;
            if matcher.allows(path.as_ref(), false)
                && matcher.allows(path.as_ref(), access.is_secret(path.as_ref()))
            {
                found.push(path);
            }
        }
        found.sort();
        Ok(found)
    }
}

impl Access {
    /// Checks whether a workspace path is a usual credential file, or a file of `[secrets]`.
    pub(super) fn is_secret(&self, path: &Path) -> bool {
        let full = self.workspace.join(path).into_os_string();
        is_sensitive(path)
            || self.secret_files.iter().any(|file| file.as_os_str().eq_ignore_ascii_case(&full))
    }

    /// Returns a hook's path as an absolute one without `.` and `..`. Links are not followed.
    pub fn full_path(&self, path: &str) -> PathBuf {
        normalize(&self.workspace.join(path))
    }

    /// Resolves a hook's path to a real path relative to the workspace. Both the path as written and its real
    /// target must be inside the workspace and pass `allowed`.
    pub(super) async fn checked_path(&self, path: &str, allowed: impl Fn(&Path) -> bool) -> Reply<PathBuf> {
        let refusal = |why| refuse_path(path, why);
        let full = self.full_path(path);
        let written = self.inside(path, &full)?;
        if !allowed(written) {
            return Err(refusal("is not among the granted files"));
        }
        let real = self.world.locate(written).await?;
        if allowed(&real) { Ok(real) } else { Err(refusal("leads to a file that is not granted")) }
    }

    /// Returns the part of `full` below the workspace. `path` is how the hook wrote it.
    fn inside<'a>(&self, path: &str, full: &'a Path) -> Reply<&'a Path> {
        if path.len() > PATH_LIMIT {
            return Err(refuse_path(path, "is too long"));
        }
        full.strip_prefix(&self.workspace).map_err(|_| refuse_path(path, "is outside the workspace"))
    }

    pub async fn status(&self, question: Question, path: &str) -> Reply<Report> {
        if !self.grants.status {
            return Err(Refusal::not_granted("status"));
        }
        let mut full = PathBuf::new();
        for part in self.workspace.join(path).components() {
            // Below the workspace, `..` may follow a link, so only the world can tell where it leads.
            if part == Component::ParentDir && (full == self.workspace || !full.starts_with(&self.workspace))
            {
                full.pop();
            } else {
                full.push(part);
            }
        }
        let follows = path.ends_with('/') || path.ends_with("/.");
        self.world.status(&Query { question, path: self.inside(path, &full)?.to_owned(), follows }).await
    }

    pub async fn revision(&self) -> Reply<String> {
        if self.grants.read.is_none() && self.grants.commands.is_empty() {
            return Err(Refusal::not_granted("read or commands"));
        }
        if !self.holds_prompt {
            return self.world.revision().await;
        }
        let too_slow =
            |_| Err(Refusal::OverLimit("the workspace is too large to walk while a prompt waits".to_owned()));
        tokio::time::timeout(PROMPT_WALK_LIMIT, self.world.revision()).await.unwrap_or_else(too_slow)
    }
}

fn refuse_path(path: &str, why: &str) -> Refusal {
    Refusal::not_granted(format!("`{}` {why}", text::clip(path, 200)))
}

fn refusal(path: &Path, error: &std::io::Error) -> Refusal {
    use std::io::ErrorKind::{FileTooLarge, NotADirectory, NotFound};
    let message = format!("{}: {error}", path.shown());
    match error.kind() {
        NotFound | NotADirectory => Refusal::no_file(path),
        FileTooLarge => Refusal::OverLimit(message),
        _ => Refusal::Failed(message),
    }
}

pub fn locate(root: &Path, path: &Path) -> Reply<PathBuf> {
    if let Some((git_dir, rest)) = linked_git_file(root, path) {
        return Ok(Path::new(".git").join(locate(&git_dir, rest)?));
    }
    // Check containment before existence, so that a hook cannot probe for files outside the workspace.
    let real = crate::config::project::real_path(&root.join(path));
    let Ok(inside) = real.strip_prefix(root) else {
        return Err(Refusal::not_granted(format!("`{}` leads out of the workspace", path.shown())));
    };
    // This fails for a missing file or a dangling symlink, which `real_path` leaves unresolved.
    real.canonicalize().map_err(|error| refusal(path, &error))?;
    Ok(inside.to_owned())
}

pub fn read(root: &Path, path: &Path) -> Reply<Vec<u8>> {
    let (folder, rest) = linked_git_file(root, path).unwrap_or((root.to_owned(), path));
    let bytes = files::open_beneath(&folder, rest).and_then(|open| file::read_open(&open, FILE_LIMIT));
    bytes.map_err(|error| refusal(path, &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(glob: &str, path: &str) -> bool {
        let globs: Vec<PathPattern> = vec![glob.parse().unwrap()];
        ReadMatcher::new(&ReadGrant { asked: globs.clone(), offered: globs })
            .allows(path.as_ref(), is_sensitive(path.as_ref()))
    }

    #[test]
    fn a_sensitive_file_is_readable_only_through_a_glob_that_names_it() {
        assert!(allows("**", "src/main.rs"));
        assert!(allows("**", ".env.example"));
        assert!(!allows("**", ".env"));
        for path in [".git/config", "db/.pgpass", "terraform.tfstate", "dotfiles/.kube/config", "Server.PEM"]
        {
            assert!(!allows("**", path), "{path}");
        }
        assert!(!allows("{*,a}.pem", "server.pem"));
        assert!(allows(".env", ".env"));
    }
}
