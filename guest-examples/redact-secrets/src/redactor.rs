//! Copies JSON text with its secrets replaced. Parsing a result of many small rows would not fit in memory.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use hookcage_sdk::{Result, Secret, serde_json};

use crate::{
    blobs,
    spans::{self, Span},
};

/// No shorter text can show a secret by its look alone. Most keys and small values are passed over at once.
const SHORTEST: usize = "DB_PW=x".len();

/// Known secrets, each with the rest of its JSON pointer from the current value on.
type Known<'a> = Vec<(&'a str, &'a Secret)>;

pub struct Redactor<'a> {
    json: &'a str,
    /// How much of `json` has been read.
    at: usize,
    /// What takes the place of the first `copied` bytes of `json`.
    clean: Vec<u8>,
    copied: usize,
    finds_shapes: bool,
    /// The names of the secrets that were replaced.
    pub names: BTreeSet<String>,
    /// A known secret in a place where no placeholder can stand.
    pub missed: Option<&'a Secret>,
}

impl<'a> Redactor<'a> {
    pub fn new(json: &'a str, finds_shapes: bool) -> Self {
        Self { json, at: 0, clean: Vec::new(), copied: 0, finds_shapes, names: BTreeSet::new(), missed: None }
    }

    pub fn finish(mut self) -> String {
        self.clean.extend(&self.json.as_bytes()[self.copied..]);
        String::from_utf8(self.clean).expect("the text is cut only between tokens")
    }

    /// Reads the next value. `name` is the key that it stands under.
    pub fn value(&mut self, known: Known<'a>, name: &str) -> Result<()> {
        let is_whole = self.at == 0;
        let first = self.peek();
        if matches!(first, b'[' | b'{') {
            self.at += 1;
            let mut members = self.by_member(known);
            if first == b'[' {
                self.array(&mut members, name)?
            } else {
                self.object(&mut members)?
            }
            self.at += 1;
            self.miss(members.values().flatten().next());
            return Ok(());
        }
        let token = self.token();
        let is_named =
            self.finds_shapes && name.len() > 2 && token.len() > 3 && secret_shapes::is_secret_name(name);
        if known.is_empty() && !is_named && (first != b'"' || token.len() < SHORTEST + 2) {
            return Ok(());
        }
        // The value as a whole must keep its type; a number within it need not.
        let is_replaceable = first == b'"' || (!is_whole && matches!(first, b'-' | b'0'..=b'9'));
        self.miss(known.iter().find(|(rest, _)| !is_replaceable || !rest.is_empty()));
        let text = decode(token)?;
        let mut spans = if known.is_empty() { Vec::new() } else { spans::of_known(&text, &known) };
        if is_named && is_replaceable {
            let found = secret_shapes::find_in_member(name, &text);
            spans.extend(found.into_iter().map(|bytes| Span { bytes, name, known: None }));
        }
        match self.without_secrets(&text, spans) {
            Some(clean) => self.replace(token, &clean),
            None => Ok(()),
        }
    }

    fn array(&mut self, members: &mut BTreeMap<String, Known<'a>>, name: &str) -> Result<()> {
        let wanted: BTreeSet<usize> = members.keys().filter_map(|key| key.parse().ok()).collect();
        let (mut wanted, mut index) = (wanted.into_iter().peekable(), 0);
        // Of all secrets only headers come in lists. A list under `password` holds a form's errors.
        let name = if ["cookie", "set-cookie", "authorization"]
            .iter()
            .any(|header| name.eq_ignore_ascii_case(header))
        {
            name
        } else {
            ""
        };
        while !matches!(self.peek(), b']' | 0) {
            let known = wanted.next_if_eq(&index).and_then(|index| members.remove(&index.to_string()));
            self.value(known.unwrap_or_default(), name)?;
            index += 1;
        }
        Ok(())
    }

