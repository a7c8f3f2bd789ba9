//! A program's arguments, sorted into options and operands as `getopt` would.

use crate::text::among;

/// The options that make a command harmful. Git and the GNU tools also take any clear start of such a name.
const ABBREVIATED: [&str; 6] = ["hard", "recursive", "force", "delete", "mirror", "discard-changes"];

#[derive(Debug, Default)]
pub struct Args<'a> {
    /// Each option's name without dashes, and its value or an empty text.
    options: Vec<(&'a str, &'a str)>,
    pub operands: Vec<&'a str>,
    /// How many operands came before a `--`.
    pub before_dashes: Option<usize>,
}

impl<'a> Args<'a> {
    /// `valued` lists the options that take a value, without dashes: `"o output"`.
    pub fn parse(words: &'a [String], valued: &str) -> Self {
        let (mut args, mut rest) = (Self::default(), words);
        loop {
            rest = args.take_options(rest, valued);
            let Some((operand, more)) = rest.split_first() else { return args };
            args.operands.push(operand);
            rest = more;
        }
    }

    /// The options before the first operand, and the words from there on.
    pub fn leading(words: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut args = Self::default();
        let rest = args.take_options(words, valued);
        (args, rest)
    }

    /// The options that stand before git's subcommand, and the words from there on.
    pub fn of_git(words: &'a [String]) -> (Self, &'a [String]) {
        Self::leading(words, "C c git-dir work-tree namespace config-env attr-source")
    }

    /// Whether any of these options is given.
    pub fn has(&self, names: &str) -> bool {
        self.value(names).is_some()
    }

    // It has a hundred callers, and copies of it would make a guard larger.
    #[inline(never)]
    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).next()
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(move |(name, _)| among(name, names)).map(|(_, value)| *value)
    }

    fn take_options(&mut self, mut words: &'a [String], valued: &str) -> &'a [String] {
        while let [word, rest @ ..] = words
            && self.before_dashes.is_none()
            && word.len() > 1
            && word.starts_with('-')
        {
            words = rest;
            let mut next_word = || words.split_off_first().map_or("", String::as_str);
            match word.strip_prefix("--") {
                Some("") => self.before_dashes = Some(self.operands.len()),
                Some(long) => self.options.push(match long.split_once('=') {
                    Some(pair) => pair,
                    None if among(long, valued) => (long, next_word()),
                    None => (full_name(long), ""),
                }),
                // No real cluster of letters is longer.
                None => {
                    for (at, letter) in word.char_indices().skip(1).take(12) {
                        let (name, attached) = word[at..].split_at(letter.len_utf8());
                        if among(name, valued) {
                            let value = if attached.is_empty() { next_word() } else { attached };
                            self.options.push((name, value));
                            break;
                        }
                        self.options.push((name, ""));
                    }
                }
            }
        }
        words
    }
}

fn full_name(long: &str) -> &str {
    ABBREVIATED.into_iter().find(|name| long.len() > 1 && name.starts_with(long)).unwrap_or(long)
}
