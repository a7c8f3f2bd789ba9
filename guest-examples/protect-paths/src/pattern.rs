//! Sets of patterns for paths, matched in any letter case, since some file systems ignore it.
//!
//! A set is a tree with one edge for each part of a pattern, so a path meets only the patterns that begin as it
//! does. A path comes in lower case, split at its slashes. One from a shell or a search may itself be a glob.

use std::collections::BTreeMap;

use shell_effects::path::{self, expands_to, is_wildcard, matches};

/// Gives a pattern its full form. `/…`, `~/…` and `./…` start at the root, `home` and `base`; the rest at any depth.
pub fn anchor(text: &str, home: &str, base: &str) -> String {
    match text.split_once('/').unwrap_or((text, "")) {
        ("~", rest) => path::resolve(home, rest),
        ("" | "." | "..", _) => path::resolve(base, text),
        _ => ["**/", text.trim_start_matches("**/")].concat(),
    }
}

/// How much of the file system a path stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Path,
    /// The path and all below it, so a folder above what a pattern names counts too.
    Tree,
    /// The files that a search such as `src/**/*.pem` asks for by name.
    Search,
}

#[derive(Default)]
struct Node {
    names: BTreeMap<String, usize>,
    /// Those of `names` that are globs, each with its [`letter_pairs`].
    globs: Vec<(u64, String, usize)>,
    /// Where `**` leads.
    stars: Option<usize>,
    /// Whether `**` leads here, so that any number of folders may come first.
    floats: bool,
    /// A pattern ends here.
    is_end: bool,
    /// A pattern ends here that says nothing of what lies in a folder of that name.
    is_file: bool,
}

/// Each pattern names a file, or a folder with all that is in it.
pub struct PatternSet {
    /// The first is the root.
    nodes: Vec<Node>,
}

impl PatternSet {
    pub fn new() -> Self {
        Self { nodes: vec![Node::default()] }
    }

    /// Adds a pattern in its full form.
    pub fn add(&mut self, pattern: &str) {
        let end = self.insert(pattern);
        self.nodes[end].is_end = true;
    }

    /// As [`Self::add`], but a bare name is a file's: `*.key` is not every file in a folder `my.key`.
    pub fn add_file(&mut self, pattern: &str) {
        if pattern.strip_prefix("**/").is_none_or(|name| name.contains('/')) {
            return self.add(pattern);
        }
        let end = self.insert(pattern);
        self.nodes[end].is_file = true;
    }

    fn insert(&mut self, pattern: &str) -> usize {
        let mut at = 0;
        for part in path::parts(&pattern.to_ascii_lowercase()) {
            let (fresh, floats) = (self.nodes.len(), part == "**");
            let node = &mut self.nodes[at];
            at = if floats {
                *node.stars.get_or_insert(fresh)
            } else if let Some(known) = node.names.get(part) {
                *known
            } else {
                node.names.insert(part.to_owned(), fresh);
                if is_glob(part) {
                    // What follows a `[` may be a class, whose letters a name need not have.
                    let literal = &part[..part.bytes().position(|byte| byte == b'[').unwrap_or(part.len())];
                    node.globs.push((letter_pairs(literal), part.to_owned(), fresh));
                }
                fresh
            };
            if at == fresh {
                self.nodes.push(Node { floats, ..Node::default() });
            }
        }
        at
    }

    /// Whether `path` is what a pattern names, or lies in it.
    pub fn covers(&self, path: &[&str], extent: Extent) -> bool {
        let (mut reached, mut next, mut is_anywhere) = (Vec::new(), Vec::new(), false);
        self.enter(0, &mut reached);
        for name in path {
            if reached.iter().any(|at| self.covers_all_below(*at, extent)) {
                return true;
            }
            if extent == Extent::Search && *name == "**" {
                reached = self.all_below(&reached);
                is_anywhere = true;
                continue;
            }
            self.step(&reached, name, is_anywhere, &mut next);
            std::mem::swap(&mut reached, &mut next);
            is_anywhere = false;
        }
        reached.iter().any(|at| {
            let node = &self.nodes[*at];
            let lies_above = extent == Extent::Tree && !node.floats && !node.names.is_empty();
            !is_anywhere && (node.is_file || lies_above || self.covers_all_below(*at, extent))
        })
    }

    /// As [`Self::covers`], but all that a glob in `path` could match must be covered, not only some.
    pub fn contains(&self, path: &[&str]) -> bool {
        let names: Vec<String> = path.iter().map(|name| name.replace(['*', '?', '['], "\0")).collect();
        self.covers(&Vec::from_iter(names.iter().map(String::as_str)), Extent::Path)
    }

    fn covers_all_below(&self, at: usize, extent: Extent) -> bool {
        let node = &self.nodes[at];
        node.is_end || (extent == Extent::Tree && at != 0 && node.stars.is_some())
    }

    /// Fills `next` with the nodes that one more part of a path leads to.
    fn step(&self, reached: &[usize], name: &str, is_anywhere: bool, next: &mut Vec<usize>) {
        next.clear();
        let (pairs, is_glob) = (letter_pairs(name), is_glob(name));
        // `*` could match a name at any depth, but gives no reason to think that it does.
        let is_vague = name.starts_with('*') && is_wildcard(name);
        for at in reached {
            let node = &self.nodes[*at];
            if node.floats {
                self.enter(*at, next);
            }
            if is_vague && (node.floats || is_anywhere) {
                continue;
            }
            if is_glob || is_anywhere {
                for (glob, child) in &node.names {
                    if (matches(glob, name) || expands_to(name, glob)) && !(is_anywhere && is_wildcard(glob))
                    {
                        self.enter(*child, next);
                    }
                }
                continue;
            }
            if let Some(child) = node.names.get(name) {
                self.enter(*child, next);
            }
            for (needed, glob, child) in &node.globs {
                if needed & !pairs == 0 && matches(glob, name) {
                    self.enter(*child, next);
                }
            }
        }
    }

    /// Adds a node, and those that `**` leads to from it, since that may stand for no folder at all.
    fn enter(&self, at: usize, reached: &mut Vec<usize>) {
        let mut next = Some(at);
        while let Some(at) = next.filter(|at| !(self.nodes[*at].floats && reached.contains(at))) {
            reached.push(at);
            next = self.nodes[at].stars;
        }
    }

    /// These nodes and their descendants, but for those at which a pattern has ended.
    fn all_below(&self, reached: &[usize]) -> Vec<usize> {
        let mut is_below = vec![false; self.nodes.len()];
        reached.iter().for_each(|at| is_below[*at] = true);
        // A child always comes after its parent.
        for (at, node) in self.nodes.iter().enumerate() {
            if is_below[at] {
                node.names.values().chain(&node.stars).for_each(|child| is_below[*child] = true);
            }
        }
        (0..self.nodes.len()).filter(|at| is_below[*at] && !self.nodes[*at].is_end).collect()
    }
}

pub fn is_glob(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'['))
}

/// One bit for each pair of neighbouring letters. A name can match a glob only if it has all of the glob's bits.
fn letter_pairs(text: &str) -> u64 {
    let (mut bits, mut previous) = (0_u64, None::<u32>);
    for byte in text.bytes() {
        let letter = Some(u32::from(byte)).filter(|_| !matches!(byte, b'*' | b'?'));
        if let (Some(first), Some(second)) = (previous, letter) {
            bits |= 1_u64 << ((first * 11 + second) % 64);
        }
        previous = letter;
    }
    bits
}
