//! Finds secrets by their look: tokens, private keys, credentials, and values whose names say that they are secret.
//!
//! The `redact-secrets` hook compiles this folder as a crate of its own, so it uses nothing but `std`. Every search
//! takes time in proportion to its text, and its tables are built by the compiler.

mod assignments;
mod bars;
mod bytes;
mod catalogue;
mod commands;
mod escapes;
mod finding;
mod headers;
mod labels;
mod names;
mod private_keys;
mod scanner;
mod separators;
mod tables;
#[cfg(test)]
mod tests;
mod tokens;
mod triggers;
mod urls;
mod values;

use std::ops::Range;

use finding::{Confidence, Name};

/// The byte ranges of the secrets in `text`, each with a name for its placeholder. Ranges may overlap.
pub fn find(text: &str) -> Vec<(Range<usize>, &str)> {
    find_at_least(text, Confidence::Named)
}

/// As [`find`], but only tokens, private keys, passwords in URLs and credential headers.
pub fn find_tokens(text: &str) -> Vec<(Range<usize>, &str)> {
    find_at_least(text, Confidence::Token)
}

/// As [`find_tokens`], with the named values that look random.
pub fn find_tokens_and_random_values(text: &str) -> Vec<(Range<usize>, &str)> {
    find_at_least(text, Confidence::Random)
}

/// Returns the text with `[redacted]` in the place of each secret, for a hook that sends it somewhere.
#[allow(dead_code, reason = "only bundled hooks use it")]
pub fn without_secrets(text: &str) -> String {
    let mut found = find(text);
    found.sort_by_key(|(range, _)| range.start);
    let (mut clean, mut done) = (String::new(), 0);
    for (range, _) in found {
        clean.extend(text.get(done..range.start).into_iter().flat_map(|before| [before, "[redacted]"]));
        done = done.max(range.end);
    }
    clean + &text[done..]
}

/// The byte ranges of `value` that are secret because it is the value of the JSON member `key`.
pub fn find_in_member(key: &str, value: &str) -> Vec<Range<usize>> {
    // A real quote in the value must not end it.
    let quote = [bytes::TWICE_ESCAPED_QUOTE];
    let member = [b"\"", key.as_bytes(), b"\": ", &quote, value.as_bytes(), &quote].concat();
    let start = member.len() - value.len() - 1;
    let mut findings = Vec::new();
    if let Some(label) = labels::Label::around(&member, key.len(), &mut 0) {
        assignments::find(&member, &label, &mut 0, &mut findings);
    }
    let ranges = findings.into_iter().filter(|finding| finding.range.start >= start);
    ranges
        .map(|finding| finding.range.start - start..finding.range.end - start)
        .filter(|range| value.get(range.clone()).is_some())
        .collect()
}

/// Whether a variable, setting or header of this name holds a secret: `DB_PASSWORD` does, and `TOKEN_URL` does not.
pub fn is_secret_name(name: &str) -> bool {
    names::classify(name.as_bytes()).is_some()
}

/// Whether a value stands for no secret, as `${TOKEN}`, `<your key>`, `****` and `[redacted:NAME]` do.
pub fn is_placeholder(value: &str) -> bool {
    values::is_placeholder(value.as_bytes())
}

fn find_at_least(text: &str, least: Confidence) -> Vec<(Range<usize>, &str)> {
    let mut spans = Vec::new();
    for finding in scanner::scan(text.as_bytes()) {
        if finding.confidence < least || is_within_placeholder(text.as_bytes(), finding.range.start) {
            continue;
        }
        let Range { mut start, mut end } = finding.range;
        while !text.is_char_boundary(start) {
            start -= 1;
        }
        while !text.is_char_boundary(end) {
            end += 1;
        }
        let name = match finding.name {
            Name::Kind(kind) => kind,
            // A colour may lie within the name.
            Name::At(range) => {
                text.get(range).filter(|name| name.bytes().all(bytes::is_in_name)).unwrap_or("secret")
            }
        };
        spans.push((start..end, name));
    }
    spans
}

fn is_within_placeholder(text: &[u8], position: usize) -> bool {
    let is_in_name = |byte| bytes::is_in_name(byte) || byte == b'/';
    let opening = &text[..bytes::skip_back(text, position, 100, is_in_name)];
    (opening.ends_with(b"[redacted:") || opening.ends_with(b"[secret:"))
        && bytes::at(text, bytes::skip_at_most(text, position, 100, is_in_name)) == b']'
}
