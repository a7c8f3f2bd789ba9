//! Whether a run did anything that no run before it did.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use crate::author::cases::runner::Played;

#[derive(Default)]
pub struct Seen {
    /// For each branch, a bit for each range of counts with which it has been taken.
    edges: Vec<u8>,
    behaviours: HashSet<u64>,
}

/// What a run had that was new.
#[derive(Default)]
pub struct Novelty {
    edges: Vec<(usize, u8)>,
    behaviours: Vec<u64>,
}

impl Novelty {
    pub fn is_empty(&self) -> bool {
        self.edges.is_empty() && self.behaviours.is_empty()
    }
}

fn range_bit(count: u8) -> u8 {
    match count {
        0..=2 => count,
        3 => 4,
        _ => 2 << count.ilog2().min(6),
    }
}

/// The answer, the fuel and the effects: all there is to go by in a component without counters.
fn behaviour(step: &Played) -> u64 {
    let mut hasher = DefaultHasher::new();
    let call = step.heard.as_ref().map(|heard| &heard.call);
    let steps_in_a_doubling = if step.edges.is_empty() { 32.0 } else { 1.0 };
    let fuel = ((step.fuel() as f64).log2() * steps_in_a_doubling) as u32;
    let opening = call.and_then(|call| call.reason.as_ref()?.get(..2)).filter(|_| step.edges.is_empty());
    (step.kind, call.map(|call| (call.answer, call.failure)), fuel, step.effects.len().min(4), opening)
        .hash(&mut hasher);
    hasher.finish()
}

impl Seen {
    pub fn novelty(&self, played: &[Played]) -> Novelty {
        let mut new = Novelty::default();
        for step in played.iter().filter(|step| step.heard.is_some()) {
            // Most counters are zero, so they are passed over sixteen at a time.
            let busy = step.edges.chunks(16).enumerate().filter(|(_, chunk)| **chunk != [0; 16]);
            let counts =
                busy.flat_map(|(number, chunk)| (number * 16..).zip(chunk.iter().copied().map(range_bit)));
            new.edges.extend(counts.filter(|(edge, bit)| bit & !self.edges.get(*edge).unwrap_or(&0) != 0));
            new.behaviours
                .extend(Some(behaviour(step)).filter(|behaviour| !self.behaviours.contains(behaviour)));
        }
        new
    }

    /// Whether any of it is still new.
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

    /// How many branches have been taken.
    pub fn edges(&self) -> usize {
        self.edges.iter().filter(|bits| **bits != 0).count()
    }
}
