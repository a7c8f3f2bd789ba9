//! The `secrets` grant: where the values of `[secrets]` stand in a result or an answer.

mod forms;
mod sources;

use std::ops::Range;

use aho_corasick::AhoCorasick;
use serde::Serialize;
use serde_json::Value;

use crate::config::merged::SecretSources;
use forms::Form;

const FINDS_LIMIT: usize = 100;

/// Where one secret stands. `start` and `end` count characters.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Find {
    path: String,
    start: usize,
    end: usize,
    name: String,
    form: Form,
}

/// The known secrets, in all their forms.
#[derive(Default)]
pub struct Known {
    finder: Option<AhoCorasick>,
    /// For each of the finder's patterns, the index of its name, and its form.
    patterns: Vec<(usize, Form)>,
    names: Vec<String>,
    /// Sources that could not be read. With any, a scan cannot be trusted.
    pub unreadable: Vec<String>,
    /// Variables that were listed, and are unset or too short to look for.
    pub skipped: Vec<String>,
}

struct Span {
    bytes: Range<usize>,
    name: usize,
    form: Form,
}

impl Known {
    pub fn load(sources: &SecretSources) -> Self {
        let read = sources::read(sources);
        let mut known = Self::of(read.secrets);
        known.unreadable.extend(read.unreadable);
        Self { skipped: read.skipped, ..known }
    }

    /// From pairs of a name and a value.
    pub fn of(secrets: Vec<(String, String)>) -> Self {
        let mut known = Self::default();
        let mut texts = indexmap::IndexSet::new();
        for (name, value) in secrets {
            for (text, form) in forms::all(&value) {
                if texts.insert(text) {
                    known.patterns.push((known.names.len(), form));
                }
            }
            known.names.push(name);
        }
        if !texts.is_empty() {
            match AhoCorasick::new(&texts) {
                Ok(finder) => known.finder = Some(finder),
                Err(error) => known.unreadable.push(format!("there are too many secrets: {error}")),
            }
        }
        known
    }

    /// Scans every string, number and key. An error means that a hook cannot be told the truth.
    pub fn scan(&self, value: &Value) -> Result<Vec<Find>, String> {
        if let Some(problem) = self.unreadable.first() {
            return Err(problem.clone());
        }
        let mut finds = Vec::new();
        if self.finder.is_some() {
            self.scan_into(value, &mut String::new(), &mut finds)?;
        }
        Ok(finds)
    }

    fn scan_into(&self, value: &Value, path: &mut String, finds: &mut Vec<Find>) -> Result<(), String> {
        let mut below = |step: &str, inner: &Value| {
            let length = path.len();
            path.extend(["/", &step.replace('~', "~0").replace('/', "~1")]);
            self.scan_into(inner, path, finds).map(|()| path.truncate(length))
        };
        match value {
            Value::String(text) => self.scan_text(text, path, finds),
            Value::Number(number) => self.scan_text(&number.to_string(), path, finds),
            Value::Array(items) => {
                (0_usize..).zip(items).try_for_each(|(index, item)| below(&index.to_string(), item))
            }
            Value::Object(fields) => {
                fields.iter().try_for_each(|(key, field)| match self.spans(key, 1).first() {
                    Some(span) => Err(format!("the secret {} stands in a key", self.names[span.name])),
                    None => below(key, field),
                })
            }
            Value::Null | Value::Bool(_) => Ok(()),
        }
    }

    fn scan_text(&self, text: &str, path: &str, finds: &mut Vec<Find>) -> Result<(), String> {
        let (mut byte, mut character) = (0, 0);
        for Span { bytes, name, form } in self.spans(text, FINDS_LIMIT + 1) {
            character += text[byte..bytes.start].chars().count();
            byte = bytes.start;
            let end = character + text[bytes].chars().count();
            finds.push(Find {
                path: path.to_owned(),
                start: character,
                end,
                name: self.names[name].clone(),
                form,
            });
        }
        match finds.len() > FINDS_LIMIT {
            true => Err(format!("known secrets stand in more than {FINDS_LIMIT} places")),
            false => Ok(()),
        }
    }

    /// In order of their start. Stops early only once there are at least `enough`.
    fn spans(&self, text: &str, enough: usize) -> Vec<Span> {
        let Some(finder) = &self.finder else { return Vec::new() };
        let found_in = |text: &str, wanted: fn(Form) -> bool| {
            let mut spans: Vec<Span> = Vec::new();
            // Matches come in order of their end, so one that holds others comes after them.
            for found in finder.find_overlapping_iter(text) {
                let (name, form) = self.patterns[found.pattern()];
                if wanted(form) {
                    keep_outermost(&mut spans, Span { bytes: found.range(), name, form });
                }
                if spans.len() > enough.saturating_mul(4) {
                    break;
                }
            }
            spans
        };
        let mut spans = found_in(text, |_| true);
        if text.contains('\n') {
            // `base64` and `xxd` wrap their lines in the middle of a value.
            let wrapped = found_in(&text.replace(['\r', '\n'], ""), Form::is_wrapped);
            spans.extend(forms::rewrap(text, wrapped));
        }
        spans.sort_by_key(|span| (span.bytes.end, std::cmp::Reverse(span.bytes.start)));
        let mut outermost = Vec::new();
        spans.into_iter().for_each(|span| keep_outermost(&mut outermost, span));
        outermost
    }

    /// The text with each secret's name in its place, for logs and for messages to the person.
    pub fn redact(&self, text: &str) -> String {
        let (mut clean, mut done) = (String::new(), 0);
        for span in self.spans(text, usize::MAX) {
            clean.push_str(text.get(done..span.bytes.start).unwrap_or_default());
            clean.extend(["[secret:", &self.names[span.name], "]"]);
            done = span.bytes.end;
        }
        clean + &text[done..]
    }

    /// As [`Self::redact`], for a value written as JSON, whose escapes would hide a wrapped secret.
    pub fn redact_json(&self, value: &Value) -> String {
        let mut value = value.clone();
        let mut left = vec![&mut value];
        while let Some(next) = left.pop() {
            match next {
                Value::String(text) => *text = self.redact(text),
                Value::Array(items) => left.extend(items),
                Value::Object(fields) => left.extend(fields.values_mut()),
                _ => {}
            }
        }
        // Keys and numbers are left.
        self.redact(&value.to_string())
    }
}

/// Adds a span that ends no earlier than the others, unless it lies in one; drops those that lie in it.
fn keep_outermost(spans: &mut Vec<Span>, new: Span) {
    if spans.last().is_some_and(|last| last.bytes.start <= new.bytes.start && new.bytes.end <= last.bytes.end)
    {
        return;
    }
    while spans.pop_if(|last| new.bytes.start <= last.bytes.start).is_some() {}
    spans.push(new);
}
