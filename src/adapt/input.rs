//! Reading one JSON object from a standard input that may never be closed.

use std::{borrow::Cow, time::Duration};

use serde_json::Value;

use crate::{
    platform::stdio,
    types::json::{self, Nesting},
};

/// Well past the largest event, so that one which is too large fails the hooks that match it, and no others.
const SIZE_LIMIT: usize = 8 * json::SIZE_LIMIT;

/// How long an unfinished payload may stay silent.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Input {
    pub parsed: Result<Value, String>,
    /// The beginning of a payload that cannot be parsed.
    head: String,
}

/// Blocks: there is nothing else to do until the payload has come.
pub fn read() -> Input {
    let (mut bytes, mut nesting) = (Vec::new(), Nesting::default());
    while bytes.len() <= SIZE_LIMIT {
        let start = bytes.len();
        bytes.resize(start + start.clamp(2048, 256 * 1024), 0);
        let length = stdio::read_within(PATIENCE, &mut bytes[start..]);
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

    /// Even a payload that is cut short may say which event it is.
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

    /// What cannot be read at all may be one.
    pub fn looks_like_tool_call(&self) -> bool {
        let has = |payload: &Value, keys: &[&str]| keys.iter().any(|key| payload.get(key).is_some());
        self.parsed.as_ref().map_or(true, |payload| {
            has(payload, &["toolName", "tool_name"])
                && !has(payload, &["toolResult", "tool_response", "error"])
        })
    }
}

/// JavaScript writes half of a pair where it cut a string, and Rust refuses that.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let unit_at = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = Cow::Borrowed(text);
    let mut at = 0;
    while let Some(offset) =
        text.as_bytes().get(at..).and_then(|rest| rest.iter().position(|byte| *byte == b'\\'))
    {
        at += offset;
        at += match (unit_at(at), unit_at(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => {
                mended.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    mended
}
