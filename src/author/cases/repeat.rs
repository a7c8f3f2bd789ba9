//! `{ "$repeat" = "ab", times = 50000 }`, which keeps a case with a huge string short.

use serde_json::{Value, json};

const MARK: &str = "$repeat";
const WORTH_FOLDING: usize = 200;
const LONGEST_UNIT: usize = 64;

/// Writes each repeat out. `room` is how many bytes they may still take.
pub fn unfold(value: &mut Value, room: &mut usize) -> Result<(), String> {
    if let Some(unit) = value.get(MARK) {
        let (unit, times) = unit
            .as_str()
            .zip(value["times"].as_u64())
            .ok_or("a repeat is { \"$repeat\" = \"ab\", times = 1000 }")?;
        let times = usize::try_from(times).unwrap_or(usize::MAX);
        *room = room
            .checked_sub(unit.len().saturating_mul(times))
            .ok_or("the repeats come to more than 32 MiB")?;
        *value = unit.repeat(times).into();
    }
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| unfold(item, room)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| unfold(field, room)),
        _ => Ok(()),
    }
}

pub fn folded(value: &Value) -> Value {
    match value {
        Value::String(text) if text.len() > WORTH_FOLDING => {
            let mut units = (1..=LONGEST_UNIT)
                .filter(|length| text.len() % length == 0)
                .filter_map(|length| text.get(..length));
            let unit =
                units.find(|unit| text.as_bytes().chunks(unit.len()).all(|chunk| chunk == unit.as_bytes()));
            unit.map_or_else(|| value.clone(), |unit| json!({ MARK: unit, "times": text.len() / unit.len() }))
        }
        Value::Array(items) => items.iter().map(folded).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), folded(field))).collect(),
        _ => value.clone(),
    }
}
