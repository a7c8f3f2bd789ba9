//! Decides whether the value under a secret's name is a secret.

use std::ops::Range;

use super::{
    bytes::{is_any_of, is_space, starts_with_ignore_case},
    finding::{Confidence, Finding, Name},
    labels::Label,
    names::Kind,
    values,
};

/// The least that a value must look like to be taken for a secret.
#[derive(Clone, Copy)]
pub enum Bar {
    /// Anything but a placeholder.
    Any,
    /// A word that is no type and no example.
    Word,
    /// Letters with digits or signs.
    Mixed,
    Random,
}

/// The finding for a value, if it clears the bar.
pub fn judge(text: &[u8], label: &Label, range: Range<usize>, bar: Bar) -> Option<Finding> {
    let value = &text[range.start..range.end.min(range.start + 256)];
    let is_random = values::looks_random(value);
    // People do choose `secret123`, so in a config file only a bare name counts as an example.
    let may_be_example = match bar {
        Bar::Any => false,
        Bar::Word => (values::is_identifier(value) || label.is_flag) && !is_mixed(value),
        Bar::Mixed | Bar::Random => true,
    };
    let clears = is_random
        || match bar {
            Bar::Any => true,
            Bar::Word => {
                value.len() >= 4
                    && !is_version(value)
                    && value.iter().any(u8::is_ascii_alphanumeric)
                    && !values::is_type(value)
            }
            Bar::Mixed => is_mixed(value) && (label.kind == Kind::Password || !is_setting_name(value)),
            Bar::Random => false,
        };
    if !clears
        || values::is_placeholder(value)
        || values::is_location(value)
        || (may_be_example && values::is_example(value))
    {
        return None;
    }
    let name = &text[label.name.clone()];
    let is_header = starts_with_ignore_case(name, "x-") || is_any_of(name, &["api-key", "private-token"]);
    let confidence = match (is_header, is_random) {
        (true, _) => Confidence::Token,
        (false, true) => Confidence::Random,
        (false, false) => Confidence::Named,
    };
    Some(Finding { range, name: Name::At(label.name.clone()), confidence })
}

pub fn is_mixed(value: &[u8]) -> bool {
    let has = |accepts: fn(&u8) -> bool| value.iter().any(accepts);
    value.len() >= 6
        && has(u8::is_ascii_alphabetic)
        && (has(u8::is_ascii_digit) || has(|byte| matches!(byte, b'!' | b'@' | b'#' | b'^')))
        && !has(|byte| is_space(*byte))
        && !values::is_primitive(value)
}

/// A package may be called `pbkdf2-password`.
fn is_version(value: &[u8]) -> bool {
    value.contains(&b'.')
        && value.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'^' | b'~' | b'>' | b'='))
}

/// A constant such as `CLIENT_KEY = "storage_v1_client"` holds the key of a map.
fn is_setting_name(value: &[u8]) -> bool {
    values::is_identifier(value) && value.iter().filter(|byte| matches!(byte, b'_' | b'.')).count() >= 2
}
