//! Makes texts that match a regular expression, so that the fuzzer gets past it.

use fastrand::Rng;
use indexmap::IndexSet;
use regex_syntax::{
    ParserBuilder,
    hir::{Class, Hir, HirKind},
};

const LONGEST_PATTERN: usize = 1000;
const LONGEST_SAMPLE: usize = 400;
const RANDOM_SAMPLES: usize = 8;

/// The characters that stand for a class, the most ordinary first.
const MEMBERS: &str = "a1 A0.-_/9=:é";

/// Returns a few texts for the pattern: the shortest, one with every optional part, and random ones. There are
/// none if the pattern does not parse.
pub fn samples(pattern: &str) -> IndexSet<String> {
    // The binary has no Unicode tables, so classes such as `\w` are read as ASCII.
    let mut parser = ParserBuilder::new().unicode(false).utf8(false).build();
    let parsed = (pattern.len() <= LONGEST_PATTERN).then(|| parser.parse(&without_lookaround(pattern)).ok());
    let Some(Some(expression)) = parsed else { return IndexSet::new() };
    let manners = [Manner::Shortest, Manner::Whole].into_iter().chain([Manner::Random; RANDOM_SAMPLES]);
    // The dictionary must not depend on the seed of a run.
    let mut rng = Rng::with_seed(0);
    let sample = |manner| {
        let mut sampler = Sampler { manner, rng: &mut rng, text: String::new(), steps: 0 };
        sampler.add(&expression);
        sampler.text
    };
    manners.map(sample).collect()
}

/// Turns each lookaround, which the parser refuses, into a group that matches no text.
fn without_lookaround(pattern: &str) -> String {
    let opened = |pattern: String, opening| pattern.replace(opening, "(?P<__>");
    let marked = ["(?=", "(?!", "(?<=", "(?<!"].into_iter().fold(pattern.replace(r"\Z", "$"), opened);
    let mut parts = marked.split("(?P<__>");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.enumerate().fold(first, |text, (number, part)| format!("{text}(?P<{SKIPPED}{number}>{part}"))
}

/// The start of the name of a group that stands for a lookaround.
const SKIPPED: &str = "lookaround_";

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Shortest,
    Whole,
    Random,
}

struct Sampler<'a> {
    manner: Manner,
    rng: &'a mut Rng,
    text: String,
    /// Nested repetitions of nothing would otherwise take for ever.
    steps: usize,
}

impl Sampler<'_> {
    fn add(&mut self, expression: &Hir) {
        self.steps += 1;
        if self.text.len() > LONGEST_SAMPLE || self.steps > 10 * LONGEST_SAMPLE {
            return;
        }
        match expression.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => self.text += &String::from_utf8_lossy(&literal.0),
            HirKind::Class(class) => self.add_member(class),
            HirKind::Capture(group) if group.name.as_ref().is_some_and(|name| name.starts_with(SKIPPED)) => {}
            HirKind::Capture(group) => self.add(&group.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.add(part)),
            HirKind::Alternation(choices) => {
                let index = self.index(choices.len());
                self.add(&choices[index]);
            }
            HirKind::Repetition(repetition) => {
                let times = match self.manner {
                    Manner::Shortest => repetition.min,
                    Manner::Whole => repetition.min.max(1),
                    Manner::Random => repetition.min.saturating_add(self.rng.u32(..3)),
                };
                let times = times.min(repetition.max.unwrap_or(u32::MAX)).min(LONGEST_SAMPLE as u32);
                (0..times).for_each(|_| self.add(&repetition.sub));
            }
        }
    }

    fn add_member(&mut self, class: &Class) {
        let ranges: Vec<(char, char)> = match class {
            Class::Unicode(class) => class.iter().map(|range| (range.start(), range.end())).collect(),
            Class::Bytes(class) => {
                class.iter().map(|range| (range.start().into(), range.end().into())).collect()
            }
        };
        let is_member = |c: &char| ranges.iter().any(|(first, last)| (first..=last).contains(&c));
        let mut members: Vec<char> = MEMBERS.chars().filter(is_member).collect();
        if members.is_empty() || ranges.len() < 6 {
            // The last of an ASCII range is the lower case of a letter whose case does not matter.
            members.extend(ranges.iter().rev().map(|(first, _)| *first).filter(char::is_ascii_graphic));
        }
        members.extend(ranges.first().map(|(first, _)| *first).filter(|_| members.is_empty()));
        let index = self.index(members.len().max(1));
        self.text.extend(members.get(index));
    }

    fn index(&mut self, length: usize) -> usize {
        if self.manner == Manner::Random { self.rng.usize(..length) } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_match_and_come_with_and_without_an_optional_part() {
        let pattern = r"^npm (install|i)\s+([a-z-]+)(?:@(\d+))?$";
        let (samples, regex) = (samples(pattern), regex_automata::meta::Regex::new(pattern).unwrap());
        assert!(samples.iter().all(|sample| regex.is_match(sample)), "{samples:?}");
        assert!(samples.contains("npm install a") && samples.contains("npm install a@1"), "{samples:?}");
    }

    #[test]
    fn a_lookaround_adds_no_text() {
        assert_eq!(samples(r"(?<!x)push(?! --dry-run)\Z")[0], "push");
    }

    #[test]
    fn a_huge_or_broken_pattern_costs_little() {
        assert!(samples(r"(((a{999}){999}){999})").iter().all(|sample| sample.len() <= LONGEST_SAMPLE + 1));
        assert!(samples("(").is_empty());
    }
}
