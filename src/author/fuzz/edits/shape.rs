//! Gives one part of a JSON value another type or shape, such as a table where a string was.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{Tier, splice};
use crate::{
    author::fuzz::{slots, words::Dictionary},
    types::json,
};

/// The most parts of a value that are changed. Only the first items of a list count, since the rest are alike.
const PARTS_LIMIT: usize = 80;
const ITEMS_LIMIT: usize = 3;
const LONGEST_LIST: usize = 200;

/// A larger part is not copied into a list.
const COPIED_BYTES: usize = 400;

/// Sets the part at a JSON pointer, or removes it.
pub struct Reshape {
    pointer: String,
    value: Option<Value>,
}

impl Reshape {
    /// Sets a field of the outermost table, which need not have it yet.
    pub fn field(key: &str, value: Value) -> Self {
        Self { pointer: format!("/{key}"), value: Some(value) }
    }

    pub fn apply(&self, root: &mut Value) -> Option<()> {
        match (&self.value, root.pointer_mut(&self.pointer)) {
            (Some(value), Some(place)) => *place = value.clone(),
            (Some(value), None) => {
                drop(root.as_object_mut()?.insert(self.pointer[1..].to_owned(), value.clone()))
            }
            (None, _) => drop(slots::remove(root, &self.pointer)?),
        }
        Some(())
    }

    pub fn pointer(&self) -> &str {
        &self.pointer
    }
}

/// Returns one value of each type.
fn types() -> [Value; 7] {
    [json!(null), json!("a"), json!(1), json!([]), json!({}), json!(true), json!(["a"])]
}

fn parts(root: &Value) -> Vec<String> {
    let is_early = |pointer: &String| {
        pointer
            .split('/')
            .all(|step| !step.parse().is_ok_and(|index: usize| (ITEMS_LIMIT..64).contains(&index)))
    };
    std::iter::once(String::new()).chain(slots::pointers(root)).filter(is_early).take(PARTS_LIMIT).collect()
}

/// Returns what a part is replaced with in a tier. `None` removes it.
fn replacements(old: &Value, words: &Dictionary, tier: Tier) -> Vec<Option<Value>> {
    let mut new = Vec::new();
    match (tier, old) {
        (0, _) => {
            new.extend(types().into_iter().chain([json!(""), json!(0), json!(false), json!([old])]));
            new.extend(old.get(0).or(old.as_object().and_then(|table| table.values().next())).cloned());
            new.extend(old.as_number().map(|number| number.to_string().into()));
        }
        (1, _) => {
            new.extend([json!(-1), json!(1.5), json!(u64::MAX), json!(1e300), json!({ "a": old })]);
            new.extend([json!([null]), json!([1]), json!([{}]), json!([[]]), json!({ "a": null })]);
            new.extend(of_same_type(old, words));
        }
        (_, Value::Object(table)) => {
            new.extend(guesses(words).into_iter().filter_map(|guess| {
                let Value::Object(more) = guess else { return None };
                Some(table.clone().into_iter().chain(more).collect())
            }));
        }
        _ => new.extend(words.keys.iter().map(|key| json!({ key: old }))),
    }
    new.retain(|new| new != old);
    new.into_iter().map(Some).chain((tier == 0).then_some(None)).collect()
}

