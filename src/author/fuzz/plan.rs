//! What each run tries. It follows from the seed, the run's number and the corpus, and nothing else.
//!
//! The first runs go through the classic faults one by one. After them, runs are random mutations.

use serde_json::Value;

use super::{
    growth::{Family, Shape},
    mutation::{Mutator, Parent},
    oddities::{self, TEXTS, UNITS},
    seeds::{FILLED, Seeds},
    slots,
    words::Words,
};
use crate::{
    author::cases::case::Case,
    types::{grant_kind::GrantKind, json, manifest::Manifest},
};

pub enum Task {
    Play(Case),
    /// This case, with one of the component's words for every text.
    Word(Case, String),
    Grow(Family),
}

/// One random run in so many measures growth, which takes three calls on kilobytes.
const GROWTH_EVERY: u32 = 1000;
const SWEEPS_LIMIT: usize = 8;

type Opening<'a> = Box<dyn Fn() -> Task + Send + Sync + 'a>;

pub struct Plan<'a> {
    seed: u64,
    manifest: &'a Manifest,
    words: &'a Words,
    /// Made only when their turn comes, since some are megabytes.
    openings: Vec<Opening<'a>>,
    /// Each keyword that the hook reacts to, with its case and the run from which every word is tried after it.
    sweeps: Vec<(u64, Case, String)>,
}

impl<'a> Plan<'a> {
    pub fn new(seed: u64, manifest: &'a Manifest, words: &'a Words, seeds: &'a Seeds) -> Self {
        let mut plan = Self { seed, manifest, words, openings: Vec::new(), sweeps: Vec::new() };
        plan.each(&seeds.all, [()], |case, ()| case.clone());
        plan.each(&seeds.broad, [()], |case, ()| Case {
            without: FILLED.map(str::to_owned).to_vec(),
            ..case.clone()
        });
        plan.each(&seeds.broad, oddities::straddling(), |case, text| slots::filled(case, text));
        plan.each(&seeds.broad, FILLED, |case, key| Case { without: vec![key.to_string()], ..case.clone() });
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
            slots::filled(case, &"a".repeat(*bytes / spread(case)))
        });
        plan.each(&seeds.broad, words.passages.iter().take(4), |case, passage| slots::filled(case, passage));
        plan.each(&seeds.all, TEXTS, |case, text| slots::filled(case, text));
        plan.fields(&seeds.all, usize::MAX);
        plan.each(&seeds.broad, words.passages.iter().skip(4), |case, passage| slots::filled(case, passage));
        for (word, case) in
            words.words.iter().flat_map(|word| seeds.broad.iter().map(move |case| (word, case)))
        {
            plan.openings.push(Box::new(|| Task::Word(case.clone(), word.clone())));
        }
        plan.each(&seeds.broad, [0, 1, 2], |case, slot| {
            Family { base: case.clone(), shape: Shape::Repeated { slot: Some(*slot), unit: "a".to_owned() } }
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
                self.openings.push(Box::new(move || Task::Play(make(case, &input))));
            }
        }
    }

    /// Each field of each event in turn: first left out, and then as each odd value.
    fn fields(&mut self, cases: &'a [Case], changes: usize) {
        let odd = std::iter::once(None).chain(oddities::values().map(Some));
        for change in odd.take(changes).map(std::sync::Arc::new) {
            for case in cases {
                for pointer in slots::pointers(&Value::Object(case.with.clone())) {
                    let change = change.clone();
                    self.openings.push(Box::new(move || {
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
                self.openings
                    .push(Box::new(move || Task::Grow(Family { base: case.clone(), shape: shape.clone() })));
            }
        }
    }

    /// Plans to try each word after this keyword, from run `next` on or as soon after as is free.
    pub fn follow(&mut self, case: Case, keyword: String, next: u64) {
        let free = self
            .sweeps
            .last()
            .map_or(self.openings.len() as u64, |(start, ..)| start + self.words.words.len() as u64);
        if self.sweeps.len() < SWEEPS_LIMIT && self.sweeps.iter().all(|(.., earlier)| *earlier != keyword) {
            self.sweeps.push((free.max(next), case, keyword));
        }
    }

    pub fn task(&self, run: u64, corpus: &[Parent]) -> Task {
        if let Some(opening) = usize::try_from(run).ok().and_then(|run| self.openings.get(run)) {
            return opening();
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
        Task::Grow(Family { base, shape: Shape::Repeated { slot: Some(slot), unit } })
    }
}

/// Keeps an event with very many texts within the limit on its size.
fn spread(case: &Case) -> usize {
    slots::texts(&mut case.clone()).len().div_ceil(10).max(1)
}
