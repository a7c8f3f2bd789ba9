//! Parses and inspects JSON, and defines the size and depth limits that hooks can rely on.

use std::io;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The largest modified value, tool result, or event without its result and actions, in bytes of JSON.
pub const SIZE_LIMIT: usize = 16 * 1024 * 1024;

/// The deepest nesting of an event or modified value.
pub const DEPTH_LIMIT: usize = 128;

/// Parses JSON of any depth without overflowing the stack.
///
/// Anything nested more than one level past `DEPTH_LIMIT` is dropped. The result is still over the limit, so
/// callers treat it as too deep rather than as malformed.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    match serde_json::from_str(text) {
        Err(error) if error.to_string().starts_with("recursion limit") => {
            let truncated = truncate_nesting(text.as_bytes());
            let mut parser = serde_json::Deserializer::from_slice(&truncated);
            parser.disable_recursion_limit();
            let value = Value::deserialize(&mut parser)?;
            parser.end().map(|()| value)
        }
        parsed => parsed,
    }
}

/// Empties the arrays and objects that are nested deeper than `DEPTH_LIMIT`.
fn truncate_nesting(text: &[u8]) -> Vec<u8> {
    let mut nesting = Nesting::default();
    let kept = text.iter().copied().filter(|byte| {
        let before = nesting.depth;
        nesting.feed(*byte);
        before.min(nesting.depth) <= DEPTH_LIMIT
    });
    kept.collect()
}

/// Tracks the nesting depth of JSON text, one byte at a time.
#[derive(Default)]
pub struct Nesting {
    pub depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    pub fn feed(&mut self, byte: u8) {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

/// Escapes the control characters, line separators and direction marks that JSON allows unescaped. A terminal
/// or a line-based reader would otherwise act on them.
pub fn escape_controls(text: Vec<u8>) -> Vec<u8> {
    if text.iter().fold(0, |most, byte| most.max(*byte)) < 0x7f {
        return text;
    }
    let mut safe = String::with_capacity(text.len());
    for c in String::from_utf8_lossy(&text).chars() {
        if c >= '\x7f' && super::text::is_control_or_bidi(c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe.into_bytes()
}

/// Returns the maximum nesting depth of arrays and objects. A scalar has depth 0.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Returns the length of a value's JSON, without keeping the text.
pub fn size(value: &impl Serialize) -> usize {
    struct Counter(usize);

    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(usize::MAX, |()| counter.0)
}

/// Returns the JSON Schema name of the value's type.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Returns the fields of an object, or an empty map for any other value.
pub fn fields(value: Value) -> serde_json::Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        _ => serde_json::Map::new(),
    }
}

/// Returns the items of an array, or an empty slice for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the texts of a message's content, which is a string or a list of blocks.
pub fn texts(content: &Value) -> Vec<&str> {
    let blocks = items(content).iter().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect()
}

/// Returns the text of a string, or an empty string for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_depth_parses_and_stays_on_its_side_of_the_limit() {
        for (levels, kept) in [(127, 127), (128, 128), (129, 129), (100_000, 129)] {
            let text = format!(r#"{}"]\"["{}"#, r#"{"a":"#.repeat(levels), "}".repeat(levels));
            assert_eq!(depth(&parse(&text).unwrap()), kept);
        }
    }
}
