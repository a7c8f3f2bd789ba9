//! Tracks coverage, to tell whether a run did anything that no earlier run did.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use crate::author::cases::runner::StepResult;

#[derive(Default)]
pub struct Seen {
    /// For each branch, one bit for each hit-count range that has been seen.
    edges: Vec<u8>,
    behaviours: HashSet<u64>,
}

/// The branch counts and behaviours that a run was the first to show.
#[derive(Default)]
pub struct Novelty {
    edges: Vec<(usize, u8)>,
    behaviours: Vec<u64>,
}

impl Novelty {
    /// Checks whether the run took a branch that neither an earlier run nor the steps in `other` took.
    pub fn has_edge_beyond(&self, seen: &Seen, other: &[StepResult]) -> bool {
        let is_zero = |counts: &[u8], edge: usize| counts.get(edge).is_none_or(|count| *count == 0);
        self.edges.iter().any(|(edge, _)| {
            is_zero(&seen.edges, *edge) && other.iter().all(|step| is_zero(&step.edges, *edge))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.edges.is_empty() && self.behaviours.is_empty()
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

/// Hashes a step's answer, fuel use and number of effects. This is the only feedback for a component without
/// branch counters.
fn behaviour(step: &StepResult) -> u64 {
    let mut hasher = DefaultHasher::new();
    let call = step.result.as_ref().map(|result| &result.call);
    let steps_in_a_doubling = if step.edges.is_empty() { 32.0 } else { 1.0 };
    let fuel = ((step.fuel() as f64).log2() * steps_in_a_doubling) as u32;
    let reason_prefix =
        call.and_then(|call| call.reason.as_ref()?.get(..2)).filter(|_| step.edges.is_empty());
    (step.kind, call.map(|call| (call.answer, call.failure)), fuel, step.effects.len().min(4), reason_prefix)
        .hash(&mut hasher);
    hasher.finish()
}

impl Seen {
    pub fn novelty(&self, played: &[StepResult]) -> Novelty {
        let mut new = Novelty::default();
        for step in played.iter().filter(|step| step.result.is_some()) {
            // Most counters are zero, so they are skipped eight at a time.
            let (words, rest) = step.edges.as_chunks::<8>();
            let busy = words.iter().enumerate().filter(|(_, word)| u64::from_ne_bytes(**word) != 0);
            for (number, counts) in
                busy.map(|(number, word)| (number, &word[..])).chain([(words.len(), rest)])
            {
                for (edge, bit) in
                    (number * 8..).zip(counts.iter().map(|count| RANGE_BITS[usize::from(*count)]))
                {
                    if bit & !self.edges.get(edge).unwrap_or(&0) != 0 {
                        new.edges.push((edge, bit));
                    }
                }
            }
            let hash = behaviour(step);
            if !self.behaviours.contains(&hash) {
                new.behaviours.push(hash);
            }
        }
        new
    }

    /// Records `novelty` as seen, and returns whether any of it was still new.
    pub fn add(&mut self, novelty: Novelty) -> bool {
        let mut is_new = false;
        for (edge, bit) in novelty.edges {
            self.edges.resize(self.edges.len().max(edge + 1), 0);
            is_new |= bit & !self.edges[edge] != 0;
            self.edges[edge] |= bit;
        }
        for behaviour in novelty.behaviours {
            is_new |= self.behaviours.insert(behaviour);
        }
        is_new
    }

    /// Returns the number of branches that have been taken.
    pub fn edges(&self) -> usize {
        self.edges.iter().filter(|bits| **bits != 0).count()
    }
}
