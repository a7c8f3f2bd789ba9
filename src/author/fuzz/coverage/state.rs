//! Reduces a hook's stored state to its shape. A history that gives a new shape is worth going on from, even if it
//! has reached no new code yet.

use std::{
    collections::{BTreeSet, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use serde_json::Value;

use crate::{services::world::Changed, types::json};

/// Larger counts and longer lists are told apart only by their order of magnitude.
const EXACT_LIMIT: u64 = 4;

/// A larger number is taken for a time or a size, and not for a count.
const COUNT_LIMIT: u64 = 512;
const ITEMS_LIMIT: usize = 32;
const DEPTH_LIMIT: usize = 3;

/// Hashes the state. Of its keys and strings, only the author's own `words` are told apart, since the rest came
/// from the input.
pub fn shape(state: &Changed, words: &HashSet<&str>) -> u64 {
    let entries = state
        .iter()
        .flat_map(|(scope, entries)| entries.iter().take(ITEMS_LIMIT).map(move |one| (scope, one)));
    let shapes = entries.map(|(scope, (key, text))| {
        let value = json::parse(text).map_or(0, |value| shape_of(&value, words, 0));
        hash((scope.name(), words.get(key.as_str()), value))
    });
    hash((BTreeSet::from_iter(shapes), size(state.values().map(|entries| entries.len() as u64).sum())))
}

fn shape_of(value: &Value, words: &HashSet<&str>, depth: usize) -> u64 {
    let inner = |value| if depth < DEPTH_LIMIT { shape_of(value, words, depth + 1) } else { 0 };
    let (length, parts): (usize, BTreeSet<u64>) = match value {
        Value::Null => return 0,
        Value::Bool(flag) => return hash(flag),
        Value::Number(number) => return hash(number.as_u64().map(size)),
        Value::String(text) => return hash((text.is_empty(), words.get(text.as_str()))),
        Value::Array(items) => (items.len(), items.iter().take(ITEMS_LIMIT).map(inner).collect()),
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| hash((words.get(key.as_str()), inner(value)));
            (fields.len(), fields.iter().take(ITEMS_LIMIT).map(field).collect())
        }
    };
    hash((value.is_array(), size(length as u64), parts))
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
        for (one, other) in [("1", "2"), ("\"red\"", "\"green\""), ("[]", "[\"a\"]"), ("null", "{}")] {
            assert_ne!(of(one), of(other));
        }
        for (one, other) in [("1767225600", "1767229999"), ("{\"a.py\":1}", "{\"b.py\":1}")] {
            assert_eq!(of(one), of(other));
        }
    }
}
