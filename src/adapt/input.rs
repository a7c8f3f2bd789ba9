//! Reads one JSON object from standard input, which the agent may never close.

use std::{borrow::Cow, time::Duration};

use serde_json::Value;

use crate::{
    platform::stdio,
    types::json::{self, Nesting},
};

/// The most bytes that are read. This is far above the event size limit, so that an oversized event is still
/// parsed and fails only the hooks that match it.
const SIZE_LIMIT: usize = 8 * json::SIZE_LIMIT;

/// How long to wait for more bytes of an incomplete payload.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Input {
    pub parsed: Result<Value, String>,
    /// The beginning of the payload, which is searched for the event name if parsing fails.
    head: String,
}

/// Reads the payload up to its closing bracket. This blocks, since there is nothing else to do until then.
pub fn read() -> Input {
    let (mut bytes, mut nesting) = (Vec::new(), Nesting::default());
    while bytes.len() <= SIZE_LIMIT {
        let start = bytes.len();
        bytes.resize(start + start.clamp(2048, 256 * 1024), 0);
        let length = stdio::read_within(READ_TIMEOUT, &mut bytes[start..]);
        let end = bytes[start..start + length].iter().position(|byte| {
            let was_inside = nesting.depth > 0;
            nesting.feed(*byte);
            was_inside && nesting.depth == 0
        });
        bytes.truncate(start + end.map_or(length, |end| end + 1));
        if end.is_some() || length == 0 {
            break;
        }
    }
    Input::of(&bytes)
}

impl Input {
    pub fn of(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches(|c: char| c == '\u{feff}' || c.is_whitespace());
        let parsed = match json::parse(text).or_else(|_| json::parse(&without_lone_surrogates(text))) {
            Ok(object @ Value::Object(_)) => Ok(object),
            Ok(other) => Err(format!("it is a JSON {}, not an object", json::type_name(&other))),
            Err(error) => Err(error.to_string()),
        };
        Self { parsed, head: text[..text.floor_char_boundary(4096)].to_owned() }
    }

    /// Returns the event name in the payload. It can often be found even in a truncated payload.
    pub fn event_name(&self) -> Option<&str> {
        match &self.parsed {
            Ok(payload) => payload["hook_event_name"].as_str().or(payload["hookName"].as_str()),
            Err(_) => self
                .head
                .split_once("\"hook_event_name\"")?
                .1
                .split('"')
                .collect::<Vec<_>>()
                .get(1..3)
                .map(|rest| rest[0]),
        }
    }

    /// Checks whether the payload's fields are those of a tool call that is about to run. An unparsable
    /// payload counts as one, so that it fails closed.
    pub fn looks_like_tool_call(&self) -> bool {
        let has = |payload: &Value, keys: &[&str]| keys.iter().any(|key| payload.get(key).is_some());
        self.parsed.as_ref().map_or(true, |payload| {
            has(payload, &["toolName", "tool_name"])
                && !has(payload, &["toolResult", "tool_response", "error"])
        })
    }
}

/// Replaces each escaped lone surrogate with U+FFFD. JavaScript writes one when it cuts a string inside a
/// surrogate pair, and the JSON parser rejects it.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let unit_at = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut repaired = Cow::Borrowed(text);
    let mut at = 0;
    while let Some(offset) =
        text.as_bytes().get(at..).and_then(|rest| rest.iter().position(|byte| *byte == b'\\'))
    {
        at += offset;
        at += match (unit_at(at), unit_at(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => {
                repaired.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    repaired
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unpaired_surrogates_are_replaced() {
        assert_eq!(without_lone_surrogates(r"\ud83d \ude00"), r"\ufffd \ufffd");
        for intact in [r"\ud83d\ude00", r"\\ud83d"] {
            assert_eq!(without_lone_surrogates(intact), intact);
        }
    }
}