    fn object(&mut self, members: &mut BTreeMap<String, Known<'a>>) -> Result<()> {
        let (mut renamed, mut pair_name) = (BTreeSet::new(), "");
        while !matches!(self.peek(), b'}' | 0) {
            let (token, mut known) = (self.token(), None);
            let mut name = unquoted(token);
            if !members.is_empty() || token.len() >= 2 * SHORTEST {
                let key = decode(token)?;
                known = members.remove(&*key);
                if let Some(mut clean) = self.without_secrets(&key, Vec::new()) {
                    // Two tokens of one kind must not become one key.
                    if renamed.contains(&clean) {
                        clean += &renamed.len().to_string();
                    }
                    self.replace(token, &clean)?;
                    renamed.insert(clean);
                    // The key must not come back as the name in a placeholder.
                    name = "";
                }
            }
            // Kubernetes and AWS write `{"name": "DB_PASSWORD", "value": …}`.
            let names_pair = matches!(name, "name" | "Name" | "key" | "Key") && self.peek() == b'"';
            let start = self.at;
            self.value(
                known.unwrap_or_default(),
                if matches!(name, "value" | "Value") { pair_name } else { name },
            )?;
            if names_pair && self.copied <= start {
                pair_name = unquoted(&self.json[start..self.at]);
            }
        }
        Ok(())
    }

    /// Sorts secrets by the key or index that their pointers go on with.
    fn by_member(&mut self, known: Known<'a>) -> BTreeMap<String, Known<'a>> {
        let mut members = BTreeMap::<_, Known>::new();
        for (pointer, secret) in known {
            let Some(pointer) = pointer.strip_prefix('/') else {
                self.missed = Some(secret);
                continue;
            };
            let (key, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
            members.entry(key.replace("~1", "/").replace("~0", "~")).or_default().push((rest, secret));
        }
        members
    }

    fn miss(&mut self, known: Option<&(&str, &'a Secret)>) {
        self.missed = self.missed.or(known.map(|(_, secret)| *secret));
    }

    /// Replaces `spans`, and the secrets that show by their look. Returns nothing if there are none.
    fn without_secrets<'b>(&mut self, text: &'b str, mut spans: Vec<Span<'b>>) -> Option<String> {
        if self.finds_shapes {
            for (bytes, name) in secret_shapes::find(text) {
                spans.push(Span { bytes, name, known: None });
            }
        }
        if spans.is_empty() {
            return None;
        }
        spans.sort_by_key(|span| span.bytes.start);
        blobs::spare(text, &mut spans);
        (!spans.is_empty()).then(|| spans::replace(text, &spans, &mut self.names))
    }

    /// Puts a string in the place of the token that was just read.
    fn replace(&mut self, token: &str, text: &str) -> Result<()> {
        if self.copied == 0 {
            self.clean.reserve(self.json.len() + self.json.len() / 16);
        }
        self.clean.extend(&self.json.as_bytes()[self.copied..self.at - token.len()]);
        self.copied = self.at;
        Ok(serde_json::to_writer(&mut self.clean, text)?)
    }

    /// Passes over what separates tokens, and returns the next byte, or 0 at the end.
    fn peek(&mut self) -> u8 {
        loop {
            match self.json.as_bytes().get(self.at) {
                Some(b',' | b':' | b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                byte => return byte.copied().unwrap_or(0),
            }
        }
    }

    /// Reads a string with its quotes, a number or a word.
    fn token(&mut self) -> &'a str {
        let (bytes, start) = (self.json.as_bytes(), self.at);
        let mut end = start + 1;
        if bytes.get(start) == Some(&b'"') {
            while let Some(byte) = bytes.get(end).filter(|byte| **byte != b'"') {
                end += if *byte == b'\\' { 2 } else { 1 };
            }
            end += 1;
        } else {
            while bytes.get(end).is_some_and(|byte| *byte > b' ' && !matches!(byte, b',' | b']' | b'}')) {
                end += 1;
            }
        }
        self.at = end;
        &self.json[start..end]
    }
}

fn decode(token: &str) -> Result<Cow<'_, str>> {
    Ok(match token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if text.contains('\\') => serde_json::from_str::<String>(token)?.into(),
        text => text.unwrap_or(token).into(),
    })
}

/// A string token without its quotes. Its escapes stay, since a name has none.
fn unquoted(token: &str) -> &str {
    token.get(1..token.len() - 1).unwrap_or_default()
}
