//! The `secrets` grant: where the values of `[secrets]` stand in a result or an answer.

mod forms;
pub mod sources;

use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::Value;

use crate::{config::merged::SecretSources, types::text::CUT_MARK};
use forms::{Form, Span};

const FINDS_LIMIT: usize = 100;

/// Of all forms together, in bytes. It keeps the finder far below the size at which building it fails.
const TEXTS_LIMIT: usize = 64 << 20;

/// In a text up to this long, looking for each form in turn is quicker than building the finder.
const SHORT_TEXT: usize = 512;

/// The shortest beginning of a secret that is taken out before a cut.
const SHORTEST_STUMP: usize = 4;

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
pub struct KnownSecrets {
    texts: IndexSet<String>,
    /// Built at first need, since that takes longer than a hook call.
    finder: OnceLock<Option<AhoCorasick>>,
    /// For each of the texts, the index of its name, and its form.
    patterns: Vec<(usize, Form)>,
    names: Vec<String>,
    /// Sources that could not be read. With any, a scan cannot be trusted.
    pub unreadable: Vec<String>,
    /// Variables that were listed, and are unset or too short to look for.
    pub skipped: Vec<String>,
}

impl KnownSecrets {
    pub fn load(sources: &SecretSources) -> Self {
        let read = sources::read(sources);
        let mut known = Self::of(read.secrets);
        known.unreadable.extend(read.unreadable);
        Self { skipped: read.skipped, ..known }
    }

    /// From pairs of a name and a value.
    pub fn of(secrets: Vec<(String, String)>) -> Self {
        let mut known = Self::default();
        for (name, value) in secrets {
            for (text, form) in forms::all(&value) {
                if known.texts.insert(text) {
                    known.patterns.push((known.names.len(), form));
                }
            }
            known.names.push(name);
        }
        if known.texts.iter().map(String::len).sum::<usize>() > TEXTS_LIMIT {
            return Self {
                unreadable: vec!["there are too many secrets; list fewer".to_owned()],
                ..Self::default()
            };
        }
        known
    }

    /// Each name, with what stands in its secret's place after redaction.
    pub fn marks(&self) -> impl Iterator<Item = (&str, String)> {
        self.names.iter().map(|name| (name.as_str(), mark(name)))
    }

    /// Scans every string, number and key. An error means that a hook cannot be told the truth.
    pub fn scan(&self, value: &Value) -> Result<Vec<Find>, String> {
        if let Some(problem) = self.unreadable.first() {
            return Err(problem.clone());
        }
        let mut finds = Vec::new();
        if !self.texts.is_empty() {
            // A value may hold any number of short strings.
            self.finder();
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

    fn finder(&self) -> Option<&AhoCorasick> {
        self.finder.get_or_init(|| AhoCorasick::new(&self.texts).ok()).as_ref()
    }

    /// In order of their start. Stops early only once there are at least `enough`.
    fn spans(&self, text: &str, enough: usize) -> Vec<Span> {
        let is_short = text.len() <= SHORT_TEXT && self.finder.get().is_none() && !text.contains('\n');
        if self.texts.is_empty() || is_short && !self.texts.iter().any(|form| text.contains(form)) {
            return Vec::new();
        }
        let Some(finder) = self.finder() else { return Vec::new() };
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
            clean += &mark(&self.names[span.name]);
            done = span.bytes.end;
        }
        let rest = &text[done..];
        match rest.strip_suffix(CUT_MARK).and_then(|kept| Some((kept, self.stump(kept)?))) {
            Some((kept, (length, name))) => clean + &kept[..kept.len() - length] + &mark(name) + CUT_MARK,
            None => clean + rest,
        }
    }

    /// The longest beginning of a secret with which a text that was cut ends, and the secret's name.
    fn stump(&self, text: &str) -> Option<(usize, &str)> {
        let stumps = self.texts.iter().zip(&self.patterns).filter_map(|(form, (name, _))| {
            let fits = |length: &usize| form.get(..*length).is_some_and(|stump| text.ends_with(stump));
            Some(((SHORTEST_STUMP..form.len().min(text.len() + 1)).rfind(fits)?, &*self.names[*name]))
        });
        stumps.max()
    }

    /// As [`Self::redact`], for every string, key and number of a value.
    pub fn redact_value(&self, value: &mut Value) {
        let mut left = Vec::from_iter((!self.texts.is_empty()).then_some(value));
        while let Some(next) = left.pop() {
            match next {
                Value::String(text) => *text = self.redact(text),
                Value::Number(number) if !self.spans(&number.to_string(), 1).is_empty() => {
                    *next = self.redact(&number.to_string()).into();
                }
                Value::Array(items) => left.extend(items),
                Value::Object(fields) => {
                    *fields = std::mem::take(fields)
                        .into_iter()
                        .map(|(key, field)| (self.redact(&key), field))
                        .collect();
                    left.extend(fields.values_mut());
                }
                _ => {}
            }
        }
    }

    /// As [`Self::redact`], for a value written as JSON, whose escapes would hide a wrapped secret.
    pub fn redact_json(&self, value: &Value) -> String {
        let mut value = value.clone();
        self.redact_value(&mut value);
        value.to_string()
    }
}

fn mark(name: &str) -> String {
    format!("[secret:{name}]")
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
