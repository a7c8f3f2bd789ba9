//! Edits a text at the borders of its words, numbers and lines: a command gets one odd argument, and a table one odd
//! cell. The texts are only data, and are never run.

use std::{borrow::Cow, ops::Range};

use fastrand::Rng;

use super::Tier;
use crate::{
    author::fuzz::{edge_cases::TEXTS, words::Dictionary},
    pipeline::test_job::WORKSPACE,
};

/// The most places of one kind that are edited in a text. A quarter of them are taken from its end.
const PLACES_LIMIT: usize = 40;

/// Replaces a range of a text.
pub struct Splice {
    range: Range<usize>,
    text: String,
}

impl Splice {
    pub fn apply(&self, text: &str) -> String {
        [&text[..self.range.start], &self.text, &text[self.range.end..]].concat()
    }
}

/// A kind of place in a text.
#[derive(Clone, Copy)]
enum Place {
    Whole,
    /// An argument, a part of one such as a path's segment, a word, or a quoted text.
    Value,
    /// The start or the end of a value.
    Edge,
    End,
    Number,
    /// Two arguments that follow each other.
    Pair,
    /// A run of punctuation or blanks.
    Separator,
    /// Where a further argument fits.
    Gap,
    /// From a border of a word to the end of its line.
    Tail,
    /// From the start of a line to a border of a word.
    Head,
    /// What follows the first `=` or `:` of a line.
    Setting,
    Line,
    /// Where a further line fits.
    LineGap,
    /// From the start of a line to the end of the text.
    LastLines,
}

/// What is put in a place.
#[derive(Clone, Copy)]
enum Filler {
    Nothing,
    Doubled,
    /// Two arguments in the other order, or one of them twice.
    Swapped,
    /// The old text in quotes or in another letter case.
    Respelled,
    /// The old text as another editor would save it.
    Resaved,
    /// Long runs of wide characters, at each alignment.
    Long,
    Numbers,
    Words,
    /// A word as an option with an odd value.
    Options,
    Phrases,
    List(&'static [&'static str]),
}

const RULES: &[(Tier, Place, Filler)] = &[
    (0, Place::Value, Filler::Nothing),
    (0, Place::Tail, Filler::Nothing),
    (0, Place::Pair, Filler::Swapped),
    (0, Place::End, Filler::List(&[":a", "=", "/", "@", "-a"])),
    (0, Place::Separator, Filler::Nothing),
    (0, Place::Separator, Filler::Doubled),
    (0, Place::Line, Filler::Nothing),
    (0, Place::Line, Filler::Doubled),
    (0, Place::LastLines, Filler::Nothing),
    (0, Place::Whole, Filler::Resaved),
    (0, Place::Whole, Filler::List(&[" ", "\n", "a", "'", "\"", "é"])),
    (0, Place::Value, Filler::List(&["a", "''", "-"])),
    (0, Place::Number, Filler::List(&["0", "a", "-1", "1.5", "99999999999999999999"])),
    (1, Place::Head, Filler::Nothing),
    (1, Place::Value, Filler::Doubled),
    (1, Place::Value, Filler::Respelled),
    (1, Place::Value, Filler::List(COMMON)),
    (1, Place::Value, Filler::Words),
    (1, Place::Gap, Filler::Words),
    (1, Place::Gap, Filler::List(&["a", "-", "--", "-a", "--a", "--a=b", "''", "1", "&&", "|", "'"])),
    (1, Place::Edge, Filler::List(AFFIXES)),
    (1, Place::Number, Filler::Numbers),
    (1, Place::Setting, Filler::List(LITERALS)),
    (1, Place::LineGap, Filler::List(&["", " ", "a", "# a", "a b", "-", "  a", "a=b=c", "[a]", "a: b"])),
    (1, Place::Whole, Filler::Phrases),
    (2, Place::Value, Filler::List(RARE)),
    (2, Place::Value, Filler::List(TEXTS)),
    (2, Place::Value, Filler::Long),
    (2, Place::Edge, Filler::Words),
    (2, Place::Gap, Filler::Options),
    (2, Place::Gap, Filler::List(COMMON)),
    (2, Place::Tail, Filler::Words),
    (2, Place::Separator, Filler::List(&[" ", "\t", "\n", ",", ":", "=", "/", ".", "-", "\u{a0}"])),
    (2, Place::LineGap, Filler::Words),
    (2, Place::LineGap, Filler::Phrases),
    (2, Place::Setting, Filler::Phrases),
];

