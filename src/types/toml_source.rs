//! Parses and validates TOML that users write, with errors that show the line and suggest a fix.

use std::{borrow::Cow, ops::Range, path::Path};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::anyhow;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    keyword,
    text::{self, ShowPath},
    toml_depth, toml_places,
};

const MAX_KEY_CORRECTIONS: usize = 200;

/// Each corrected key costs another parse, so the bytes that are parsed again are limited too.
const MAX_REPARSED_BYTES: usize = 2 << 20;

/// The most bytes of a message, and of the file's line on each side of the place, that an error shows.
const SHOWN_LIMIT: usize = 1000;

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
        self.check_depth()?;
        let max_corrections = (MAX_REPARSED_BYTES / self.text.len().max(1)).min(MAX_KEY_CORRECTIONS);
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
            let key = &*text::clip(key, 200);
            // If the key differs from a known one only in case, `-` or `_`, correct it and parse again.
            let correct_key = known.iter().find(|correct_key| keyword::same_word(correct_key, key));
            match correct_key.filter(|_| corrections < max_corrections && text.get(span.clone()) == Some(key))
            {
                Some(correct_key) => text.to_mut().replace_range(span, correct_key),
                None => return Err(shown.render(span, &keyword::unknown("key", key, &known))),
            }
            corrections += 1;
        };
        value.check().map_err(|error| self.explain(&error))?;
        Ok(value)
    }

    /// Fails if the text is nested too deeply. Any TOML parser can take a text that passes, whereas one that
    /// does not may overflow the stack.
    pub fn check_depth(self) -> anyhow::Result<()> {
        let Some(span) = toml_depth::first_too_deep(self.text) else { return Ok(()) };
        let limit = toml_depth::LIMIT;
        Err(self.render(span, &format!("this is nested too deeply: the limit is {limit} levels; flatten it")))
    }

    /// Renders a validation error at the deepest of its keys that exists in the file.
    pub fn explain(self, error: &ValidationError) -> anyhow::Error {
        let (span, line_number) = toml_places::find(self.text, &error.keys);
        self.render_on_line(line_number, span, &error.message)
    }

    fn render(self, span: Range<usize>, message: &str) -> anyhow::Error {
        let before = &self.text[..self.text.floor_char_boundary(span.start)];
        self.render_on_line(before.matches('\n').count() + 1, span, message)
    }

    fn render_on_line(self, number: usize, span: Range<usize>, message: &str) -> anyhow::Error {
        let start = self.text.floor_char_boundary(span.start);
        let line_start = self.text[..start].rfind('\n').map_or(0, |at| at + 1);
        let shown_start = self.text.floor_char_boundary(start.saturating_sub(SHOWN_LIMIT)).max(line_start);
        let shown_end = self.text.floor_char_boundary(start + SHOWN_LIMIT);
        let line = self.text[shown_start..shown_end].lines().next().unwrap_or_default();
        let within = |at: usize| line.floor_char_boundary(at.saturating_sub(shown_start));
        let marked = AnnotationKind::Primary.span(within(start)..within(span.end.max(start)));
        let snippet = Snippet::source(line).line_start(number).annotation(marked);
        let group = annotate_snippets::Group::with_level(Level::ERROR).element(snippet);
        let shown = Renderer::plain().render(&[group]);
        let (path, message) = (self.path.shown(), text::one_line(&text::clip(message, SHOWN_LIMIT)));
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Debug, Deserialize)]
    struct Anything(#[expect(dead_code, reason = "only parsing is tested")] serde_json::Value);

    impl Check for Anything {
        fn check(&self) -> Result<(), ValidationError> {
            Ok(())
        }
    }

    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Tree {
        #[serde(default)]
        branch: Vec<Tree>,
    }

    impl Check for Tree {
        fn check(&self) -> Result<(), ValidationError> {
            Ok(())
        }
    }

    fn parse<T: DeserializeOwned + Check>(text: &str) -> Result<T, String> {
        TomlSource { path: Path::new("a.toml"), text }.parse().map_err(|error| error.to_string())
    }

    fn key(parts: usize) -> String {
        vec!["k"; parts].join(".")
    }

    /// Returns each way to write a value that is `levels` deep.
    fn nested(levels: usize) -> [String; 6] {
        let inner = levels - 1;
        [
            format!("{} = 1", key(levels)),
            format!("[{}]", key(levels)),
            format!("k = {}1{}", "[".repeat(inner), "]".repeat(inner)),
            format!("k = {}1{}", "{ a = 1, k = ".repeat(inner), "}".repeat(inner)),
            format!("[{}]\n{} = [{{ {} = 1 }}]", key(20), key(20), key(levels - 41)),
            (1..=levels).map(|parts| format!("[[{}]]\n", key(parts))).collect(),
        ]
    }

    /// Runs `work` on half the stack that a Tokio thread has. An unoptimised build needs the most.
    fn on_small_stack(work: impl FnOnce() + Send + 'static) {
        std::thread::Builder::new().stack_size(1 << 20).spawn(work).unwrap().join().unwrap();
    }

    #[test]
    fn every_parser_takes_the_deepest_text_that_is_allowed() {
        on_small_stack(|| {
            for text in nested(toml_depth::LIMIT) {
                parse::<Anything>(&text).unwrap();
                serde_json::to_value(text.parse::<toml::Table>().unwrap()).unwrap();
                #[cfg(feature = "cli")]
                assert_eq!(text.parse::<toml_edit::DocumentMut>().unwrap().to_string().trim(), text.trim());
            }
        });
    }

    #[test]
    fn one_more_level_is_refused_with_the_line_and_the_limit() {
        for text in nested(toml_depth::LIMIT + 1) {
            let (error, line) = (parse::<Anything>(&text).unwrap_err(), text.lines().count());
            let wanted = format!("a.toml:{line}: this is nested too deeply: the limit is 64 levels");
            assert!(error.starts_with(&wanted), "{error}");
        }
    }

    #[test]
    fn siblings_strings_and_comments_add_no_depth() {
        let (deep, brackets) = (key(60), "[{.".repeat(100));
        let row = |n| {
            format!(
                "[t{n}]\na.{deep} = '{brackets}' # {brackets}\nb = [[1.5], {{ {deep} = 1, b.{deep} = 2 }}]\n"
            )
        };
        parse::<Anything>(&(0..100).map(row).collect::<String>()).unwrap();
    }

    #[test]
    fn a_large_file_gets_few_corrections_of_its_keys() {
        let text = "Branch = [{ BRANCH = [] }] # ";
        assert_eq!(parse::<Tree>(text).unwrap().branch.len(), 1);
        let error = parse::<Tree>(&(text.to_owned() + &"x".repeat(MAX_REPARSED_BYTES / 2))).unwrap_err();
        assert!(error.lines().next().unwrap().contains("BRANCH"), "{error}");
    }

    #[test]
    fn an_error_shows_little_of_a_huge_line() {
        let error = parse::<Tree>(&format!("{} = 1", "k".repeat(50_000))).unwrap_err();
        assert!(error.starts_with("a.toml:1: ") && error.len() < 3 * SHOWN_LIMIT, "{error}");
    }

    proptest! {
        /// The parser recovers from errors and goes on building tables, so malformed text must be safe too.
        #[test]
        fn no_repeated_fragment_overflows_the_stack(pieces in prop::collection::vec(0..12_usize, 1..8)) {
            let long = key(60);
            let words = [&long, &long, "=", "={", "=[", "{", "[", "}", "]", ",", ".", "\n"];
            let text = pieces.into_iter().map(|index| words[index]).collect::<String>().repeat(75);
            on_small_stack(move || drop(parse::<Anything>(&text)));
        }
    }
}
