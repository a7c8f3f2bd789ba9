//! Expands and creates repeats, which keep a case with a huge string short. A repeat is written
//! `{ "$repeat" = "ab", times = 50000 }`.

use serde_json::{Value, json};

const REPEAT_KEY: &str = "$repeat";
const FOLD_THRESHOLD: usize = 200;
const LONGEST_UNIT: usize = 64;

/// Expands each repeat into its string. `budget` is the number of bytes that expansions may still use.
pub fn unfold(value: &mut Value, budget: &mut usize) -> Result<(), String> {
    if let Some(unit) = value.get(REPEAT_KEY) {
        let (unit, times) = unit
            .as_str()
            .zip(value["times"].as_u64())
            .ok_or("a repeat is { \"$repeat\" = \"ab\", times = 1000 }")?;
        let times = usize::try_from(times).unwrap_or(usize::MAX);
        *budget = budget
            .checked_sub(unit.len().saturating_mul(times))
            .ok_or("the repeats come to more than 32 MiB")?;
        *value = unit.repeat(times).into();
    }
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| unfold(item, budget)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| unfold(field, budget)),
        _ => Ok(()),
    }
}

pub fn folded(value: &Value) -> Value {
    match value {
        Value::String(text) if text.len() > FOLD_THRESHOLD => {
            let mut units = (1..=LONGEST_UNIT)
                .filter(|length| text.len() % length == 0)
                .filter_map(|length| text.get(..length));
            let unit =
                units.find(|unit| text.as_bytes().chunks(unit.len()).all(|chunk| chunk == unit.as_bytes()));
            unit.map_or_else(
                || value.clone(),
                |unit| json!({ REPEAT_KEY: unit, "times": text.len() / unit.len() }),
            )
        }
        Value::Array(items) => items.iter().map(folded).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), folded(field))).collect(),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_share_one_byte_budget() {
        let repeat = json!({ "$repeat": "ab", "times": 3 });
        let mut pair = json!([repeat, repeat]);
        assert!(unfold(&mut pair.clone(), &mut 11).is_err());
        assert_eq!(unfold(&mut pair, &mut 12), Ok(()));
        assert_eq!(pair, json!(["ababab", "ababab"]));
    }
}