#[rustfmt::skip]
const COMMON: &[&str] = &[
    "0", "1", "-1", "1.5", "1a", "é", ".", "..", "/", "*", "--", "\"\"", "a b", "a=b", "a:b", "a/b", "a.b", "$A", "%",
    "(", "constructor", "99999999999999999999",
];

#[rustfmt::skip]
const AFFIXES: &[&str] = &[
    "a", "é", "1", "=", ":", "/", ".", "-", "+", "@", ",", "^", "~", "*", "!", "%", "#", "?", "\\", "'", "\"", "(", "[",
    " ", "\n", "-a", ".1", "../", ":99999", "=a", "a@", "a:", ".a", "/a",
];

/// Values of each type, as YAML, TOML and settings files write them.
#[rustfmt::skip]
const LITERALS: &[&str] = &[
    "", "null", "~", "true", "no", "1", "1.10", "inf", "a", "\"a\"", "\"\"", "[]", "{}", "[\"a\"]", "[1]", "{a: 1}",
    "{ a = 1 }", "2026-01-01", "|", "a # b", "a=b", "a: b",
];

/// Valid but unusual values of the things that hooks parse.
#[rustfmt::skip]
const RARE: &[&str] = &[
    // Versions and packages.
    "1.2", "1.2.3", "1.2.3.4", "1.2.3-beta.1", "1.0rc1", "v1", "^1.0", ">=1,<2", "1.x", "latest", "@a/b", "@a/b@1",
    "a[b]", "git+https://a/b",
    // Addresses and references.
    "a@b:c/d.git", "a:b@c", "[::1]", "[a", "localhost", "a:99999", "a:", ":a", "+a:b", "a:b:c", "a..b", "HEAD~1", "%e9",
    "a?b", "//a",
    // Numbers, times and modes.
    "007", "256", "65536", "4294967296", "0x1f", "1e3", "1_000", "1,000", ".5", "5.", "+1", "²", "٣", "inf", "5m",
    "1h30m", "10%", "2026-02-30", "2026-13-01", "0000-00-00", "2026-01-01T00:00:00Z", "u+x",
    // Names that every JavaScript object has.
    "__proto__", "toString", "length",
    // Options and patterns.
    "-ab", "--a=", "--=", "a**", "a++", "[z-a]", "{0}", "{", "$&", "\\1",
];

impl Place {
    /// Returns the places of this kind, each with the texts that go before and after a filler.
    fn find(self, text: &str) -> Vec<(Range<usize>, &'static str, &'static str)> {
        let arguments = || runs(text, |c| !c.is_whitespace());
        let borders = || runs(text, char::is_alphanumeric).flat_map(|word| [word.start, word.end]);
        let line_end = |at: usize| text[at..].find('\n').map_or(text.len(), |length| at + length);
        let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |end| end + 1);
        let lines = || runs(text, |c| c != '\n');
        let ranges: Vec<Range<usize>> = match self {
            Self::Whole => std::iter::once(0..text.len()).collect(),
            Self::Value => values(text),
            Self::Edge => {
                let edges = values(text).into_iter().flat_map(|value| [value.start, value.end]);
                sorted(edges.map(|at| at..at).collect())
            }
            Self::End => sorted(values(text).into_iter().map(|value| value.end..value.end).collect()),
            Self::Pair => {
                arguments().zip(arguments().skip(1)).map(|(one, next)| one.start..next.end).collect()
            }
            Self::Number => runs(text, |c| c.is_ascii_digit()).collect(),
            Self::Separator => runs(text, |c| !c.is_alphanumeric() && c != '\n').collect(),
            Self::Tail => limited(borders().collect()).into_iter().map(|at| at..line_end(at)).collect(),
            Self::Head => limited(borders().collect()).into_iter().map(|at| line_start(at)..at).collect(),
            Self::Setting => lines().filter_map(|line| setting(text, line)).collect(),
            Self::Line => lines().map(|line| line.start..text.len().min(line.end + 1)).collect(),
            Self::LastLines => lines().map(|line| line.start..text.len()).collect(),
            Self::Gap => {
                let before = arguments().map(|argument| (argument.start..argument.start, "", " "));
                return limited(before.chain(lines().map(|line| (line.end..line.end, " ", ""))).collect());
            }
            Self::LineGap => {
                let last = (text.len()..text.len(), if text.ends_with('\n') { "" } else { "\n" }, "\n");
                return limited(
                    lines().map(|line| (line.start..line.start, "", "\n")).chain([last]).collect(),
                );
            }
        };
        limited(ranges).into_iter().map(|range| (range, "", "")).collect()
    }
}

