//! Mutates cases at random, in ways that keep them runnable.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    edge_cases::{self, TEXTS, UNITS},
    seeds::{HOST_FIELDS, simplest_value},
    slots,
};
use crate::{
    author::cases::case::Case,
    services::{
        fixtures::{File, Model},
        world::Scope,
    },
    types::{
        action::ActionKind,
        grant_kind::GrantKind,
        manifest::Manifest,
        schema::{ConfigSchema, Type},
    },
};

const STEPS_LIMIT: usize = 5;
const TOURNAMENT_SIZE: usize = 6;

/// A corpus entry: a case that reached new coverage, and the fuel that it used.
pub struct CorpusEntry {
    pub case: Case,
    pub fuel: u64,
}

pub struct Mutator<'a> {
    pub rng: Rng,
    pub manifest: &'a Manifest,
    pub words: &'a [String],
    pub corpus: &'a [CorpusEntry],
}

impl<'a> Mutator<'a> {
    pub fn pick<T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.rng.usize(..items.len().max(1)))
    }

    /// Picks a corpus entry to mutate. It prefers recent entries, which found the latest coverage, and cheap
    /// ones, which allow more runs.
    pub fn parent(&mut self) -> Case {
        let from = if self.rng.bool() { self.corpus.len() * 3 / 4 } else { 0 };
        let candidates = (0..if self.rng.u8(..16) == 0 { 1 } else { TOURNAMENT_SIZE })
            .filter_map(|_| self.pick(&self.corpus[from..]));
        candidates.min_by_key(|parent| parent.fuel).map(|parent| parent.case.clone()).unwrap_or_default()
    }

    pub fn mutant(&mut self) -> Case {
        let mut case = self.parent();
        let has_grants = self.manifest.grants != Default::default();
        for _ in 0..1 << self.rng.u8(..3) {
            let steps = slots::steps(&mut case);
            let step = &mut steps[self.rng.usize(..steps.len())];
            match self.rng.u8(..20) {
                0..4 => self.mutate_event(step),
                4 => step.without.extend(self.pick(&HOST_FIELDS).map(|key| key.to_string())),
                5 => self.configure(step),
                6 | 7 if has_grants => self.corrupt_fixture(step),
                8 if self.manifest.grants.state.is_some() => self.add_step(&mut case),
                _ => {
                    let mut texts = slots::texts(&mut case);
                    if !texts.is_empty() {
                        let index = self.rng.usize(..texts.len());
                        self.edit(texts[index]);
                    }
                }
            }
        }
        case
    }

    pub fn word(&mut self) -> &'a str {
        match self.rng.bool().then(|| self.pick(self.words)).flatten() {
            Some(word) => word,
            None => self.pick(TEXTS).copied().unwrap_or_default(),
        }
    }

    fn edit(&mut self, text: &mut String) {
        let mut place = || text.floor_char_boundary(self.rng.usize(..=text.len()));
        let (a, b) = (place(), place());
        let (start, end) = (a.min(b), a.max(b));
        match self.rng.u8(..14) {
            0 | 1 => self.word().clone_into(text),
            2 => text.insert_str(start, self.word()),
            3 | 4 => text.extend([["", " ", "/", "\n"][self.rng.usize(..4)], self.word()]),
            5 => text.insert_str(0, &format!("{} ", self.word())),
            6 => text.replace_range(start..end, self.word()),
            7 => text.replace_range(start..end, ""),
            8 => text.truncate(start),
            9 => text.replace_range(
                start..text.ceil_char_boundary(start + 1),
                &self.rng.char(' '..='~').to_string(),
            ),
            10 => text.push(self.rng.char(' '..='~')),
            11 => text.insert(start, self.rng.char('\u{80}'..)),
            12 => {
                let unit = if self.rng.bool() {
                    text[start..end].to_owned()
                } else {
                    self.pick(UNITS).map_or("a", |unit| unit).to_owned()
                };
                // Long inputs are slow, so each doubling of the length is less likely than the one before.
                let bytes = 16_usize << (self.rng.u32(..).trailing_zeros() * 2 / 3).min(14);
                text.insert_str(start, &unit.repeat(bytes / unit.len().max(1)));
            }
            _ => {
                let mut other = self.parent();
                let mut texts = slots::texts(&mut other);
                if !texts.is_empty() {
                    text.replace_range(start.., texts.swap_remove(self.rng.usize(..texts.len())));
                }
            }
        }
    }

    fn mutate_event(&mut self, step: &mut Case) {
        let mut event = Value::Object(std::mem::take(&mut step.with));
        match self.rng.u8(..8) {
            0 => event[*self.pick(&HOST_FIELDS).unwrap_or(&"cwd")] = self.value(),
            _ => self.mutate_value(&mut event),
        }
        step.with = crate::types::json::fields(event);
    }

    /// Mutates one randomly chosen part of a JSON value.
    fn mutate_value(&mut self, value: &mut Value) {
        let deeper = self.rng.u8(..3) > 0;
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                let key = fields.keys().nth(self.rng.usize(..fields.len())).cloned().unwrap_or_default();
                match self.rng.u8(..4) {
                    _ if deeper && key == "kind" => fields[&key] = json!(self.pick(ActionKind::ALL)),
                    _ if deeper => self.mutate_value(&mut fields[&key]),
                    0 => drop(fields.shift_remove(&key)),
                    1 => fields[&key] = self.value(),
                    // `event` and `$repeat` are reserved keys.
                    _ => {
                        drop(fields.insert(
                            self.word().replace("event", "Event").replace("$repeat", "$"),
                            self.value(),
                        ))
                    }
                }
            }
            Value::Array(items) if !items.is_empty() => {
                let index = self.rng.usize(..items.len());
                match self.rng.u8(..4) {
                    _ if deeper => self.mutate_value(&mut items[index]),
                    0 => drop(items.remove(index)),
                    1 => items.swap(0, index),
                    2 => items.push(items[index].clone()),
                    _ => items.insert(index, self.value()),
                }
            }
            Value::String(text) if deeper => self.edit(text),
            Value::Bool(flag) if deeper => *flag = !*flag,
            Value::Number(_) if deeper => *value = (self.rng.u64(..) >> self.rng.u32(..64)).into(),
            _ => *value = self.value(),
        }
    }

    fn value(&mut self) -> Value {
        static EDGE_VALUES: std::sync::LazyLock<[Value; 12]> = std::sync::LazyLock::new(edge_cases::values);
        match self.rng.u8(..40) {
            0 => self.pick(&*EDGE_VALUES).cloned().unwrap_or_default(),
            1..20 => self.word().into(),
            // The last two values are deeply nested and slow, so they are left out here.
            _ => self.pick(&EDGE_VALUES[..10]).cloned().unwrap_or_default(),
        }
    }

    /// Sets a random config key. The host validates configs against the schema, so only valid values are
    /// tried.
    fn configure(&mut self, step: &mut Case) {
        let Some(schema) = &self.manifest.config else { return };
        if let Some((key, property)) =
            schema.properties.get_index(self.rng.usize(..schema.properties.len().max(1)))
        {
            step.config.get_or_insert_default().insert(key.clone(), self.valid_value(property));
        }
    }

    fn valid_value(&mut self, schema: &'a ConfigSchema) -> Value {
        match schema.kind {
            _ if !schema.choices.is_empty() => json!(self.pick(&schema.choices)),
            Some(Type::String) => self.word().into(),
            Some(Type::Boolean) => self.rng.bool().into(),
            Some(Type::Integer | Type::Number) => {
                let number = [0.0, 1.0, -1.0, 3.0, 1e6, 9e18][self.rng.usize(..6)];
                json!(f64::min(
                    f64::max(number, schema.minimum.unwrap_or(f64::MIN)),
                    schema.maximum.unwrap_or(f64::MAX)
                ) as i64)
            }
            Some(Type::Array) => (0..self.rng.u8(..3))
                .map(|_| schema.items.as_ref().map_or(json!("a"), |item| self.valid_value(item)))
                .collect(),
            _ => simplest_value(schema),
        }
    }

    /// Changes a fixture so that it fails or returns junk.
    fn corrupt_fixture(&mut self, step: &mut Case) {
        let given = &mut step.given;
        let junk = self.word().to_owned();
        let results = given.commands.values_mut().flat_map(|runs| &mut runs.0);
        match self.rng.u8(..10) {
            0 => given.broken.extend(self.rng.choice(Vec::from_iter(GrantKind::services()))),
            1 => given.ungranted.extend(self.rng.choice(Vec::from_iter(GrantKind::services()))),
            2 => {
                let hex = hex::encode([&b"\xff\xfe"[self.rng.usize(..2)..], junk.as_bytes()].concat());
                let file = if self.rng.bool() { File::Bytes { hex } } else { File::There(false) };
                if let Some(first) = given.files.values_mut().next() {
                    *first = file;
                }
            }
            3 => results.for_each(|result| result.status = [1, 2, 127, -1][self.rng.usize(..4)]),
            4 => results.for_each(|result| result.error = Some(junk.clone())),
            5 => drop(
                given
                    .state
                    .entry(*self.pick(Scope::ALL).unwrap_or(&Scope::Session))
                    .or_default()
                    .insert(junk, self.value().to_string()),
            ),
            6 => {
                given.model = given
                    .model
                    .take()
                    .filter(|_| self.rng.bool())
                    .map(|model| Model { error: Some(junk), ..model })
            }
            _ => {
                let index = self.rng.usize(..given.http.len().max(1));
                let Some(exchange) = given.http.get_mut(index) else { return };
                match (self.rng.u8(..6), &mut exchange.json) {
                    (0, _) => {
                        exchange.status = Some([204, 304, 400, 401, 403, 404, 429, 500][self.rng.usize(..8)])
                    }
                    (1, _) => exchange.error = Some(junk),
                    (2, _) => drop(exchange.headers.insert(self.word().to_owned(), junk)),
                    (3, _) | (_, None) => exchange.body = Some(junk),
                    (_, Some(json)) => self.mutate_value(json),
                }
            }
        }
    }

    /// Adds a step, since a stateful hook may fail only on state that an earlier call saved.
    fn add_step(&mut self, case: &mut Case) {
        let other = if self.rng.bool() { case.clone() } else { self.parent() };
        if case.steps.is_empty() {
            *case = Case { steps: vec![std::mem::take(case)], ..Case::default() };
        }
        if case.steps.len() < STEPS_LIMIT {
            case.steps.extend(other.steps().last().cloned());
        }
    }
}
