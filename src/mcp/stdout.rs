//! Recovers a server's response from a line that it shares with stray output, such as a word that the server
//! printed without a newline.

use std::ops::Range;

use serde::{Deserialize, de::IgnoredAny};

use crate::types::text;

/// How many opening braces of a line are tried as the start of a response, so that the work stays linear.
const ATTEMPTS: usize = 16;

/// The key that every JSON-RPC message has.
pub const KEY: &str = "jsonrpc";

const SHOWN_LIMIT: usize = 200;

/// What a server has written to standard output besides its messages.
#[derive(Clone, Default)]
pub struct Stray {
    /// The number of lines with stray output.
    pub lines: u64,
    /// The number of those from which a response was recovered.
    pub recovered: u64,
    last: String,
}

impl Stray {
    /// Returns a clause that shows the last stray output and says how to avoid it.
    pub fn advice(&self) -> String {
        format!(
            "it wrote `{}` to standard output, which is for MCP messages; log to standard error",
            self.last
        )
    }

    pub fn note(&mut self, output: &str, has_response: bool) {
        self.lines += 1;
        self.recovered += u64::from(has_response);
        self.last = text::one_line(&text::clip(output, SHOWN_LIMIT));
    }
}

/// The fields that tell a JSON-RPC message from other JSON.
#[derive(Deserialize)]
struct Envelope {
    jsonrpc: Option<IgnoredAny>,
    id: Option<IgnoredAny>,
    method: Option<IgnoredAny>,
}

/// Returns the place of a response in a line. A request does not count, since a server may log those that it
/// receives. Neither does a response that is nested in other JSON.
pub fn find_response(line: &[u8]) -> Option<Range<usize>> {
    let mut from = 0;
    for _ in 0..ATTEMPTS {
        let start = from + line[from..].iter().position(|byte| *byte == b'{')?;
        let mut values = serde_json::Deserializer::from_slice(&line[start..]).into_iter();
        from = match values.next()? {
            Ok(Envelope { jsonrpc: Some(_), id: Some(_), method: None }) => {
                let place = start..start + values.byte_offset();
                // The key must be spelt out, so that a caller can tell whether its own text could pass.
                let is_plain = line[place.clone()].windows(KEY.len()).any(|bytes| bytes == KEY.as_bytes());
                return is_plain.then_some(place);
            }
            Ok(_) => start + values.byte_offset(),
            Err(_) => start + 1,
        };
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const RESPONSE: &str = r#"{"result":{"text":"} {"},"jsonrpc":"2.0","id":0}"#;

    fn found(line: &str) -> Option<&str> {
        find_response(line.as_bytes()).map(|at| &line[at])
    }

    #[test]
    fn a_response_is_found_whatever_stands_around_it() {
        for stray in ["checking", "{'a': 1}", r#"{"a": {"b": 1}}"#, "50% {", "\"", "\u{1b}[0m\r"] {
            assert_eq!(found(&format!("{stray}{RESPONSE}{stray}\n")), Some(RESPONSE), "{stray}");
        }
    }

    #[test]
    fn a_logged_request_and_a_nested_response_are_no_response() {
        assert_eq!(found(r#"got {"jsonrpc":"2.0","id":0,"method":"tools/call"}"#), None);
        assert_eq!(found(&format!(r#"got {{"arguments":{RESPONSE}}}"#)), None);
    }
}
