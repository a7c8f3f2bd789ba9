//! Parses and validates TOML that users write, with errors that show the line and suggest a fix.

use std::{borrow::Cow, ops::Range, path::Path};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::anyhow;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use toml::de::{DeTable, DeValue};

use super::{keyword, text};

/// Validates the rules that deserialization alone does not enforce.
pub trait Check {
    fn check(&self) -> Result<(), ValidationError>;
}

/// A validation message, with the path of keys that leads to the invalid value.
#[derive(Debug)]
pub struct ValidationError {
    pub keys: Vec<String>,
    pub message: String,
}

impl ValidationError {
    /// Creates an error at `key`, or at the value itself if `key` is empty.
    pub fn at(key: &str, message: impl Into<String>) -> Self {
        Self { keys: Vec::new(), message: message.into() }.under(key)
    }

    /// Prepends the parent's `key` to the error's path.
    pub fn under(mut self, key: &str) -> Self {
        if !key.is_empty() {
            self.keys.insert(0, key.to_owned());
        }
        self
    }
}

/// The version of the file format. Only version 1 exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "u64", into = "u64")]
pub struct Version;

impl TryFrom<u64> for Version {
    type Error = String;

    fn try_from(number: u64) -> Result<Self, String> {
        match number {
            1 => Ok(Self),
            _ => Err(format!("this hookcage reads version 1, not {number}; upgrade hookcage, or write 1")),
        }
    }
}

impl From<Version> for u64 {
    fn from(_: Version) -> u64 {
        1
    }
}

/// The text of a TOML file, with the path to show in errors.
#[derive(Clone, Copy)]
pub struct TomlSource<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl TomlSource<'_> {
    pub fn parse<T: DeserializeOwned + Check>(self) -> anyhow::Result<T> {
        const MAX_KEY_CORRECTIONS: usize = 200;
        let mut text = Cow::Borrowed(self.text);
        let mut corrections = 0;
        let value: T = loop {
            let error = match toml::from_str(&text) {
                Ok(value) => break value,
                Err(error) => error,
            };
            let span = error.span().unwrap_or(0..0);
            let shown = TomlSource { text: &text, ..self };
            let Some((key, known)) = unknown_key(error.message()) else {
                let hint = hint_for_common_mistake(&text, span.clone(), error.message());
                return Err(shown.render(span, &hint.unwrap_or_else(|| reword_serde_error(error.message()))));
            };
            // If the key differs from a known one only in case, `-` or `_`, correct it and parse again.
            let correct_key = known.iter().find(|correct_key| keyword::same_word(correct_key, key));
            match correct_key
                .filter(|_| corrections < MAX_KEY_CORRECTIONS && text.get(span.clone()) == Some(key))
            {
                Some(correct_key) => text.to_mut().replace_range(span, correct_key),
                None => return Err(shown.render(span, &keyword::unknown("key", key, &known))),
            }
            corrections += 1;
        };
        value.check().map_err(|error| self.explain(&error))?;
        Ok(value)
    }

    /// Renders a validation error at the deepest of its keys that exists in the file.
    pub fn explain(self, error: &ValidationError) -> anyhow::Error {
        let Ok(root) = DeTable::parse(self.text) else {
            return self.render(0..0, &error.message);
        };
        let root = DeValue::Table(root.into_inner());
        let (mut value, mut span) = (&root, 0..0);
        for key in &error.keys {
            let inner = match value {
                DeValue::Table(table) => table
                    .iter()
                    .find(|(name, _)| keyword::same_word(name.get_ref(), key))
                    .map(|(_, inner)| inner),
                DeValue::Array(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
                _ => None,
            };
            let Some(inner) = inner else { break };
            (value, span) = (inner.get_ref(), inner.span());
        }
        self.render(span, &error.message)
    }

    fn render(self, span: Range<usize>, message: &str) -> anyhow::Error {
        let start = self.text.floor_char_boundary(span.start);
        let line_start = self.text[..start].rfind('\n').map_or(0, |at| at + 1);
        let number = self.text[..line_start].matches('\n').count() + 1;
        let line = self.text[line_start..].lines().next().unwrap_or_default();
        let within = |at: usize| line.floor_char_boundary(at.saturating_sub(line_start));
        let marked = AnnotationKind::Primary.span(within(start)..within(span.end.max(start)));
        let snippet = Snippet::source(line).line_start(number).annotation(marked);
        let group = annotate_snippets::Group::with_level(Level::ERROR).element(snippet);
        let shown = Renderer::plain().render(&[group]);
        let (path, message) = (self.path.display(), text::one_line(message));
        anyhow!("{path}:{number}: {message}\n{}", text::printable(&shown))
    }
}

/// Splits serde's "unknown field `a`, expected `b` or `c`" into its names.
fn unknown_key(message: &str) -> Option<(&str, Vec<&str>)> {
    let (key, known) = message.strip_prefix("unknown field `")?.split_once("`, ")?;
    Some((key, known.split('`').skip(1).step_by(2).collect()))
}

/// Suggests a fix for a common mistake that the parser's own message does not explain.
fn hint_for_common_mistake(text: &str, span: Range<usize>, message: &str) -> Option<String> {
    let (before, rest) = text.split_at_checked(span.start)?;
    let line = text[before.rfind('\n').map_or(0, |at| at + 1)..].lines().next()?;
    let marked = rest.get(..span.len())?;
    let bare = marked.trim_matches(['"', '\'']);
    let is_plain_value = bare.parse::<u64>().is_ok() || bare.parse::<bool>().is_ok();
    Some(if message.contains("map, expected a sequence") && marked.starts_with('[') {
        format!("there may be several of these, so write [{marked}]")
    } else if message.starts_with("invalid type: string") && is_plain_value && !message.contains("sequence") {
        format!("write {bare} without quotes")
    } else if marked.starts_with(['“', '”', '‘', '’', '„']) {
        "write straight quotes, like \"this\"".to_owned()
    } else if line.starts_with("```") {
        "this is a Markdown fence; remove the line".to_owned()
    } else {
        let invisible = line.chars().find(|c| c.is_whitespace() && !c.is_ascii() || *c == '\u{200b}')?;
        let hint = format!("this line has the invisible character U+{:04X}", u32::from(invisible));
        format!("{}; {hint}, so type its spaces again", reword_serde_error(message))
    })
}

/// Replaces serde's terms in an error message with words that a config's author knows.
fn reword_serde_error(message: &str) -> String {
    match message.strip_prefix("missing field ") {
        Some(key) => format!("{key} is missing; add it"),
        None => message
            .replace("a sequence", "a list in [ ]")
            .replace("a boolean", "true or false")
            .replace("expected struct", "expected a table of")
            .replace("expected u64", "expected a whole number, 0 or more")
            .replace("expected u32", "expected a whole number, 0 or more"),
    }
}
