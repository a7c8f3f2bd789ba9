//! Matches file names as a shell expands a glob. Where shells differ, it matches more.

use wildmatch::WildMatch;

/// The part of a glob that stands for any number of folders, hidden ones too.
pub const ANY_FOLDERS: &str = "**";

/// One part of a glob, between two slashes.
pub struct NameGlob<'a> {
    text: &'a str,
    matcher: WildMatch,
    takes_hidden: bool,
}

impl<'a> NameGlob<'a> {
    /// Only a dot matches a leading dot, except from a `**` on, which may stand for a search by `find`.
    pub fn each(parts: &[&'a str]) -> Vec<Self> {
        let mut is_search = false;
        let compile = |&text: &&'a str| {
            is_search |= text == ANY_FOLDERS;
            let takes_hidden = is_search || text.starts_with('.');
            Self { text, matcher: WildMatch::new(&without_classes(text)), takes_hidden }
        };
        parts.iter().map(compile).collect()
    }

    pub fn is_literal(&self) -> bool {
        !self.text.contains(['*', '?', '['])
    }

    /// A name such as `[id]` also matches itself.
    pub fn matches(&self, name: &str) -> bool {
        name == self.text || (self.takes_hidden || !name.starts_with('.')) && self.matcher.matches(name)
    }
}

/// Replaces each `[…]` by `?`, since what a class or range holds depends on the shell's locale.
fn without_classes(glob: &str) -> String {
    let (mut plain, mut rest) = (String::new(), glob);
    while let Some((before, inside)) = rest.split_once('[') {
        let end = after_class(inside);
        plain.extend([before, if end.is_some() { "?" } else { "[" }]);
        rest = end.unwrap_or(inside);
    }
    plain + rest
}

/// Returns what follows the `]` that closes a class, given what follows its `[`.
fn after_class(inside: &str) -> Option<&str> {
    let rest = inside.strip_prefix(['!', '^']).unwrap_or(inside);
    let mut rest = rest.strip_prefix(']').unwrap_or(rest);
    loop {
        let (members, after) = rest.split_once(']')?;
        if !(members.contains("[:") && members.ends_with(':')) {
            return Some(after);
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_every_name_that_a_shell_would_expand_it_to() {
        for (glob, name, matches) in [
            ("*", "a", true),
            ("*", ".env", false),
            (".*", ".env", true),
            (".[!.]*", ".env", true),
            ("?.txt", "é.txt", true),
            ("[[:upper:]]*.md", "A.md", true),
            ("[]a]b", "]b", true),
            ("[id]", "[id]", true),
            ("a[*", "a[b", true),
            ("{a,b}*", "a", false),
            ("*.log", "a.txt", false),
        ] {
            assert_eq!(NameGlob::each(&[glob])[0].matches(name), matches, "{glob} {name}");
        }
    }
}
