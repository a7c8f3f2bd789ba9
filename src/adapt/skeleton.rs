//! Reduces a stream of JSON to a small text of the same shape, and finds where the stream's first value ends.
//!
//! A payload that is too large to parse must still be answered. The answer needs the event's name, and an
//! agent may accept a withheld result only in the shape of the original.

/// How many bytes of a string are kept: in a field of the payload itself, and deeper down.
const FIELD_STRING_LIMIT: usize = 4096;
const STRING_LIMIT: usize = 256;

const ITEMS_LIMIT: usize = 2;
const MEMBERS_LIMIT: usize = 64;
const DEPTH_LIMIT: usize = 12;

/// The most bytes of a number. The rest of a longer one is dropped.
const SCALAR_LIMIT: usize = 32;

/// Once a field of the payload has this many bytes, its remaining arrays and objects are kept empty.
const FIELD_SIZE_LIMIT: usize = 64 << 10;

#[derive(Default)]
pub struct Skeleton {
    text: Vec<u8>,
    /// The arrays and objects that are open in `text`.
    open: Vec<Container>,
    /// How deep the stream is inside a part that is left out, counting the container that was cut short.
    skipped_depth: usize,
    string: Option<OpenString>,
    scalar_length: usize,
    /// Where each field of the payload but the last ends in `text`.
    field_ends: Vec<usize>,
}

struct Container {
    closer: u8,
    members: usize,
    /// How many strings, arrays and objects the current member has.
    parts: usize,
    /// The length of `text` without the current member.
    whole_length: usize,
}

struct OpenString {
    /// How many more bytes are kept.
    room: usize,
    is_value: bool,
    escape: Escape,
}

#[derive(Clone, Copy, PartialEq)]
enum Escape {
    None,
    Begun,
    Digits(u8),
}

impl Skeleton {
    pub fn has_begun(&self) -> bool {
        !self.text.is_empty()
    }

    pub fn is_complete(&self) -> bool {
        self.has_begun() && self.open.is_empty()
    }

    /// Takes the next bytes of the stream. Returns how many of them come before the end of its first array or
    /// object.
    pub fn feed(&mut self, bytes: &[u8]) -> usize {
        let mut at = 0;
        while at < bytes.len() && !self.is_complete() {
            if self.string.is_some() {
                at += self.feed_string(&bytes[at..]);
            } else if !self.has_begun() && !matches!(bytes[at], b'{' | b'[') {
                at += memchr::memchr2(b'{', b'[', &bytes[at..]).unwrap_or(bytes.len() - at);
            } else {
                self.feed_structure(bytes[at]);
                at += 1;
            }
        }
        at
    }

    /// Returns how many bytes it used.
    fn feed_string(&mut self, bytes: &[u8]) -> usize {
        let Some(string) = &mut self.string else { return 0 };
        let (byte, is_kept) = (bytes[0], string.room > 0);
        string.escape = match (string.escape, byte) {
            (Escape::Begun, b'u') => Escape::Digits(4),
            (Escape::Digits(left @ 2..), b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F') => Escape::Digits(left - 1),
            (Escape::Begun, _) => Escape::None,
            (Escape::None, b'\\') => Escape::Begun,
            (_, b'"') => {
                self.text.extend((self.skipped_depth == 0).then_some(b'"'));
                self.string = None;
                return 1;
            }
            (Escape::Digits(_), _) => Escape::None,
            (Escape::None, _) => {
                let length = memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len());
                let kept = length.min(string.room);
                self.text.extend_from_slice(&bytes[..kept]);
                string.room -= kept;
                return length;
            }
        };
        if is_kept {
            self.text.push(byte);
            // An escape is kept whole, so the last of the room is used up only when it ends.
            string.room = (string.room - 1).max(usize::from(string.escape != Escape::None));
        }
        1
    }

