//! Decides what each fuzzer run tries. The choice is deterministic, given the seed, the run's number, the
//! corpus and the keywords found so far.
//!
//! The first runs go through a fixed list of inputs that often expose bugs. Later runs are random mutations.

use serde_json::Value;

use super::{
    edge_cases::{self, TEXTS, UNITS},
    growth::{InputFamily, Shape},
    mutation::{CorpusEntry, Mutator},
    seeds::{HOST_FIELDS, Seeds},
    slots,
    words::Dictionary,
};
use crate::{
    author::cases::case::Case,
    types::{grant_kind::GrantKind, json, manifest::Manifest},
};

pub enum Task {
    Play(Case),
    /// Runs the case with every string replaced by this word from the dictionary.
    Word(Case, String),
    Grow(InputFamily),
}

/// One in this many random runs measures fuel growth, which is costly: three calls on kilobytes of input.
const GROWTH_EVERY: u32 = 1000;
const SWEEPS_LIMIT: usize = 8;

type LazyTask<'a> = Box<dyn Fn() -> Task + Send + Sync + 'a>;

pub struct Plan<'a> {
    seed: u64,
    manifest: &'a Manifest,
    words: &'a Dictionary,
    /// The tasks of the first runs. Each is built on demand, since some cases are megabytes in size.
    initial_tasks: Vec<LazyTask<'a>>,
    /// For each keyword that the hook reacts to: the run at which its sweep starts, its case, and the
    /// keyword. A sweep tries each dictionary word after the keyword.
    sweeps: Vec<(u64, Case, String)>,
}

impl<'a> Plan<'a> {
    pub fn new(seed: u64, manifest: &'a Manifest, words: &'a Dictionary, seeds: &'a Seeds) -> Self {
        let mut plan = Self { seed, manifest, words, initial_tasks: Vec::new(), sweeps: Vec::new() };
        plan.each(&seeds.all, [()], |case, ()| case.clone());
        plan.each(&seeds.broad, [()], |case, ()| Case {
            without: HOST_FIELDS.map(str::to_owned).to_vec(),
            ..case.clone()
        });
        plan.each(&seeds.broad, edge_cases::multibyte_texts(), |case, text| slots::filled(case, text));
        plan.each(&seeds.broad, HOST_FIELDS, |case, key| Case {
            without: vec![key.to_string()],
            ..case.clone()
        });
        plan.each(
            &seeds.broad,
            GrantKind::services().filter(|_| manifest.grants != Default::default()),
            |case, grant| {
                let mut case = case.clone();
                case.given.broken.push(*grant);
                case
            },
        );
        plan.fields(&seeds.all, 1);
        plan.growth(&seeds.broad);
        plan.each(&seeds.broad, UNITS, |case, unit| slots::filled(case, &unit.repeat(30_000 / unit.len())));
        plan.each(&seeds.broad, [300_000, 1_500_000], |case, bytes| {
            slots::filled(case, &"a".repeat(*bytes / size_divisor(case)))
        });
        plan.each(&seeds.broad, words.passages.iter().take(4), |case, passage| slots::filled(case, passage));
        plan.each(&seeds.all, TEXTS, |case, text| slots::filled(case, text));
        plan.fields(&seeds.all, usize::MAX);
        plan.each(&seeds.broad, words.passages.iter().skip(4), |case, passage| slots::filled(case, passage));
        for (word, case) in
            words.words.iter().flat_map(|word| seeds.broad.iter().map(move |case| (word, case)))
        {
            plan.initial_tasks.push(Box::new(|| Task::Word(case.clone(), word.clone())));
        }
        plan.each(&seeds.broad, [0, 1, 2], |case, slot| {
            InputFamily {
                base: case.clone(),
                shape: Shape::Repeated { slot: Some(*slot), unit: "a".to_owned() },
            }
            .at(4_300_000)
        });
        plan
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
                self.initial_tasks.push(Box::new(move || Task::Play(make(case, &input))));
            }
        }
    }

    /// Adds tasks that change each field of each event in turn: first removing it, then setting it to each
    /// edge-case value. Only the first `changes` of these changes are used.
    fn fields(&mut self, cases: &'a [Case], changes: usize) {
        let replacements = std::iter::once(None).chain(edge_cases::values().map(Some));
        for change in replacements.take(changes).map(std::sync::Arc::new) {
            for case in cases {
                for pointer in slots::pointers(&Value::Object(case.with.clone())) {
                    let change = change.clone();
                    self.initial_tasks.push(Box::new(move || {
                        let mut event = Value::Object(case.with.clone());
                        match (&*change, event.pointer_mut(&pointer)) {
                            (Some(value), Some(place)) => *place = value.clone(),
                            _ => drop(slots::remove(&mut event, &pointer)),
                        }
                        Task::Play(Case { with: json::fields(event), ..case.clone() })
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
                self.initial_tasks.push(Box::new(move || {
                    Task::Grow(InputFamily { base: case.clone(), shape: shape.clone() })
                }));
            }
        }
    }

    /// Schedules a sweep that tries each word after this keyword. It starts at run `next`, or later if runs
    /// are already scheduled there.
    pub fn schedule_sweep(&mut self, case: Case, keyword: String, next: u64) {
        let free = self
            .sweeps
            .last()
            .map_or(self.initial_tasks.len() as u64, |(start, ..)| start + self.words.words.len() as u64);
        if self.sweeps.len() < SWEEPS_LIMIT && self.sweeps.iter().all(|(.., earlier)| *earlier != keyword) {
            self.sweeps.push((free.max(next), case, keyword));
        }
    }

    pub fn task(&self, run: u64, corpus: &[CorpusEntry]) -> Task {
        if let Some(make_task) = usize::try_from(run).ok().and_then(|run| self.initial_tasks.get(run)) {
            return make_task();
        }
        if let Some((start, case, keyword)) = self.sweeps.iter().rfind(|(start, ..)| *start <= run)
            && let Some(word) = self.words.words.get((run - start) as usize)
        {
            return Task::Word(case.clone(), format!("{keyword} {word}"));
        }
        let rng = fastrand::Rng::with_seed(
            fastrand::Rng::with_seed(self.seed).u64(..) ^ run.wrapping_mul(0x9e37_79b9_7f4a_7c15),
        );
        let mut mutator = Mutator { rng, manifest: self.manifest, words: &self.words.words, corpus };
        if mutator.rng.u32(..GROWTH_EVERY) > 0 {
            return Task::Play(mutator.mutant());
        }
        let mut base = mutator.parent();
        let texts = slots::texts(&mut base);
        let slot = mutator.rng.usize(..texts.len().max(1));
        let own = texts.get(slot).filter(|text| text.len() < 64 && mutator.rng.bool());
        let unit =
            own.map_or(mutator.word(), |text| text).to_owned() + ["", " ", "\n"][mutator.rng.usize(..3)];
        Task::Grow(InputFamily { base, shape: Shape::Repeated { slot: Some(slot), unit } })
    }
}

/// Returns a divisor for the string length, which keeps an event with many strings within the size limit.
fn size_divisor(case: &Case) -> usize {
    slots::texts(&mut case.clone()).len().div_ceil(10).max(1)
}
