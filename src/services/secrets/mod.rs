//! Implements the `secrets` grant: finds the values of `[secrets]` in a result or an answer, and redacts
//! them.

mod forms;
pub mod sources;

use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::Value;

use crate::{config::merged::SecretSources, types::text::TRUNCATION_MARKER};
use forms::{Form, Span};

const FINDS_LIMIT: usize = 100;

/// The limit on the total bytes of all encoded secrets. It is far below the size at which building the
/// Aho-Corasick finder fails.
const TEXTS_LIMIT: usize = 64 << 20;

/// The text length up to which searching for each form in turn is faster than building the finder.
const SHORT_TEXT: usize = 512;

/// The shortest prefix of a secret that is redacted at the end of a truncated text.
const SHORTEST_PREFIX: usize = 4;

/// The location of one secret in a JSON value. `start` and `end` count characters.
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
    /// The automaton for `texts`. It is built on first use, since building it takes longer than a hook call.
    finder: OnceLock<Option<AhoCorasick>>,
    /// For each entry of `texts`, its index in `names` and its form.
    patterns: Vec<(usize, Form)>,
    names: Vec<String>,
    /// Errors for the sources that could not be read. If there are any, a scan would be incomplete and fails.
    pub unreadable: Vec<String>,
    /// The listed environment variables that are unset or too short to search for.
    pub skipped: Vec<String>,
    /// The listed files that do not exist, and so hold no secrets.
    pub missing: Vec<std::path::PathBuf>,
}

impl KnownSecrets {
    pub fn load(sources: &SecretSources) -> Self {
        let read = sources::read(sources);
        let mut known = Self::of(read.secrets);
        known.unreadable.extend(read.unreadable);
        Self { skipped: read.skipped, missing: read.missing, ..known }
    }

    /// Builds the set from `(name, value)` pairs.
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

    /// Returns each secret's name with the placeholder that replaces its value in redacted text.
    pub fn placeholders(&self) -> impl Iterator<Item = (&str, String)> {
        self.names.iter().map(|name| (name.as_str(), mark(name)))
    }

    /// Scans every string, number and key. Fails if it cannot give the hook a complete list of the secrets.
    pub fn scan(&self, value: &Value) -> Result<Vec<Find>, String> {
        if let Some(problem) = self.unreadable.first() {
            return Err(problem.clone());
        }
        let mut finds = Vec::new();
        if !self.texts.is_empty() {
            // Build the finder now. A value may hold so many short strings that searching each one without it
            // would be slower.
            self.finder();
            self.scan_into(value, &mut String::new(), &mut finds)?;
        }
        Ok(finds)
    }

