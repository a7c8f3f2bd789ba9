//! Generates inputs of one shape at increasing sizes, to detect fuel use that grows faster than the input.

use serde_json::Value;

use super::slots;
use crate::author::cases::case::Case;

/// The first input size to try, in bytes. Each later size is double the one before.
pub const MIN_BYTES: usize = 512;
pub const MAX_BYTES: usize = 1024 * 1024;

/// Thresholds for `ratio`, which is 2 for a linear hook, about 2.2 for sorting and 4 for a quadratic hook.
/// Above the first, the input keeps being doubled. Above the second, the growth can be reported.
pub const SUSPICIOUS_RATIO: f64 = 2.4;
pub const SUPERLINEAR_RATIO: f64 = 3.2;

#[derive(Clone)]
pub struct InputFamily {
    pub base: Case,
    pub shape: Shape,
}

#[derive(Clone)]
pub enum Shape {
    /// Fills the string at index `slot`, or every string, with repetitions of `unit`.
    Repeated { slot: Option<usize>, unit: String },
    /// Fills every string with distinct words, joined by this separator.
    Distinct(&'static str),
    /// Extends every list in the event by repeating its items.
    Lists,
}

impl InputFamily {
    pub fn at(&self, bytes: usize) -> Case {
        let mut case = self.base.clone();
        let (slot, text) = match &self.shape {
            Shape::Repeated { slot, unit } => (*slot, unit.repeat(bytes / unit.len().max(1))),
            Shape::Distinct(gap) => {
                (None, (0..bytes / (5 + gap.len())).map(|number| format!("{number:05x}{gap}")).collect())
            }
            Shape::Lists => {
                let roots = slots::steps(&mut case).iter_mut().flat_map(|step| step.with.values_mut());
                for root in roots {
                    lengthen(root, bytes / 16);
                }
                return case;
            }
        };
        for (index, target) in slots::texts(&mut case).into_iter().enumerate() {
            if slot.is_none_or(|slot| slot == index) {
                target.clone_from(&text);
            }
        }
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

/// Returns the extra fuel that the last doubling cost, divided by the extra fuel of the doubling before it.
pub fn ratio(fuels: &[u64]) -> f64 {
    match fuels {
        // A smaller difference is allocator noise, and says nothing about the algorithm.
        [.., a, b, c] if b.saturating_sub(*a) > 10_000 => c.saturating_sub(*b) as f64 / (b - a) as f64,
        _ => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratio_separates_linear_from_quadratic_growth_despite_a_fixed_cost() {
        assert!(ratio(&[1_100_000, 1_200_000, 1_400_000]) < SUSPICIOUS_RATIO);
        assert!(ratio(&[1_100_000, 1_400_000, 2_600_000]) > SUPERLINEAR_RATIO);
    }
}
