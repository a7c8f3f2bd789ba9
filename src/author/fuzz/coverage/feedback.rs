//! Tracks coverage, to tell whether a step did anything that no earlier one did.

use std::collections::{BTreeSet, HashSet};

pub use super::state::hash;
use super::{code_map::CodeMap, state};
use crate::{
    author::cases::runner::StepResult,
    types::{answer::AnswerKind, event::EventKind},
};

/// A hook that stores or says its input would otherwise have no end of new states or answers.
const STATES_LIMIT: usize = 300;
const ANSWERS_LIMIT: usize = 200;

pub struct Seen<'a> {
    map: &'a CodeMap,
    words: HashSet<&'a str>,
    /// For each branch, one bit for each hit-count range that a case of the corpus gives.
    edges: Vec<u8>,
    /// The branches that any run took, also one that is too large for the corpus.
    pub reached: BTreeSet<usize>,
    /// The events on which the hook has had an opinion.
    pub opinions: HashSet<EventKind>,
    answers: HashSet<u64>,
    states: HashSet<u64>,
    costs: HashSet<u64>,
}

/// What a step was the first to show.
#[derive(Default)]
pub struct Novelty {
    edges: Vec<(usize, u8)>,
    opinion: Option<EventKind>,
    answer: Option<u64>,
    state: Option<u64>,
    cost: Option<u64>,
}

/// The most promising thing that a step added, in rising order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gain {
    /// A known branch was taken more often, or the call took another amount of fuel.
    Cost,
    LibraryCode,
    State,
    /// A branch of the author's own code, or a new kind of answer.
    OwnCode,
}

impl Novelty {
    /// Checks whether the step took a branch that neither an earlier run nor the steps in `other` took.
    pub fn has_edge_beyond(&self, seen: &Seen<'_>, other: &[StepResult]) -> bool {
        let is_zero = |counts: &[u8], edge: usize| counts.get(edge).is_none_or(|count| *count == 0);
        self.edges.iter().any(|(edge, _)| {
            is_zero(&seen.edges, *edge) && other.iter().all(|step| is_zero(&step.edges, *edge))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.edges.is_empty() && self.answer.or(self.state).or(self.cost).is_none()
    }
}

/// Maps a hit count to the bit for its range: 1, 2, 3 to 7, or more. Finer ranges would reward inputs for
/// being long, and the plan tries long inputs anyway.
const RANGE_BITS: [u8; 256] = {
    let mut bits = [8; 256];
    (bits[0], bits[1], bits[2]) = (0, 1, 2);
    (bits[3], bits[4], bits[5], bits[6], bits[7]) = (4, 4, 4, 4, 4);
    bits
};

impl<'a> Seen<'a> {
    pub fn new(map: &'a CodeMap, words: &'a [String]) -> Self {
        let (edges, reached, opinions, answers, states, costs) = Default::default();
        let words = words.iter().map(String::as_str).collect();
        Self { map, words, edges, reached, opinions, answers, states, costs }
    }

    pub fn novelty(&self, step: &StepResult) -> Novelty {
        let Some(call) = step.result.as_ref().map(|result| &result.call) else { return Novelty::default() };
        let mut edges = Vec::new();
        // Most counters are zero, so they are skipped eight at a time.
        let (words, rest) = step.edges.as_chunks::<8>();
        let busy = words.iter().enumerate().filter(|(_, word)| u64::from_ne_bytes(**word) != 0);
        for (number, counts) in busy.map(|(number, word)| (number, &word[..])).chain([(words.len(), rest)]) {
            for (edge, bit) in (number * 8..).zip(counts.iter().map(|count| RANGE_BITS[usize::from(*count)]))
            {
                if bit & !self.edges.get(edge).unwrap_or(&0) != 0 {
                    edges.push((edge, bit));
                }
            }
        }
        // Without branch counters, the answer's first word and the fuel are all that tells one path from another.
        let is_counted = !self.map.is_empty();
        let first_word =
            call.reason.as_ref().and_then(|reason| reason.split(' ').next()).filter(|_| !is_counted);
        let answer = hash((step.kind, call.answer, call.failure, step.effects.len().min(4), first_word));
        let steps_in_a_doubling = if is_counted { 1.0 } else { 32.0 };
        let cost = hash((step.kind, ((step.fuel() as f64).log2() * steps_in_a_doubling) as u32));
        let if_new = |known: &HashSet<u64>, limit, hash| {
            (known.len() < limit && !known.contains(&hash)).then_some(hash)
        };
        let state = (!step.state.is_empty()).then(|| state::shape(&step.state, &self.words));
        Novelty {
            edges,
            opinion: call.answer.is_some_and(|answer| answer != AnswerKind::Allow).then_some(step.kind),
            answer: if_new(&self.answers, ANSWERS_LIMIT, answer),
            state: state.and_then(|state| if_new(&self.states, STATES_LIMIT, state)),
            cost: if_new(&self.costs, usize::MAX, cost),
        }
    }

    /// Records what a step reached, but leaves it new for a case that can join the corpus.
    pub fn note(&mut self, novelty: &Novelty) {
        self.reached.extend(novelty.edges.iter().map(|(edge, _)| edge));
        self.opinions.extend(novelty.opinion);
    }

    /// Records `novelty` as seen, and returns the best of it that was still new.
    pub fn add(&mut self, novelty: Novelty) -> Option<Gain> {
        self.note(&novelty);
        let mut best = None;
        for (edge, bit) in novelty.edges {
            self.edges.resize(self.edges.len().max(edge + 1), 0);
            best = best.max(match self.edges[edge] {
                0 if self.map.is_own(edge) => Some(Gain::OwnCode),
                0 => Some(Gain::LibraryCode),
                known => (bit & !known != 0).then_some(Gain::Cost),
            });
            self.edges[edge] |= bit;
        }
        let others = [
            (novelty.answer, &mut self.answers, Gain::OwnCode),
            (novelty.state, &mut self.states, Gain::State),
            (novelty.cost, &mut self.costs, Gain::Cost),
        ];
        for (hash, known, gain) in others {
            best = best.max(hash.is_some_and(|hash| known.insert(hash)).then_some(gain));
        }
        best
    }
}
