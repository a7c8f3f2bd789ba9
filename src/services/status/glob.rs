//! Matches file names as a shell expands a glob. Where shells differ, it matches more.

use std::cell::OnceCell;

use regex_automata::meta::Regex;

/// The part of a glob that stands for any number of folders, hidden ones too.
pub const ANY_FOLDERS: &str = "**";

/// One part of a glob, between two slashes.
pub struct NameGlob<'a> {
    text: &'a str,
    /// It is `None` for a glob that makes no sense, such as `[z-a]`, which then matches every name.
    matcher: OnceCell<Option<Regex>>,
    takes_hidden: bool,
}

impl<'a> NameGlob<'a> {
    /// Only a dot matches a leading dot, except from a `**` on, which may stand for a search by `find`.
    pub fn each(parts: &[&'a str]) -> Vec<Self> {
        let mut is_search = false;
        let compile = |&text: &&'a str| {
            is_search |= text == ANY_FOLDERS;
            let takes_hidden = is_search || text.starts_with('.');
            Self { text, matcher: OnceCell::new(), takes_hidden }
        };
        parts.iter().map(compile).collect()
    }

    pub fn is_literal(&self) -> bool {
        !self.text.contains(['*', '?', '['])
    }

    /// A name such as `[id]` also matches itself.
    pub fn matches(&self, name: &str) -> bool {
        if name == self.text || self.is_literal() || name.starts_with('.') && !self.takes_hidden {
            return name == self.text;
        }
        let matcher = self.matcher.get_or_init(|| Regex::new(&pattern(self.text)).ok());
        matcher.as_ref().is_none_or(|matcher| matcher.is_match(name))
    }
}

/// Translates a glob into a regular expression. `globset` would take `?` for one byte, and braces for alternatives.
fn pattern(glob: &str) -> String {
    let (mut pattern, mut rest) = ("(?s)^".to_owned(), glob.chars());
    while let Some(next) = rest.next() {
        match next {
            '*' => pattern += ".*",
            '?' => pattern += ".",
            '[' if let Some(after) = after_class(rest.as_str()) => {
                pattern += &class(&rest.as_str()[..rest.as_str().len() - after.len() - 1]);
                rest = after.chars();
            }
            _ => pattern += &escaped(next),
        }
    }
    pattern + "$"
}

fn escaped(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}

fn class(inside: &str) -> String {
    // What a named class holds depends on the shell's locale.
    if inside.contains("[:") {
        return ".".to_owned();
    }
    let (opening, members) = inside.strip_prefix(['!', '^']).map_or(("[", inside), |members| ("[^", members));
    let member = |(at, character)| {
        let is_range = character == '-' && at > 0 && at + 1 < members.len();
        if is_range { "-".to_owned() } else { escaped(character) }
    };
    format!("{opening}{}]", members.char_indices().map(member).collect::<String>())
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
            ("[0-9]*", "7up", true),
            ("[0-9]*", "up", false),
            ("[!a-]", "-", false),
            ("a?b", "a\nb", true),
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
