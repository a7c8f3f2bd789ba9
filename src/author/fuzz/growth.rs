//! Inputs of one shape and any size, to see whether fuel grows faster than they do.

use serde_json::Value;

use super::slots;
use crate::author::cases::case::Case;

/// The first size that is tried. Each next one is twice as large.
pub const SMALLEST: usize = 512;
pub const LARGEST: usize = 1024 * 1024;

/// Twice the input costs 2 times the extra fuel in a linear hook, and 4 times in a quadratic one.
/// Sorting costs about 2.2.
pub const SUSPICIOUS: f64 = 2.4;
pub const DAMNING: f64 = 3.2;

#[derive(Clone)]
pub struct Family {
    pub base: Case,
    pub shape: Shape,
}

#[derive(Clone)]
pub enum Shape {
    /// One text, or every text, is this over and over.
    Repeated { slot: Option<usize>, unit: String },
    /// Every text is words that all differ, with this between them.
    Distinct(&'static str),
    /// Every list of the event is its own items over and over.
    Lists,
}

impl Family {
    pub fn at(&self, bytes: usize) -> Case {
        let mut case = self.base.clone();
        let (slot, text) = match &self.shape {
            Shape::Repeated { slot, unit } => (*slot, unit.repeat(bytes / unit.len().max(1))),
            Shape::Distinct(gap) => {
                (None, (0..bytes / (5 + gap.len())).map(|number| format!("{number:05x}{gap}")).collect())
            }
            Shape::Lists => {
                let roots = slots::steps(&mut case).iter_mut().flat_map(|step| step.with.values_mut());
                roots.for_each(|root| lengthen(root, bytes / 16));
                return case;
            }
        };
        let texts = slots::texts(&mut case).into_iter().enumerate();
        texts
            .filter(|(index, _)| slot.is_none_or(|slot| slot == *index))
            .for_each(|(_, own)| own.clone_from(&text));
        case
    }
}

fn lengthen(value: &mut Value, length: usize) {
    match value {
        Value::Array(items) => *items = items.iter().cycle().take(length).cloned().collect(),
        Value::Object(fields) => fields.values_mut().for_each(|field| lengthen(field, length)),
        _ => {}
    }
}

/// How much more the last doubling cost than the one before it.
pub fn ratio(fuels: &[u64]) -> f64 {
    match fuels {
        // A difference this small is an allocator's, not an algorithm's.
        [.., a, b, c] if b.saturating_sub(*a) > 10_000 => c.saturating_sub(*b) as f64 / (b - a) as f64,
        _ => 0.0,
    }
}