fn of_same_type(old: &Value, words: &Dictionary) -> Vec<Value> {
    match old {
        Value::Number(_) => {
            words.numbers.iter().flat_map(|n| [json!(n), json!(n.saturating_add(1))]).collect()
        }
        Value::String(_) => words.own.iter().map(|word| json!(word)).collect(),
        Value::Array(items) => {
            let longer = |more: Value| items.iter().cloned().chain([more]).collect();
            let mut lists: Vec<Value> = types().map(longer).into();
            lists.push(
                items.iter().enumerate().map(|(index, item)| (format!("a{index}"), item.clone())).collect(),
            );
            if let Some(first) = items.first().filter(|first| json::size(first) < COPIED_BYTES) {
                let lengths = words.thresholds(LONGEST_LIST).into_iter().chain([items.len() + 1]);
                lists.extend(lengths.map(|length| Value::from(vec![first.clone(); length])));
            }
            lists
        }
        Value::Object(table) => {
            let with = |key: &str, value: &Value| {
                table.clone().into_iter().chain([(key.to_owned(), value.clone())]).collect::<Value>()
            };
            // A further entry is most often of the same kind as the first.
            let sibling = table.values().next().filter(|first| json::size(first) < COPIED_BYTES);
            let absent = words.keys.iter().filter(|key| !table.contains_key(*key));
            let mut tables = vec![table.values().cloned().collect()];
            for key in absent.map(String::as_str).chain(["a"]) {
                tables.extend(types()[..5].iter().chain(sibling).map(|value| with(key, value)));
            }
            tables.extend(
                ["", "0", "__proto__", "a/b", "*", "("].map(|key| with(key, sibling.unwrap_or(&json!("a")))),
            );
            tables
        }
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

/// Returns documents that are made of the author's keys, for a file of which there is no sample. A hook names a table
/// shortly before the fields that it reads from it, so neighbouring keys are nested.
pub fn guesses(words: &Dictionary) -> Vec<Value> {
    const NEIGHBOURS: usize = 8;
    let mut guesses = Vec::new();
    for leaf in types() {
        let table =
            |keys: &[String]| -> Map<_, _> { keys.iter().map(|key| (key.clone(), leaf.clone())).collect() };
        guesses.extend([json!(table(&words.keys)), json!([table(&words.keys)]), json!([leaf]), leaf.clone()]);
        for (index, key) in words.keys.iter().enumerate() {
            let inner = table(&words.keys[index + 1..words.keys.len().min(index + 1 + NEIGHBOURS)]);
            guesses.extend([json!({ key: leaf }), json!({ key: [&inner] }), json!({ key: { "a": &inner } })]);
            guesses.extend(words.keys.get(index + 1).map(|next| json!({ key: { next: &inner } })));
            guesses.push(json!({ key: inner }));
        }
    }
    guesses
}

/// Returns every change of a tier. Strings are only replaced whole.
pub fn all(root: &Value, words: &Dictionary, tier: Tier) -> Vec<Reshape> {
    let mut changes = Vec::new();
    for pointer in parts(root) {
        let values = root.pointer(&pointer).map(|old| replacements(old, words, tier)).unwrap_or_default();
        changes.extend(values.into_iter().map(|value| Reshape { pointer: pointer.clone(), value }));
    }
    changes
}

/// Returns every edit of a tier within the value's strings.
pub fn within_strings(root: &Value, words: &Dictionary, tier: Tier) -> Vec<Reshape> {
    let mut changes = Vec::new();
    for pointer in parts(root) {
        let Some(Value::String(text)) = root.pointer(&pointer) else { continue };
        let edited = splice::all(text, words, tier).into_iter().map(|splice| splice.apply(text).into());
        changes.extend(edited.map(|value| Reshape { pointer: pointer.clone(), value: Some(value) }));
    }
    changes
}

pub fn random(root: &Value, words: &Dictionary, rng: &mut Rng) -> Option<Reshape> {
    let pointer = rng.choice(parts(root))?;
    let value = match (root.pointer(&pointer)?, rng.bool()) {
        (Value::String(text), true) => Some(splice::random(text, words, rng)?.apply(text).into()),
        (Value::Object(table), true) => {
            let key = rng.choice(if words.keys.is_empty() { &words.all } else { &words.keys })?;
            let mut table = table.clone();
            table.insert(key.clone(), rng.choice(types())?);
            Some(table.into())
        }
        (old, _) => {
            let tier = Tier::from(!old.is_object() && rng.bool());
            rng.choice(replacements(old, words, tier))?
        }
    };
    Some(Reshape { pointer, value })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::author::fuzz::edits::TIERS;

    #[test]
    fn one_part_changes_and_the_rest_stays() {
        let words = Dictionary { keys: vec!["extends".into(), "path".into()], ..Dictionary::default() };
        let root = json!({ "name": "a", "deps": { "x": "1" } });
        let apply = |change: Reshape| {
            let mut copy = root.clone();
            change.apply(&mut copy).map(|()| copy)
        };
        let changed = Vec::from_iter((0..TIERS).flat_map(|tier| all(&root, &words, tier)).filter_map(apply));
        for deps in [json!(null), json!(["1"]), json!({ "x": { "path": "1" } }), json!({ "x": "1", "a": 1 })]
        {
            assert!(changed.contains(&json!({ "name": "a", "deps": deps })), "{deps}");
        }
        assert!(changed.contains(&json!({ "name": "a" })));
        assert!(changed.contains(&json!({ "name": "a", "deps": { "x": "1" }, "extends": { "path": null } })));
    }
}
