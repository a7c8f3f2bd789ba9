//! Mutates cases at random, in ways that keep them runnable.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    edge_cases::{self, TEXTS, UNITS},
    edits::{
        document::Document,
        fixture,
        sequence::{self, History},
        shape, splice,
    },
    growth::{InputFamily, Shape},
    seeds::{self, HOST_FIELDS, simplest_value},
    slots,
    trial::{Engine, Trial},
    words::Dictionary,
};
use crate::{
    author::cases::case::Case,
    types::{
        action::ActionKind,
        manifest::Manifest,
        schema::{ConfigSchema, Type},
    },
};

const TOURNAMENT_SIZE: usize = 6;

/// One in this many random runs measures fuel growth, which is costly: three calls on kilobytes of input.
const GROWTH_EVERY: u32 = 400;

/// A case that reached something new, and what its run cost, in fuel.
pub struct CorpusEntry {
    pub case: Case,
    pub cost: u64,
}

pub struct Mutator<'a> {
    pub rng: Rng,
    pub manifest: &'a Manifest,
    pub words: &'a Dictionary,
    pub corpus: &'a [CorpusEntry],
    /// The steps that a history may get, if the hook remembers anything.
    pub other_steps: Option<&'a [Case]>,
}

impl<'a> Mutator<'a> {
    pub fn trial(&mut self, engine: Engine) -> Trial {
        if engine == Engine::Process || self.rng.u32(..GROWTH_EVERY) > 0 {
            return Trial::Play(self.mutant());
        }
        let mut base = sequence::last_alone(&self.parent());
        let texts = slots::texts(&mut base);
        let slot = self.rng.usize(..texts.len().max(1));
        let own = texts.get(slot).filter(|text| text.len() < 64 && self.rng.bool());
        let unit = own.map_or(self.word(), |text| text).to_owned() + ["", " ", "\n"][self.rng.usize(..3)];
        Trial::Grow(InputFamily { base, shape: Shape::Repeated { slot: Some(slot), unit } })
    }

    fn pick<T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.rng.usize(..items.len().max(1)))
    }

    /// Picks a corpus entry to mutate. It prefers recent entries, which found the latest coverage, and cheap
    /// ones, which allow more runs.
    fn parent(&mut self) -> Case {
        let from = if self.rng.bool() { self.corpus.len() * 3 / 4 } else { 0 };
        let candidates = (0..if self.rng.u8(..4) == 0 { 1 } else { TOURNAMENT_SIZE })
            .filter_map(|_| self.pick(&self.corpus[from..]));
        candidates.min_by_key(|parent| parent.cost).map(|parent| parent.case.clone()).unwrap_or_default()
    }

    fn mutant(&mut self) -> Case {
        let mut case = self.parent();
        for _ in 0..1 << self.rng.u8(..3) {
            let index = self.rng.usize(..case.steps().len());
            let step = &mut slots::steps(&mut case)[index];
            match (self.rng.u8(..24), self.other_steps) {
                (0..3, _) => {
                    let mut changed = step.clone();
                    self.mutate_event(&mut changed);
                    case = slots::with_fields(&case, index, &changed.with);
                }
                (3, _) => step.without.extend(self.pick(&HOST_FIELDS).map(|key| key.to_string())),
                (4, _) => {
                    let optional = step.event.map(|kind| seeds::optional_fields(kind, &[]));
                    step.with.extend(self.rng.choice(optional.unwrap_or_default()));
                }
                (5, _) => self.configure(&mut case),
                (6, _) if self.manifest.grants != Default::default() => case = self.break_stand_in(&case),
                (7..13, Some(others)) => case = sequence::random(&case, others, &mut self.rng),
                _ => self.mutate_text(&mut case),
            }
        }
        case
    }

    fn mutate_text(&mut self, case: &mut Case) {
        let Some(text) = self.rng.choice(slots::texts(case)) else { return };
        let (old, mut new) = (text.clone(), None);
        if self.rng.u8(..3) > 0 {
            new = self
                .reshaped(&old)
                .or_else(|| Some(splice::random(&old, self.words, &mut self.rng)?.apply(&old)));
        }
        let new = new.unwrap_or_else(|| {
            let mut new = old.clone();
            self.edit(&mut new);
            new
        });
        if self.rng.u8(..4) == 0 {
            *text = new;
        } else {
            *case = slots::replaced(case, &old, &new);
        }
    }

    fn reshaped(&mut self, text: &str) -> Option<String> {
        let document = (self.rng.u8(..4) > 0).then(|| Document::parse(text))??;
        let mut value = document.value.clone();
        shape::random(&value, self.words, &mut self.rng)?.apply(&mut value)?;
        document.with(&value)
    }

    fn word(&mut self) -> &'a str {
        match self.rng.bool().then(|| self.pick(&self.words.all)).flatten() {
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
    fn configure(&mut self, case: &mut Case) {
        let Some(schema) = &self.manifest.config else { return };
        if let Some((key, property)) =
            schema.properties.get_index(self.rng.usize(..schema.properties.len().max(1)))
        {
            case.config.get_or_insert_default().insert(key.clone(), self.valid_value(property));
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

    fn break_stand_in(&mut self, case: &Case) -> Case {
        let history = History::of(case);
        let mut given = history.last_given();
        if let Some(exchange) = given.http.first_mut().filter(|_| self.rng.u8(..4) == 0) {
            exchange.headers.insert(self.word().to_owned(), self.word().to_owned());
        } else if let Some(breakage) = self.rng.choice(fixture::all(&given)) {
            breakage(&mut given);
        }
        history.giving(given, self.rng.bool()).into_case()
    }
}
