//! Implements the `read` grant, which lets a hook read the workspace files that match its globs.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use globset::{GlobSet, GlobSetBuilder};

use super::{
    access::Access,
    refusal::{Refusal, Reply},
};
use crate::{
    platform::files,
    store::file,
    types::{
        action::normalize,
        grant::ReadGrant,
        pattern::PathPattern,
        text::{self, ShowPath},
    },
};

const FILE_LIMIT: usize = 16 * 1024 * 1024;
const PATH_LIMIT: usize = 4096;

/// Returns whether a file or folder with this name usually holds credentials.
fn is_sensitive_name(name: &str) -> bool {
    const NAMES: [&str; 9] =
        [".git", ".ssh", ".gnupg", ".aws", ".netrc", ".npmrc", ".pypirc", ".git-credentials", ".htpasswd"];
    const KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
    const ENDINGS: [&str; 9] = [".env", ".pem", ".key", ".p12", ".pfx", ".p8", ".ppk", ".jks", ".keystore"];
    const HARMLESS: [&str; 6] = [".example", ".sample", ".template", ".dist", ".defaults", ".pub"];
    let name = name.to_lowercase();
    let secret = NAMES.contains(&name.as_str())
        || name.starts_with(".env")
        || KEYS.iter().any(|key| name.starts_with(key))
        || ENDINGS.iter().any(|ending| name.ends_with(ending));
    secret && !HARMLESS.iter().any(|ending| name.ends_with(ending))
}

pub fn is_sensitive(path: &Path) -> bool {
    path.iter().any(|name| is_sensitive_name(&name.to_string_lossy()))
}

/// Returns whether a glob explicitly names a sensitive file. A glob with braces never counts, since its other
/// alternatives could match anything.
pub fn names_sensitive(glob: &PathPattern) -> bool {
    !glob.as_str().contains('{') && is_sensitive(Path::new(glob.as_str()))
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
        Self { ordinary: sets(|_| true), sensitive: sets(names_sensitive) }
    }

    fn allows(&self, path: &Path) -> bool {
        let sets = if is_sensitive(path) { &self.sensitive } else { &self.ordinary };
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

    pub async fn read(&self, access: &Access, path: &str) -> Reply<Vec<u8>> {
        let matcher = self.matcher(access)?;
        access.world.read(&access.checked_path(path, |path| matcher.allows(path)).await?).await
    }

    pub async fn find(&self, access: &Access, glob: &str) -> Reply<Vec<String>> {
        let matcher = self.matcher(access)?;
        let mut found = Vec::new();
        for path in access.world.find(&glob.parse().map_err(Refusal::Failed)?).await? {
            // A large workspace has enough paths to outlast the call's deadline, which needs a yield to act.
            tokio::task::coop::consume_budget().await;
            if matcher.allows(Path::new(&path)) {
                found.push(path);
            }
        }
        found.sort();
        Ok(found)
    }
}

impl Access {
    /// Resolves a hook's path to a real path relative to the workspace. Both the path as written and its real
    /// target must be inside the workspace and pass `allowed`.
    pub(super) async fn checked_path(&self, path: &str, allowed: impl Fn(&Path) -> bool) -> Reply<PathBuf> {
        let refusal = |why| Refusal::not_granted(format!("`{}` {why}", text::clip(path, 200)));
        let outside = || refusal("is outside the workspace");
        if path.len() > PATH_LIMIT {
            return Err(refusal("is too long"));
        }
        let full = normalize(&self.workspace.join(path));
        let written = full.strip_prefix(&self.workspace).map_err(|_| outside())?;
        if !allowed(written) {
            return Err(refusal("is not among the granted files"));
        }
        let real = self.world.locate(written).await?;
        if allowed(&real) { Ok(real) } else { Err(refusal("leads to a file that is not granted")) }
    }

    pub async fn revision(&self) -> Reply<String> {
        if self.grants.read.is_some() || !self.grants.commands.is_empty() {
            self.world.revision().await
        } else {
            Err(Refusal::not_granted("read or commands"))
        }
    }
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
    let bytes = files::open_beneath(root, path).and_then(|open| file::read_open(&open, FILE_LIMIT));
    bytes.map_err(|error| refusal(path, &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(glob: &str, path: &str) -> bool {
        let globs: Vec<PathPattern> = vec![glob.parse().unwrap()];
        ReadMatcher::new(&ReadGrant { asked: globs.clone(), offered: globs }).allows(Path::new(path))
    }

    #[test]
    fn a_sensitive_file_is_readable_only_through_a_glob_that_names_it() {
        assert!(allows("**", "src/main.rs"));
        assert!(allows("**", ".env.example"));
        assert!(!allows("**", ".env"));
        assert!(!allows("**", ".git/config"));
        assert!(!allows("{*,a}.pem", "server.pem"));
        assert!(allows(".env", ".env"));
    }
}
