//! Generates the encodings in which a secret can appear: plain, JSON-escaped, base64, hex and URL-encoded.

use std::ops::Range;

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Plain,
    Base64,
    Hex,
    Url,
}

impl Form {
    /// Returns whether tools commonly wrap this encoding across lines.
    pub fn is_wrapped(self) -> bool {
        matches!(self, Self::Base64 | Self::Hex)
    }
}

/// The characters escaped by RFC 3986, Python's `quote`, `encodeURIComponent` and HTML forms, and by encoders
/// that escape everything but letters and digits.
const URL_SETS: [&AsciiSet; 5] = {
    const COMMON: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    const STRICT: &AsciiSet = &COMMON.remove(b'~');
    const SCRIPT: &AsciiSet = &STRICT.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');
    [STRICT, &STRICT.remove(b'/'), SCRIPT, &COMMON.remove(b'*'), NON_ALPHANUMERIC]
};

/// Returns every encoding of a value. If two are identical, the earlier one decides which form is reported.
pub fn all(value: &str) -> Vec<(String, Form)> {
    let quoted = serde_json::Value::from(value).to_string();
    let mut forms =
        vec![(value.to_owned(), Form::Plain), (quoted[1..quoted.len() - 1].to_owned(), Form::Plain)];
    for text in base64(value.as_bytes()) {
        forms.extend([(text.replace('+', "-").replace('/', "_"), Form::Base64), (text, Form::Base64)]);
    }
    forms.extend([(hex::encode(value), Form::Hex), (hex::encode_upper(value), Form::Hex)]);
    for set in URL_SETS {
        let pieces = || utf8_percent_encode(value, set);
        let lower = pieces()
            .map(|piece| if piece.starts_with('%') { piece.to_lowercase() } else { piece.to_owned() });
        for text in [pieces().collect::<String>(), lower.collect()] {
            forms.extend([(text.replace("%20", "+"), Form::Url), (text, Form::Url)]);
        }
    }
    forms
}

/// Returns the base64 of the value on its own, and at each of the three alignments that it can have inside
/// longer data. The latter omit the characters that also depend on neighboring bytes.
fn base64(value: &[u8]) -> Vec<String> {
    let inside = (0..3).map(|offset: usize| {
        let text = STANDARD_NO_PAD.encode([&[0; 2][..offset], value].concat());
        text[(offset * 4).div_ceil(3)..(offset + value.len()) * 4 / 3].to_owned()
    });
    [STANDARD.encode(value), STANDARD_NO_PAD.encode(value)].into_iter().chain(inside).collect()
}

/// Maps spans that were found in `text` with its line breaks removed back to offsets in `text` itself.
pub fn rewrap(text: &str, mut spans: Vec<Span>) -> Vec<Span> {
    let kept = || text.bytes().enumerate().filter(|(_, byte)| !b"\r\n".contains(byte)).map(|(at, _)| at);
    // Both the starts and the ends are in increasing order, so one pass finds each.
    let (mut starts, mut ends) = (kept().enumerate(), kept().enumerate());
    spans.retain_mut(|span| {
        let start = starts.find(|(index, _)| *index == span.bytes.start);
        let last = ends.find(|(index, _)| *index + 1 == span.bytes.end);
        start.zip(last).map(|((_, start), (_, last))| span.bytes = start..last + 1).is_some()
    });
    spans
}

pub struct Span {
    pub bytes: Range<usize>,
    pub name: usize,
    pub form: Form,
}