/// Returns the longest runs of characters that pass a test.
fn runs(text: &str, is_part: impl Fn(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    let parts = text.split(move |c| !is_part(c)).filter(|part| !part.is_empty());
    parts.map(|part| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        start..start + part.len()
    })
}

fn values(text: &str) -> Vec<Range<usize>> {
    let mut values = Vec::from_iter(runs(text, |c| !c.is_whitespace()));
    values.extend(runs(text, |c| c.is_alphanumeric() || "._-".contains(c)));
    values.extend(runs(text, char::is_alphanumeric));
    values.extend(runs(text, |c| !"\n\t,".contains(c)));
    for quote in ['"', '\''] {
        let quotes = Vec::from_iter(text.match_indices(quote).map(|(at, _)| at));
        values.extend(quotes.as_chunks().0.iter().map(|[open, close]| open + 1..*close));
    }
    values.push(0..text.len());
    // The project's own folder is the same in every path, and a hook rarely looks into it.
    let root = text.find(WORKSPACE).map_or(0..0, |start| start..start + WORKSPACE.len());
    values.retain(|value| value.start < root.start || value.end > root.end || root.is_empty());
    values.extend(
        (!root.is_empty() && root.end < text.len())
            .then(|| text.ceil_char_boundary(root.end + 1)..text.len()),
    );
    sorted(values)
}

fn setting(text: &str, line: Range<usize>) -> Option<Range<usize>> {
    let (_, value) = text[line.clone()].split_once(['=', ':'])?;
    Some(line.end - value.trim_start().len()..line.end)
}

fn sorted(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| (range.start, range.end));
    ranges.dedup();
    ranges
}

fn limited<T>(mut places: Vec<T>) -> Vec<T> {
    if places.len() > PLACES_LIMIT {
        places.drain(PLACES_LIMIT * 3 / 4..places.len() - PLACES_LIMIT / 4);
    }
    places
}

