//! Other names for a path. The caller knows them, since this crate does not look at the disk.

use crate::{Place, path};

/// The most links that are followed for one path.
const STEPS: usize = 8;

/// A link, or the usual place of a folder that has been moved, and where it really is.
#[derive(Clone, Copy, Debug)]
pub struct Alias<'a> {
    pub path: &'a str,
    pub target: &'a str,
}

impl<'a> Alias<'a> {
    /// `None` unless both paths are absolute, and the first could be a link.
    pub fn new(path: &'a str, target: &'a str) -> Option<Self> {
        (path.len() > 1 && path.starts_with('/') && target.starts_with('/')).then_some(Self { path, target })
    }
}

impl Place<'_> {
    /// Where a path leads. A link at its very end is followed only with `follows_link`.
    pub fn real(&self, file: &str, follows_link: bool) -> String {
        let mut real = file.to_owned();
        for _ in 0..STEPS {
            // The longest alias goes first, since it may be spelled through a shorter one.
            let mut best: Option<(&str, &str)> = None;
            for alias in &self.aliases {
                if let Some(rest) = path::below(alias.path, &real)
                    && (follows_link || !rest.is_empty())
                    && best.is_none_or(|(_, other)| rest.len() < other.len())
                {
                    best = Some((alias.target, rest));
                }
            }
            let Some((target, rest)) = best else { break };
            real = path::resolve(target, rest);
        }
        real
    }

    /// The system takes `link/..` for the folder above the link's target. `None` if that cannot matter here.
    pub(crate) fn resolve_through_links(&self, cwd: &str, file: &str) -> Option<String> {
        if self.aliases.is_empty() || !path::parts(file).any(|part| part == "..") {
            return None;
        }
        let mut at = if file.starts_with('/') { "/" } else { cwd }.to_owned();
        for part in path::parts(file) {
            at = path::resolve(&self.real(&at, true), part);
        }
        Some(at)
    }
}
