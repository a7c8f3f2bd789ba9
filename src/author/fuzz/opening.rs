//! Lists the fixed inputs that often expose bugs, whatever the hook is for.

use std::sync::Arc;

use serde_json::Value;

use super::{
    edge_cases::{self, TEXTS, UNITS},
    growth::{InputFamily, Shape},
    seeds::{HOST_FIELDS, Seeds},
    slots,
    trial::{Engine, LazyTrial, Trial},
    words::Dictionary,
};
use crate::{
    author::cases::case::Case,
    types::{grant_kind::GrantKind, json, manifest::Manifest},
};

/// A process takes so long for each run that only its first cases get the fixed inputs.
const PROCESS_CASES_LIMIT: usize = 4;

#[derive(Default)]
struct Opening<'a>(Vec<LazyTrial<'a>>);

pub fn trials<'a>(
    engine: Engine,
    manifest: &Manifest,
    words: &'a Dictionary,
    seeds: &'a Seeds,
) -> Vec<LazyTrial<'a>> {
    let mut opening = Opening::default();
    match engine {
        Engine::Process => opening.for_process(words, seeds),
        _ => opening.for_wasm(engine, manifest, words, seeds),
    }
    opening.0
}

impl<'a> Opening<'a> {
    fn for_wasm(&mut self, engine: Engine, manifest: &Manifest, words: &'a Dictionary, seeds: &'a Seeds) {
        let Seeds { broad, all, .. } = seeds;
        self.each(broad, [()], |case, ()| Case {
            without: HOST_FIELDS.map(str::to_owned).to_vec(),
            ..case.clone()
        });
        self.each(broad, edge_cases::multibyte_texts(), |case, text| slots::filled(case, text));
        self.each(broad, HOST_FIELDS, |case, key| Case { without: vec![key.to_string()], ..case.clone() });
        self.each(
            broad,
            GrantKind::services().filter(|_| manifest.grants != Default::default()),
            |case, grant| {
                let mut case = case.clone();
                case.given.broken.push(*grant);
                case
            },
        );
        self.fields(all, 1);
        self.growth(broad);
        self.each(broad, UNITS, |case, unit| slots::filled(case, &unit.repeat(30_000 / unit.len())));
        // An interpreter takes a second for a megabyte, which would be much of a short search.
        let (early, late) = [300_000, 1_500_000].split_at(if engine == Engine::Compiled { 2 } else { 1 });
        self.each(broad, early.to_vec(), long_texts);
        self.each(broad, words.passages.iter().take(4), |case, passage| slots::filled(case, passage));
        self.each(all, TEXTS, |case, text| slots::filled(case, text));
        self.fields(all, usize::MAX);
        self.each(broad, words.passages.iter().skip(4), |case, passage| slots::filled(case, passage));
        for (word, case) in words.all.iter().flat_map(|word| broad.iter().map(move |case| (word, case))) {
            self.0.push(Box::new(|| Some(Trial::Word(case.clone(), word.clone()))));
        }
        self.each(broad, late.to_vec(), long_texts);
        self.each(broad, [0, 1, 2], |case, slot| {
            let shape = Shape::Repeated { slot: Some(*slot), unit: "a".to_owned() };
            InputFamily { base: case.clone(), shape }.at(4_300_000)
        });
    }

    fn for_process(&mut self, words: &'a Dictionary, seeds: &'a Seeds) {
        let first = &seeds.all[..seeds.all.len().min(PROCESS_CASES_LIMIT)];
        self.each(&seeds.all, ["", "'", "é\n"], |case, text| slots::filled(case, text));
        self.each(first, words.passages.iter().take(1), |case, passage| slots::filled(case, passage));
        // A text that nearly matches is what makes a pattern backtrack.
        self.each(first, ["a", "a ", " ", "a/", "1"], |case, unit| {
            slots::filled(case, &(unit.repeat(60) + "\u{1}!"))
        });
        self.each(first, [200_000], long_texts);
        self.each(first, words.own.iter().chain(&words.phrases), |case, word| slots::filled(case, word));
        self.each(first, TEXTS, |case, text| slots::filled(case, text));
        self.each(first, UNITS, |case, unit| slots::filled(case, &unit.repeat(30_000 / unit.len())));
    }

    fn each<T: Clone + Send + Sync + 'a>(
        &mut self,
        cases: &'a [Case],
        inputs: impl IntoIterator<Item = T>,
        make: fn(&Case, &T) -> Case,
    ) {
        for input in inputs {
            for case in cases {
                let input = input.clone();
                self.0.push(Box::new(move || Some(Trial::Play(make(case, &input)))));
            }
        }
    }

    /// Adds trials that change each field of each event in turn: first removing it, then setting it to each
    /// edge-case value. Only the first `changes` of these changes are used.
    fn fields(&mut self, cases: &'a [Case], changes: usize) {
        let replacements = std::iter::once(None).chain(edge_cases::values().map(Some));
        for change in replacements.take(changes).map(Arc::new) {
            for case in cases {
                for pointer in slots::pointers(&Value::Object(case.with.clone())) {
                    let change = change.clone();
                    self.0.push(Box::new(move || {
                        let mut event = Value::Object(case.with.clone());
                        match (&*change, event.pointer_mut(&pointer)) {
                            (Some(value), Some(place)) => *place = value.clone(),
                            _ => drop(slots::remove(&mut event, &pointer)),
                        }
                        Some(Trial::Play(Case { with: json::fields(event), ..case.clone() }))
                    }));
                }
            }
        }
    }

    fn growth(&mut self, cases: &'a [Case]) {
        let repeated = UNITS.iter().map(|unit| Shape::Repeated { slot: None, unit: unit.to_string() });
        for shape in [Shape::Distinct(" "), Shape::Distinct("\n"), Shape::Lists].into_iter().chain(repeated) {
            for case in cases {
                let shape = shape.clone();
                self.0.push(Box::new(move || {
                    Some(Trial::Grow(InputFamily { base: case.clone(), shape: shape.clone() }))
                }));
            }
        }
    }
}

/// Makes every string long, and yet keeps an event with many strings within the size limit.
fn long_texts(case: &Case, bytes: &usize) -> Case {
    let divisor = slots::texts(&mut case.clone()).len().div_ceil(10).max(1);
    slots::filled(case, &"a".repeat(bytes / divisor))
}
