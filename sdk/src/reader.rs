//! Reads valid JSON in one pass, without building a tree. A tree of small objects takes twenty times the
//! memory of its text.

use serde::Deserialize;
use serde_json::Value;

pub(crate) fn parse(json: &str) -> Value {
    let mut parser = serde_json::Deserializer::from_str(json);
    // The host bounds the depth, one level past where serde_json would.
    parser.disable_recursion_limit();
    Value::deserialize(&mut parser).unwrap_or_default()
}

/// Each method takes one value. If the value has another type than the method reads, the result is empty.
pub(crate) struct Reader<'a> {
    json: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    pub fn new(json: &'a str) -> Self {
        Self { json, at: 0 }
    }

    /// The number of bytes that have been read.
    pub fn position(&self) -> usize {
        self.at
    }

    /// Passes over a value, and returns its JSON text.
    pub fn skip(&mut self) -> &'a str {
        self.peek();
        let (bytes, start, mut depth) = (self.json.as_bytes(), self.at, 0_usize);
        let mut at = start;
        while let Some(byte) = bytes.get(at) {
            match byte {
                b'"' => at = closing_quote(bytes, at),
                b'{' | b'[' => depth += 1,
                b'}' | b']' | b',' | b':' if depth == 0 => break,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        self.at = at;
        self.json.get(start..at).unwrap_or_default().trim_ascii_end()
    }

    pub fn text(&mut self) -> String {
        let json = self.skip();
        match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(plain) if !plain.as_bytes().contains(&b'\\') => plain.to_owned(),
            Some(_) => match parse(json) {
                Value::String(text) => text,
                _ => String::new(),
            },
            None => String::new(),
        }
    }

    pub fn number(&mut self) -> u64 {
        self.skip().parse().unwrap_or_default()
    }

    pub fn flag(&mut self) -> bool {
        self.skip() == "true"
    }

    /// Calls `field` with each key of an object, and returns whether it was one. `field` must take the value.
    pub fn object(&mut self, field: &mut dyn FnMut(&str, &mut Self)) -> bool {
        self.members(b'{', &mut |reader| {
            let key = reader.skip();
            reader.at += 1;
            field(key.get(1..key.len().saturating_sub(1)).unwrap_or_default(), reader);
        })
    }

    pub fn list<T>(&mut self, read: fn(&mut Self) -> T) -> Vec<T> {
        let mut items = Vec::new();
        self.members(b'[', &mut |reader| items.push(read(reader)));
        items
    }

    fn members(&mut self, opener: u8, member: &mut dyn FnMut(&mut Self)) -> bool {
        if self.peek() != opener {
            self.skip();
            return false;
        }
        self.at += 1;
        while !matches!(self.peek(), b'}' | b']' | 0) {
            member(self);
            self.at += usize::from(self.peek() == b',');
        }
        self.at += 1;
        true
    }

    /// Passes over white space, and returns the next byte, or 0 at the end.
    fn peek(&mut self) -> u8 {
        loop {
            match self.json.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                byte => return byte.copied().unwrap_or(0),
            }
        }
    }
}

fn closing_quote(bytes: &[u8], opening: usize) -> usize {
    let mut at = opening + 1;
    loop {
        match bytes.get(at) {
            Some(b'"') | None => return at,
            Some(b'\\') => at += 2,
            Some(_) => at += 1,
        }
    }
}
