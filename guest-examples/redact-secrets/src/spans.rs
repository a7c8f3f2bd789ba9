//! The parts of one string that are secret, and their replacement.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use hookcage_sdk::Secret;

use crate::placeholder;

pub struct Span<'a> {
    pub bytes: Range<usize>,
    pub name: &'a str,
    /// The host's report, if it is a known secret.
    pub known: Option<&'a Secret>,
}

/// The host counts characters. One pass over the text turns all of its positions into bytes.
pub fn of_known<'a>(text: &str, secrets: &[(&str, &'a Secret)]) -> Vec<Span<'a>> {
    let mut bytes: BTreeMap<usize, usize> =
        secrets.iter().flat_map(|(_, secret)| [(secret.start, 0), (secret.end, 0)]).collect();
    let (mut rest, mut passed) = (text.chars(), 0);
    for (position, byte) in &mut bytes {
        if *position > passed {
            rest.nth(position - passed - 1);
        }
        (*byte, passed) = (text.len() - rest.as_str().len(), *position);
    }
    let span = |secret: &'a Secret| Span {
        bytes: bytes[&secret.start]..bytes[&secret.end],
        name: &secret.name,
        known: Some(secret),
    };
    secrets.iter().map(|(_, secret)| span(secret)).filter(|span| !span.bytes.is_empty()).collect()
}

/// Spans that overlap or touch become one placeholder. `spans` are in the order of their starts.
pub fn replace(text: &str, spans: &[Span], names: &mut BTreeSet<String>) -> String {
    let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
    let mut spans = spans.iter().peekable();
    while let Some(first) = spans.next() {
        // The user's own name for a secret says most. A token's kind is found after its label, and wins the tie.
        let rank = |span: &Span| (span.known.is_some(), span.bytes.len());
        let (mut best, mut end) = (first, first.bytes.end);
        while let Some(span) = spans.next_if(|span| span.bytes.start <= end) {
            end = end.max(span.bytes.end);
            if rank(span) >= rank(best) {
                best = span;
            }
        }
        let name = placeholder::name(best.name);
        clean.extend([&text[done..first.bytes.start], "[redacted:", &name, "]"]);
        names.insert(name);
        done = end;
    }
    clean + &text[done..]
}