    fn scan_into(&self, value: &Value, path: &mut String, finds: &mut Vec<Find>) -> Result<(), String> {
        let mut scan_child = |step: &str, inner: &Value| {
            let length = path.len();
            path.extend(["/", &step.replace('~', "~0").replace('/', "~1")]);
            self.scan_into(inner, path, finds).map(|()| path.truncate(length))
        };
        match value {
            Value::String(text) => self.scan_text(text, path, finds),
            Value::Number(number) => self.scan_text(&number.to_string(), path, finds),
            Value::Array(items) => {
                (0_usize..).zip(items).try_for_each(|(index, item)| scan_child(&index.to_string(), item))
            }
            Value::Object(fields) => {
                fields.iter().try_for_each(|(key, field)| match self.spans(key, 1).first() {
                    Some(span) => Err(format!("the secret {} stands in a key", self.names[span.name])),
                    None => scan_child(key, field),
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
        if finds.len() > FINDS_LIMIT {
            Err(format!("known secrets stand in more than {FINDS_LIMIT} places"))
        } else {
            Ok(())
        }
    }

    fn finder(&self) -> Option<&AhoCorasick> {
        self.finder.get_or_init(|| AhoCorasick::new(&self.texts).ok()).as_ref()
    }

    /// Returns the matches in `text`, ordered by start. Stops early only once it has at least `enough`.
    fn spans(&self, text: &str, enough: usize) -> Vec<Span> {
        let is_short = text.len() <= SHORT_TEXT && self.finder.get().is_none() && !text.contains('\n');
        if self.texts.is_empty() || is_short && !self.texts.iter().any(|form| text.contains(form)) {
            return Vec::new();
        }
        let Some(finder) = self.finder() else { return Vec::new() };
        let found_in = |text: &str, wanted: fn(Form) -> bool| {
            let mut spans: Vec<Span> = Vec::new();
            // Matches are ordered by their end, so a match that contains others comes after them.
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
        for span in spans {
            keep_outermost(&mut outermost, span);
        }
        outermost
    }

    /// Replaces each secret with a placeholder that names it, for logs and for messages to the user.
    pub fn redact(&self, text: &str) -> String {
        let (mut clean, mut done) = (String::new(), 0);
        for span in self.spans(text, usize::MAX) {
            clean.push_str(text.get(done..span.bytes.start).unwrap_or_default());
            clean += &mark(&self.names[span.name]);
            done = span.bytes.end;
        }
        let rest = &text[done..];
        match rest.strip_suffix(TRUNCATION_MARKER).and_then(|kept| Some((kept, self.truncated_secret(kept)?)))
        {
            Some((kept, (length, name))) => {
                clean + &kept[..kept.len() - length] + &mark(name) + TRUNCATION_MARKER
            }
            None => clean + rest,
        }
    }

    /// Finds the longest prefix of a secret at the end of a truncated text. Returns the prefix's length and
    /// the secret's name.
    fn truncated_secret(&self, text: &str) -> Option<(usize, &str)> {
        let prefixes = self.texts.iter().zip(&self.patterns).filter_map(|(form, (name, _))| {
            let fits = |length: &usize| form.get(..*length).is_some_and(|prefix| text.ends_with(prefix));
            Some(((SHORTEST_PREFIX..form.len().min(text.len() + 1)).rfind(fits)?, &*self.names[*name]))
        });
        prefixes.max()
    }

    /// Applies [`Self::redact`] to every string, key and number of a value.
    pub fn redact_value(&self, value: &mut Value) {
        let mut pending = Vec::from_iter((!self.texts.is_empty()).then_some(value));
        while let Some(next) = pending.pop() {
            match next {
                Value::String(text) => *text = self.redact(text),
                Value::Number(number) if !self.spans(&number.to_string(), 1).is_empty() => {
                    *next = self.redact(&number.to_string()).into();
                }
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => {
                    *fields = std::mem::take(fields)
                        .into_iter()
                        .map(|(key, field)| (self.redact(&key), field))
                        .collect();
                    pending.extend(fields.values_mut());
                }
                _ => {}
            }
        }
    }

    /// Redacts a value and then serializes it. In the other order, JSON escapes would hide a line-wrapped
    /// secret.
    pub fn redact_json(&self, value: &Value) -> String {
        let mut value = value.clone();
        self.redact_value(&mut value);
        value.to_string()
    }
}

fn mark(name: &str) -> String {
    format!("[secret:{name}]")
}

/// Adds a span unless another contains it, and removes the spans that it contains. `new` must end no earlier
/// than the others.
fn keep_outermost(spans: &mut Vec<Span>, new: Span) {
    if spans.last().is_some_and(|last| last.bytes.start <= new.bytes.start && new.bytes.end <= last.bytes.end)
    {
        return;
    }
    while spans.pop_if(|last| new.bytes.start <= last.bytes.start).is_some() {}
    spans.push(new);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_of_a_secret_is_redacted_only_where_the_text_was_truncated() {
        let known = KnownSecrets::of(vec![("KEY".to_owned(), "hunter2-hunter3".to_owned())]);
        assert_eq!(
            known.redact(&format!("key: hunter2{TRUNCATION_MARKER}")),
            format!("key: [secret:KEY]{TRUNCATION_MARKER}")
        );
        assert_eq!(known.redact("key: hunter2"), "key: hunter2");
    }
}