impl Filler {
    fn texts<'a>(self, old: &str, words: &'a Dictionary) -> Vec<Cow<'a, str>> {
        let borrowed = |list: &'a [String]| list.iter().map(|word| Cow::from(word.as_str())).collect();
        let made: Vec<String> = match self {
            Self::Nothing => return vec!["".into()],
            Self::List(list) => return list.iter().map(|text| Cow::from(*text)).collect(),
            Self::Words => return borrowed(&words.own),
            Self::Phrases => return borrowed(&words.phrases),
            Self::Doubled if old.ends_with(char::is_alphanumeric) => {
                vec![format!("{old} {old}"), format!("{old}\n{old}")]
            }
            Self::Doubled => vec![old.repeat(2)],
            Self::Swapped => {
                let (first, second) = (old.split_whitespace().next(), old.split_whitespace().next_back());
                let (first, second) = first.zip(second).unwrap_or_default();
                let gap = old.get(first.len()..old.len() - second.len()).unwrap_or(" ");
                [(second, first), (first, first)].map(|(one, other)| [one, gap, other].concat()).into()
            }
            Self::Respelled => {
                vec![format!("'{old}'"), format!("\"{old}\""), old.to_uppercase(), old.to_lowercase()]
            }
            Self::Resaved => vec![
                old.replace('\n', "\r\n"),
                format!("\u{feff}{old}"),
                format!("\n{old}"),
                format!("{old}\n"),
                old.trim_end().to_owned(),
            ],
            Self::Long => ["", "a", "aa"].map(|shift| shift.to_owned() + &"€".repeat(100)).into(),
            Self::Numbers => {
                let near = |number: &u64| [number.saturating_sub(1), *number, number.saturating_add(1)];
                let numbers = words.numbers.iter().flat_map(near).chain([1, 9, 256, 70_000, 1 << 32]);
                numbers.map(|number| number.to_string()).collect()
            }
            Self::Options => {
                let options = words.own.iter().filter(|word| word.starts_with('-'));
                let with_values = |option: &String| {
                    let option = option.trim_end_matches(['=', ' ']).to_owned();
                    ["=", "=a", "=1", " a", " 1", "1"].map(move |value| format!("{option}{value}"))
                };
                options.flat_map(with_values).collect()
            }
        };
        made.into_iter().map(Cow::from).collect()
    }
}

/// Returns every edit of a tier.
pub fn all(text: &str, words: &Dictionary, tier: Tier) -> Vec<Splice> {
    let mut splices = Vec::new();
    for (_, place, filler) in RULES.iter().filter(|(own, ..)| *own == tier) {
        for (range, before, after) in place.find(text) {
            let old = &text[range.clone()];
            let texts = filler.texts(old, words).into_iter().map(|new| [before, &new, after].concat());
            splices.extend(texts.filter(|new| new != old).map(|text| Splice { range: range.clone(), text }));
        }
    }
    splices
}

/// Returns one edit of any tier, or none if the text lacks the kind of place that was drawn.
pub fn random(text: &str, words: &Dictionary, rng: &mut Rng) -> Option<Splice> {
    let (_, place, filler) = rng.choice(RULES)?;
    let (range, before, after) = rng.choice(place.find(text))?;
    let new = match filler {
        // Without the source, the component's strings are all that is known.
        Filler::Words if words.own.is_empty() || rng.u8(..4) == 0 => rng.choice(&words.all)?.into(),
        _ => rng.choice(filler.texts(&text[range.clone()], words))?,
    };
    Some(Splice { range, text: [before, &new, after].concat() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::author::fuzz::edits::TIERS;

    fn edited(text: &str, own: &[&str]) -> Vec<String> {
        let words =
            Dictionary { own: own.iter().map(|word| word.to_string()).collect(), ..Dictionary::default() };
        (0..TIERS).flat_map(|tier| all(text, &words, tier)).map(|splice| splice.apply(text)).collect()
    }

    #[test]
    fn a_command_keeps_its_form_and_gets_one_odd_argument() {
        let edited = edited("npm install left-pad@1.3.0", &["--tag"]);
        assert!(edited.contains(&"npm left-pad@1.3.0 install".to_owned()));
        for wanted in ["left-pad@", "left-pad@latest", "@a/b@1.3.0", "left-pad@1.a.0", "left-pad@1.3.0 --tag"]
        {
            assert!(edited.contains(&format!("npm install {wanted}")), "{wanted}");
        }
    }

    #[test]
    fn a_table_loses_a_cell_a_row_or_all_but_its_header() {
        let edited = edited("a,b\n1,2\n", &[]);
        for wanted in ["a,b\n1\n", "a,b\n", "a,b\n\n1,2\n", "a,b\n1,-\n", "a,b\r\n1,2\r\n"] {
            assert!(edited.iter().any(|text| text == wanted), "{wanted:?}");
        }
    }

    #[test]
    fn no_edit_cuts_a_character() {
        for text in ["", "é", "'€' \"😀\"=é\u{a0}\n", "/home/dev/projecté/é", "é: \u{2003}é\n\n"] {
            assert!(!edited(text, &["-é"]).is_empty());
        }
    }
}
