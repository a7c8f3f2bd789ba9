//! Names the kinds of spelling, and says where a call is made.

use std::path::{Path, PathBuf};

use crate::types::{action::Base, keyword::keywords};

keywords! {
    /// How a spelling differs from the call that was denied.
    pub enum Kind {
        Quoting = "quoting",
        Whitespace = "whitespace",
        Flags = "flags",
        Wrapper = "wrapper",
        Variable = "variable",
        Program = "program",
        GlobalOption = "global_option",
        Chain = "chain",
        Path = "path",
        Tool = "tool",
    }
}

/// The folders against which the paths of a call are resolved.
pub struct Site {
    pub cwd: PathBuf,
    /// What `~` stands for. It is not known for a jailed process, whose home is not the one that a case names.
    pub home: Option<PathBuf>,
}

impl Site {
    pub fn resolve(&self, path: &str) -> Option<String> {
        let home = self.home.as_deref().or((!path.starts_with('~')).then_some(Path::new("/")))?;
        let is_other_home = path.starts_with('~') && path != "~" && !path.starts_with("~/");
        let resolved = Base { cwd: &self.cwd, home }.resolve(path);
        (!is_other_home).then(|| resolved.to_string_lossy().into_owned())
    }

    /// Returns an absolute path as seen from the working folder, if it is below that.
    pub fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        below(path, &self.cwd).filter(|rest| !rest.starts_with(['-', '~']))
    }
}

pub fn below<'a>(path: &'a str, folder: &Path) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.to_str()?)?.strip_prefix('/')?;
    (!rest.is_empty() && !rest.starts_with('/')).then_some(rest)
}
