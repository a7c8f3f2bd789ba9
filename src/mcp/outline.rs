//! Finds the `id` of a message that cannot be parsed, so that its request can get an error.

use serde_json::{Map, Value};

/// The most bytes that are kept of one member of the message.
const MEMBER_LIMIT: usize = 1024;

const KEYS: [&str; 5] = ["jsonrpc", "id", "method", "result", "error"];

/// The JSON-RPC members at the top level of an object, read from its text in pieces and in constant memory. A
/// member whose value is nested, too long or malformed is null.
#[derive(Default)]
pub struct Outline {
    members: Map<String, Value>,
    member: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    pub fn of(text: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.feed(text);
        outline
    }

    pub fn id(&self) -> Option<&Value> {
        self.members.get("id").filter(|id| !id.is_null())
    }

    pub fn has_method(&self) -> bool {
        self.members.contains_key("method")
    }

    pub fn has_answer(&self) -> bool {
        self.members.contains_key("result") || self.members.contains_key("error")
    }

    /// Checks whether the id and the kind of the message are known.
    pub fn is_complete(&self) -> bool {
        self.id().is_some() && (self.has_method() || self.has_answer())
    }

    pub fn feed(&mut self, mut text: &[u8]) {
        while !self.is_complete() {
            if self.in_string && !self.escaped {
                let (plain, rest) = text.split_at(memchr::memchr2(b'"', b'\\', text).unwrap_or(text.len()));
                self.keep(plain);
                text = rest;
            }
            let Some((&byte, rest)) = text.split_first() else { return };
            text = rest;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' if self.depth > 0 => self.in_string = !self.in_string,
                b'{' | b'[' if self.depth > 0 || byte == b'{' => {
                    self.end_member();
                    self.depth += 1;
                    continue;
                }
                b'}' | b']' => {
                    self.end_member();
                    self.depth = self.depth.saturating_sub(1);
                    continue;
                }
                b',' => {
                    self.end_member();
                    continue;
                }
                _ => {}
            }
            self.keep(&[byte]);
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.depth == 1 {
            self.member.extend(bytes.iter().take(MEMBER_LIMIT - self.member.len()));
        }
    }

    fn end_member(&mut self) {
        let member = std::mem::take(&mut self.member);
        let Some(colon) = memchr::memchr(b':', &member) else { return };
        if let Ok(key) = serde_json::from_slice::<String>(&member[..colon])
            && KEYS.contains(&key.as_str())
        {
            self.members.insert(key, serde_json::from_slice(&member[colon + 1..]).unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_the_one_at_the_top_level_wherever_it_stands_and_however_the_text_is_split() {
        for text in [
            r#"{"jsonrpc":"2.0","id":7,"result":{"id":1,"text":"cut of"#,
            r#"{"result":{"id":1,"n":NaN,"text":"\"id\":2,}\\"},"jsonrpc":"2.0", "id" : 7 }"#,
            r#"[log] "a{"error":"a, b","id":7}"#,
        ] {
            let mut bytewise = Outline::default();
            text.bytes().for_each(|byte| bytewise.feed(&[byte]));
            for outline in [Outline::of(text.as_bytes()), bytewise] {
                assert_eq!(outline.id(), Some(&7.into()), "{text}");
                assert!(outline.has_answer() && !outline.has_method(), "{text}");
            }
        }
        assert_eq!(Outline::of(br#"{"result":{"id":1}}"#).id(), None);
    }
}
