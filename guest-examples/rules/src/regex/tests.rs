use regex_automata::{nfa::thompson::pikevm::PikeVM, util::syntax::Config};

use super::*;

fn is_match(pattern: &str, text: &str) -> bool {
    RegexSet::new(&[pattern]).unwrap().matches(text)[0]
}

/// Repeatable random numbers.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn pattern(&mut self, depth: usize) -> String {
        const ATOMS: [&str; 15] = [
            "a",
            "b",
            "A",
            "1",
            " ",
            r"\.",
            ".",
            r"\n",
            r"\w",
            r"\W",
            r"\d",
            r"\s",
            "[a-b1]",
            "[^a ]",
            "[[:upper:]-]",
        ];
        let mut pattern = String::new();
        for _ in 0..=self.below(4) {
            pattern += &match self.below(10) {
                0 => self.pick(&["^", "$", r"\b", r"\B", r"\A", r"\z", "|"]).to_owned(),
                1 | 2 if depth < 2 => {
                    let start = self.pick(&["(", "(?:", "(?i:", "(?s:", "(?-m:", "((?i)"]);
                    let inside = self.pattern(depth + 1);
                    format!("{start}{inside}){}", self.repetition())
                }
                _ => self.pick(&ATOMS).to_owned() + self.repetition(),
            };
        }
        pattern
    }

    fn repetition(&mut self) -> &'static str {
        self.pick(&["", "", "", "", "", "*", "+", "?", "+?", "{2}", "{2,}", "{1,3}", "{0}"])
    }
}

#[test]
fn a_set_of_patterns_matches_what_regex_automata_matches() {
    let (mut dice, mut counts) = (Dice(1), [0, 0]);
    let syntax = Config::new().unicode(false).utf8(false).multi_line(true);
    for _ in 0..300 {
        let patterns = Vec::from_iter((0..6).map(|_| dice.pattern(0)));
        let mut set = RegexSet::new(&Vec::from_iter(patterns.iter().map(String::as_str))).unwrap();
        let peers =
            Vec::from_iter(patterns.iter().map(|one| PikeVM::builder().syntax(syntax).build(one).unwrap()));
        for _ in 0..20 {
            let text = String::from_iter(
                (0..dice.below(12)).map(|_| dice.pick(&["a", "b", "A", "1", " ", ".", "\n", "-"])),
            );
            for ((pattern, peer), found) in patterns.iter().zip(&peers).zip(set.matches(&text)) {
                assert_eq!(found, peer.is_match(&mut peer.create_cache(), &*text), "{pattern:?} in {text:?}");
                counts[usize::from(found)] += 1;
            }
        }
    }
    assert!(counts.iter().all(|count| *count > 5000), "{counts:?}");
}

#[test]
fn other_alphabets_have_words_and_cases_and_a_line_may_end_in_a_carriage_return() {
    for (pattern, text) in
        [(r"(?i)\büber\b", "ÜBER uns"), ("(?i)[а-я]{3}", "ДОМ"), (r"\x{1F600}", "a😀"), (";$", "a;\r\nb")]
    {
        assert!(is_match(pattern, text), "{pattern}");
    }
    assert!(
        !is_match(r"\bber", "über") && !is_match("^$", "a\r\nb") && is_match("interface{}", "x interface{}")
    );
}

#[test]
fn forgetting_the_states_changes_no_answer() {
    let mut dice = Dice(2);
    let text = String::from_iter((0..100_000).map(|_| dice.pick(&["a", "b"])));
    let mut set = RegexSet::new(&["a[ab]{18}c"]).unwrap();
    assert_eq!(set.matches(&text), [false]);
    assert!(set.states.len() < 50_000, "the table was never full");
    assert_eq!(set.matches(&format!("{text}a{}c", "b".repeat(18))), [true]);
}

#[test]
fn a_pattern_that_is_wrong_or_not_supported_is_refused() {
    let deep = "(".repeat(40) + &")".repeat(40);
    for pattern in
        ["(", ")", "[a", "*.rs", "a**", "a{3,1}", "a(?!b)", r"(a)\1", r"\p{L}", "\\", "(a{999}){999}", &deep]
    {
        assert!(RegexSet::new(&[pattern]).is_err(), "{pattern}");
    }
}
