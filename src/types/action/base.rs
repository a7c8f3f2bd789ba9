//! Makes paths absolute without looking at the disk.

use std::path::{Component, Path, PathBuf};

/// The directories against which relative paths and `~` are resolved.
#[derive(Clone, Copy)]
pub struct Base<'a> {
    pub cwd: &'a Path,
    pub home: &'a Path,
}

impl<'a> Base<'a> {
    /// Makes a path absolute without looking at the disk, since the file may not exist yet.
    pub fn resolve(&self, path: &str) -> PathBuf {
        let (start, rest) = self.split(path);
        normalize(&start.join(rest))
    }

    /// Returns the most bytes that the path can have when it is resolved.
    pub(super) fn resolved_length(&self, path: &str) -> usize {
        self.split(path).0.as_os_str().len() + 1 + path.len()
    }

    /// Returns the directory at which a path starts, and the path from there.
    fn split<'p>(&self, path: &'p str) -> (&'a Path, &'p Path) {
        let path = Path::new(path);
        match path.strip_prefix("~") {
            Ok(rest) => (self.home, rest),
            Err(_) if path.is_absolute() => (Path::new(""), path),
            Err(_) => (self.cwd, path),
        }
    }
}

/// Resolves `.` and `..` in a path without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            Component::ParentDir if normal.has_root() => {}
            part => normal.push(part),
        }
    }
    normal
}
