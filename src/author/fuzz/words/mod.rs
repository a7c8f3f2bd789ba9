//! Collects the texts that a hook is likely to look for in its input.

mod component;
mod pattern;
pub mod source;

use indexmap::IndexSet;
use serde_json::Value;

pub use component::ComponentStrings;
use source::Literals;

use crate::types::schema::ConfigSchema;

/// Each of the author's words is tried in each place of a case, so their number is limited.
const OWN_LIMIT: usize = 120;
const KEYS_LIMIT: usize = 60;
const SAMPLES_LIMIT: usize = 100;
const NUMBERS_LIMIT: usize = 16;
const LONGEST_OWN_WORD: usize = 48;

#[derive(Default)]
pub struct Dictionary {
    /// The author's own short strings, in the order of the source.
    pub own: Vec<String>,
    /// The words that could name a field of a document, in the order of the source.
    pub keys: Vec<String>,
    /// The author's numbers, which may be thresholds.
    pub numbers: Vec<u64>,
    /// Texts that match the author's regular expressions, and neighbouring words joined as in a command.
    pub phrases: Vec<String>,
    /// Every word, with the most likely keywords first.
    pub all: Vec<String>,
    /// All text in large chunks, which a substring search for any of it matches.
    pub passages: Vec<String>,
}

impl Dictionary {
    pub fn new(literals: Literals, compiled: ComponentStrings) -> Self {
        let written: IndexSet<String> = literals.words.into_iter().filter(|word| !word.is_empty()).collect();
        // Anything longer is nearly always a message.
        let is_short =
            |word: &&String| word.len() <= LONGEST_OWN_WORD && word.split_whitespace().count() <= 3;
        let numbers: Vec<u64> =
            written.iter().filter_map(|word| word.parse().ok()).take(NUMBERS_LIMIT).collect();
        let texts = written.iter().filter(is_short).filter(|word| word.parse::<u64>().is_err());
        let own: Vec<String> = texts.take(OWN_LIMIT).cloned().collect();

        let patterns: IndexSet<&String> = literals.patterns.iter().collect();
        let samples: Vec<_> = patterns.iter().take(SAMPLES_LIMIT).map(|one| pattern::samples(one)).collect();
        // Each pattern gets its first sample before any gets its second.
        let in_turn =
            (0..SAMPLES_LIMIT).flat_map(|turn| samples.iter().filter_map(move |of| of.get_index(turn)));
        let mut phrases: IndexSet<String> = in_turn.take(SAMPLES_LIMIT).cloned().collect();
        let arguments: Vec<&str> = own.iter().map(|word| word.trim()).filter(|word| word.len() > 1).collect();
        phrases
            .extend([2, 3].into_iter().flat_map(|count| arguments.windows(count)).map(|run| run.join(" ")));

        let candidates = if own.is_empty() { &compiled.words } else { &own };
        let keys = candidates.iter().filter(|word| is_name(word)).take(KEYS_LIMIT).cloned().collect();
        let whole = Vec::from_iter(written.iter().map(String::as_str)).join(" ");
        let passages = Some(whole).filter(|whole| !whole.is_empty()).into_iter().chain(compiled.passages);
        let all: IndexSet<String> =
            own.iter().cloned().chain(written).chain(phrases.clone()).chain(compiled.words).collect();
        Self {
            own,
            keys,
            numbers,
            phrases: phrases.into_iter().collect(),
            all: all.into_iter().collect(),
            passages: passages.collect(),
        }
    }

    /// Returns the counts just past the author's numbers up to `limit`, in rising order.
    pub fn thresholds(&self, limit: usize) -> Vec<usize> {
        let counts = self.numbers.iter().filter_map(|number| usize::try_from(*number).ok());
        let mut counts =
            Vec::from_iter(counts.filter(|count| (2..=limit).contains(count)).map(|count| count + 1));
        counts.sort_unstable();
        counts
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

impl Literals {
    /// Adds the strings and numbers of a setting. A hook's keywords are often there and not in its code.
    pub fn add_setting(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.words.push(text.clone()),
            Value::Number(number) => self.words.push(number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_setting(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_setting(field)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn add_defaults(&mut self, schema: &ConfigSchema) {
        schema.default.iter().for_each(|value| self.add_setting(value));
        schema.properties.values().for_each(|property| self.add_defaults(property));
    }
}