    fn feed_structure(&mut self, byte: u8) {
        // A member is at most a key and a value. More is malformed, and must not make the text grow.
        if let Some(container) =
            self.open.last_mut().filter(|_| self.skipped_depth == 0 && b"\"{[".contains(&byte))
        {
            container.parts += 1;
            self.skipped_depth = usize::from(container.parts > 2);
        }
        let (depth, is_skipping) = (self.open.len(), self.skipped_depth > 0);
        match byte {
            b'"' => {
                let room = if depth == 1 { FIELD_STRING_LIMIT } else { STRING_LIMIT };
                let in_array = self.open.last().is_some_and(|container| container.closer == b']');
                let is_value = in_array || self.text.last() == Some(&b':');
                let is_kept = !is_skipping;
                self.string =
                    Some(OpenString { room: if is_kept { room } else { 0 }, is_value, escape: Escape::None });
                self.text.extend(is_kept.then_some(b'"'));
            }
            b'{' | b'[' if is_skipping => self.skipped_depth += 1,
            b'{' | b'[' => {
                self.scalar_length = 0;
                self.text.push(byte);
                let closer = if byte == b'{' { b'}' } else { b']' };
                self.open.push(Container { closer, members: 1, parts: 0, whole_length: self.text.len() });
                let field_size = self.text.len() - self.field_ends.last().unwrap_or(&0);
                self.skipped_depth = usize::from(depth >= DEPTH_LIMIT || field_size > FIELD_SIZE_LIMIT);
            }
            b'}' | b']' if self.skipped_depth > 1 => self.skipped_depth -= 1,
            b'}' | b']' => {
                self.text.extend(self.open.pop().map(|container| container.closer));
                self.skipped_depth = 0;
            }
            _ if is_skipping || byte.is_ascii_whitespace() => {}
            b',' => self.next_member(),
            _ => {
                self.scalar_length += 1;
                self.text.extend((self.scalar_length <= SCALAR_LIMIT).then_some(byte));
            }
        }
    }

    fn next_member(&mut self) {
        let is_payload = self.open.len() == 1;
        let Some(container) = self.open.last_mut() else { return };
        container.whole_length = self.text.len();
        (container.members, container.parts) = (container.members + 1, 0);
        self.scalar_length = 0;
        if container.members > if container.closer == b']' { ITEMS_LIMIT } else { MEMBERS_LIMIT } {
            self.skipped_depth = 1;
            return;
        }
        self.field_ends.extend(is_payload.then_some(self.text.len()));
        self.text.push(b',');
    }

    /// Returns texts that may be valid JSON, the fullest first. They close what the stream left open, and
    /// leave out ever more of its end.
    pub fn candidates(&self) -> impl Iterator<Item = Vec<u8>> {
        let closers: Vec<u8> = self.open.iter().rev().map(|container| container.closer).collect();
        let in_value = self.string.as_ref().is_some_and(|string| string.is_value) && self.skipped_depth == 0;
        let whole_length = self.open.last().map_or(self.text.len(), |container| container.whole_length);
        let closed = [
            [&self.text, &b"\""[..usize::from(in_value)], &closers[..]].concat(),
            [&self.text[..whole_length], &closers[..]].concat(),
        ];
        closed.into_iter().chain(self.field_ends.iter().rev().map(|end| [&self.text[..*end], b"}"].concat()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn skeleton_of(text: &str, piece: usize) -> Value {
        let mut skeleton = Skeleton::default();
        for piece in text.as_bytes().chunks(piece) {
            skeleton.feed(piece);
        }
        skeleton.candidates().find_map(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
    }

    #[test]
    fn a_small_payload_is_its_own_skeleton_however_it_is_split() {
        let payload = json!({ "a": "}\"\\\u{1}", "b": [{ "c": -1.5e3 }, null], "d": {}, "e": true });
        for piece in 1..8 {
            assert_eq!(skeleton_of(&format!("\u{feff} {payload:#} junk"), piece), payload);
        }
    }

    #[test]
    fn long_strings_and_lists_are_cut_and_the_fields_after_them_stay() {
        let rows = vec![json!({ "type": "text", "text": "\u{1}]\"".repeat(500) }); 1000];
        let skeleton = skeleton_of(&json!({ "rows": rows, "event": "after" }).to_string(), 4096);
        assert_eq!((&skeleton["event"], &skeleton["rows"][1]["type"]), (&json!("after"), &json!("text")));
        assert!(skeleton.to_string().len() < 1000, "{skeleton}");
    }

    #[test]
    fn a_payload_that_is_cut_or_malformed_keeps_its_earlier_fields() {
        let text = r#"{"event":"stop","result":{"out":"a\u0001b","list":[1,{"x":true}],"n":12}}"#;
        for end in 15..text.len() {
            assert_eq!(skeleton_of(&text[..end], 3)["event"], "stop", "{}", &text[..end]);
        }
        assert_eq!(skeleton_of(r#"{"result":{"out":"abc"#, 3), json!({ "result": { "out": "abc" } }));
        assert_eq!(skeleton_of(r#"{"event":"stop","a":nonsense}"#, 3), json!({ "event": "stop" }));
    }

    #[test]
    fn no_repeated_text_makes_it_grow_for_ever() {
        for unit in ["[", "{\"a\":", "\"\"", "[]", "1", ",", ":\"a\"", "\\u", "\\u1"] {
            for start in ["{", "{\"a\":\""] {
                let (mut skeleton, block) = (Skeleton::default(), unit.repeat(20_000));
                skeleton.feed(start.as_bytes());
                skeleton.feed(block.as_bytes());
                let length = skeleton.text.len();
                skeleton.feed(block.as_bytes());
                assert_eq!(skeleton.text.len(), length, "{start}{unit}");
            }
        }
    }
}
