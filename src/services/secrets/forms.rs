//! Generates the encodings in which a secret is searched for. Escapes are not among them, because
//! [`views`](super::views) undoes those in the text.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use serde::Serialize;

/// Shorter base64 would be found by chance in any image.
const SHORTEST_BASE64: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Plain,
    Base64,
    Hex,
    Url,
}

/// Returns every encoding of a value. If two are identical, the earlier one decides which form is reported.
pub fn all(value: &str) -> Vec<(String, Form)> {
    let mut forms = vec![
        (value.to_owned(), Form::Plain),
        (value.split_ascii_whitespace().collect(), Form::Plain),
        (value.replace(' ', "+"), Form::Url),
        (hex::encode(value), Form::Hex),
        (hex::encode_upper(value), Form::Hex),
    ];
    for text in base64(value.as_bytes()).filter(|text| text.len() >= SHORTEST_BASE64) {
        forms.extend([(text.replace('+', "-").replace('/', "_"), Form::Base64), (text, Form::Base64)]);
    }
    forms
}

/// Returns the base64 of the value on its own, and at each of the three alignments that it can have inside
/// longer data. The latter omit the characters that also depend on neighboring bytes.
fn base64(value: &[u8]) -> impl Iterator<Item = String> {
    let inside = (0..3).map(|offset: usize| {
        let text = STANDARD_NO_PAD.encode([&[0; 2][..offset], value].concat());
        text.get((offset * 4).div_ceil(3)..(offset + value.len()) * 4 / 3).unwrap_or_default().to_owned()
    });
    [STANDARD.encode(value), STANDARD_NO_PAD.encode(value)].into_iter().chain(inside)
}
