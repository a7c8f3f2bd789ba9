//! Shrinks a failing case to a smaller one that fails in the same way.

use serde_json::Value;

use super::slots;
use crate::author::cases::case::Case;

/// Shrinking is limited by attempts and fuel instead of time, so that findings are reproducible.
const ATTEMPTS: u32 = 2000;
const FUEL: u64 = 8_000_000_000;

/// A string with more characters than this is only trimmed at its ends.
const SHORT_TEXT_CHARS: usize = 300;

struct Shrinker<F> {
    best: Value,
    /// Runs a case, and returns whether it still fails and how much fuel the run cost.
    check: F,
    attempts: u32,
    fuel: u64,
}

pub fn shrink(case: Case, check: impl FnMut(&Case) -> (bool, u64)) -> Case {
    let mut best = serde_json::to_value(&case).unwrap_or_default();
    prune_nulls(&mut best);
    let mut shrinker = Shrinker { best, check, attempts: 0, fuel: 0 };
    while shrinker.drop_parts() | shrinker.shorten_parts() {}
    let mut small: Case = serde_json::from_value(shrinker.best).unwrap_or(case);
    match &mut small.steps[..] {
        [only] if small.given.is_empty() && small.config.is_none() && small.timeout.is_none() => {
            std::mem::take(only)
        }
        _ => small,
    }
}

/// Removes the case's unset keys, so that no attempts are spent on them.
fn prune_nulls(case: &mut Value) {
    if let Some(fields) = case.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    if let Some(steps) = case.get_mut("step").and_then(Value::as_array_mut) {
        for step in steps {
            prune_nulls(step);
        }
    }
}

impl<F: FnMut(&Case) -> (bool, u64)> Shrinker<F> {
    /// Applies a change, and keeps it if the case still fails. Returns whether the change was kept.
    fn attempt(&mut self, change: impl FnOnce(&mut Value) -> Option<()>) -> bool {
        if self.attempts >= ATTEMPTS || self.fuel >= FUEL {
            return false;
        }
        let mut candidate = self.best.clone();
        let case = change(&mut candidate).and_then(|()| serde::Deserialize::deserialize(&candidate).ok());
        let Some(case) = case.filter(|case: &Case| case.steps().iter().all(|step| step.event.is_some()))
        else {
            return false;
        };
        let (fails, cost) = (self.check)(&case);
        (self.attempts, self.fuel) = (self.attempts + 1, self.fuel + cost);
        if fails {
            self.best = candidate;
        }
        fails
    }

    fn replace(&mut self, pointer: &str, value: Value) -> bool {
        self.attempt(|case| case.pointer_mut(pointer).map(|place| *place = value))
    }

    fn drop_parts(&mut self) -> bool {
        let mut dropped = false;
        for pointer in slots::pointers(&self.best) {
            // A long list is halved first. Removal then loops, because the next item moves to the same
            // pointer.
            while let Some(Value::Array(items)) =
                self.best.pointer(&pointer).filter(|list| list[2] != Value::Null)
            {
                let (front, back) = items.split_at(items.len() / 2);
                let (front, back) = (Value::from(front), Value::from(back));
                if !self.replace(&pointer, front) && !self.replace(&pointer, back) {
                    break;
                }
                dropped = true;
            }
            while self.best.pointer(&pointer).is_some()
                && self.attempt(|case| slots::remove(case, &pointer).map(drop))
            {
                dropped = true;
            }
        }
        dropped
    }

    fn shorten_parts(&mut self) -> bool {
        let mut shortened = false;
        for pointer in slots::pointers(&self.best) {
            match self.best.pointer(&pointer).cloned() {
                Some(Value::String(text)) if !text.is_empty() && !pointer.ends_with("/kind") => {
                    shortened |= self.shorten(&pointer, text.chars().collect());
                }
                // A deeply nested value may still fail with fewer levels, so try one of its inner values.
                Some(nested) if pointer.matches('/').count() == 3 => {
                    let inner = slots::pointers(&nested);
                    let middle = inner
                        .get(inner.len() / 2)
                        .and_then(|middle| nested.pointer(middle))
                        .filter(|_| inner.len() > 8);
                    shortened |= middle.is_some_and(|middle| self.replace(&pointer, middle.clone()));
                }
                _ => {}
            }
        }
        shortened
    }

    fn shorten(&mut self, pointer: &str, mut text: Vec<char>) -> bool {
        let before = text.len();
        let mut piece = text.len();
        // For a long string, stop when the piece to cut is at most 2% of its length.
        while piece > 0 && (text.len() <= SHORT_TEXT_CHARS || piece > text.len() / 50) {
            let inner = if text.len() <= SHORT_TEXT_CHARS { text.len() / piece } else { 1 };
            let starts = std::iter::once(text.len().saturating_sub(piece))
                .chain((0..inner).map(|number| number * piece));
            let mut cuts =
                starts.map(|start| [&text[..start], &text[(start + piece).min(text.len())..]].concat());
            match cuts.find(|cut| self.replace(pointer, cut.iter().collect::<String>().into())) {
                Some(cut) => (piece, text) = (piece.min(cut.len()), cut),
                None => piece /= 2,
            }
        }
        text.len() < before
    }
}
