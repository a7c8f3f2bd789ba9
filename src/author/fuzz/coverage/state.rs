//! Reduces a hook's stored state to its shape. A history that gives a new shape is worth going on from, even if it
//! has reached no new code yet.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use serde_json::Value;

use crate::{services::world::Changed, types::json};

/// Larger counts and longer lists are told apart only by their order of magnitude.
const EXACT_LIMIT: u64 = 4;

/// A larger number is taken for a time or a size, and not for a count.
const COUNT_LIMIT: u64 = 512;
const ITEMS_LIMIT: usize = 32;
const DEPTH_LIMIT: usize = 4;

/// Hashes the state. Most of its keys and strings came from the input, so only the author's own `words` are told
/// apart, and whether a string stands in more than one place.
pub fn shape(state: &Changed, words: &HashSet<&str>) -> u64 {
    let parsed = |(key, text): (&String, &String)| (key.clone(), json::parse(text).unwrap_or_default());
    let stores =
        Vec::from_iter(state.values().map(|entries| Value::Object(entries.iter().map(parsed).collect())));
    let mut shaper = Shaper { words, counts: HashMap::new() };
    stores.iter().for_each(|store| shaper.count(store));
    hash(Vec::from_iter(stores.iter().map(|store| shaper.shape(store, 0))))
}

struct Shaper<'a> {
    words: &'a HashSet<&'a str>,
    /// How often each key or string occurs.
    counts: HashMap<&'a str, usize>,
}

impl<'a> Shaper<'a> {
    fn count(&mut self, value: &'a Value) {
        match value {
            Value::String(text) => *self.counts.entry(text).or_default() += 1,
            Value::Array(items) => items.iter().for_each(|item| self.count(item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    *self.counts.entry(key).or_default() += 1;
                    self.count(field);
                }
            }
            _ => {}
        }
    }

    fn text(&self, text: &str) -> u64 {
        hash((text.is_empty(), self.words.get(text), self.counts.get(text) > Some(&1)))
    }

    fn shape(&self, value: &Value, depth: usize) -> u64 {
        let inner = |value| if depth < DEPTH_LIMIT { self.shape(value, depth + 1) } else { 0 };
        let (length, parts): (usize, BTreeSet<u64>) = match value {
            Value::Null => return 0,
            Value::Bool(flag) => return hash(flag),
            Value::Number(number) => return hash(number.as_u64().map(size)),
            Value::String(text) => return self.text(text),
            Value::Array(items) => (items.len(), items.iter().take(ITEMS_LIMIT).map(inner).collect()),
            Value::Object(fields) => {
                let field = |(key, value): (&String, _)| hash((self.text(key), inner(value)));
                (fields.len(), fields.iter().take(ITEMS_LIMIT).map(field).collect())
            }
        };
        hash((value.is_array(), size(length as u64), parts))
    }
}

fn size(count: u64) -> u64 {
    if count <= EXACT_LIMIT { count } else { count.min(COUNT_LIMIT).next_power_of_two() }
}

/// Returns a hash that is the same in every run.
pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::services::world::Scope;

    #[test]
    fn counts_and_own_words_make_a_new_shape_but_paths_and_times_do_not() {
        let words = HashSet::from(["job", "red", "green"]);
        let of = |text: &str| shape(&[(Scope::Session, [("job".into(), text.into())].into())].into(), &words);
        for (one, other) in [
            ("1", "2"),
            ("\"red\"", "\"green\""),
            ("[]", "[\"a\"]"),
            ("null", "{}"),
            (r#"["a","a"]"#, r#"["a","b"]"#),
        ] {
            assert_ne!(of(one), of(other));
        }
        for (one, other) in [("1767225600", "1767229999"), ("{\"a.py\":1}", "{\"b.py\":1}")] {
            assert_eq!(of(one), of(other));
        }
    }
}
