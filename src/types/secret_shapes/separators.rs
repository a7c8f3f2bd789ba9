//! What stands between a secret's name and its value.

use std::ops::Range;

use super::{
    bytes::{
        at, before, is_any_of, is_blank, is_in_name, is_line_end, is_quote, is_space, previous_word, rest,
        skip_at_most, skip_back, skip_line_prefix, starts_with_ignore_case,
    },
    labels::Label,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// `NAME=value`, and others in which nothing but a value can follow.
    Equals,
    /// `name = value`
    SpacedEquals,
    /// `name: value`
    Colon,
    /// `<name>value</name>`
    Element,
    /// `--name value`, or two columns.
    Blanks,
    /// `password value` in `.netrc`, or `ENV NAME value`.
    Directive,
}

/// The syntax that follows a label, and where its value starts.
pub fn separator(text: &[u8], label: &Label) -> Option<(Syntax, usize)> {
    let blanks = |from| skip_at_most(text, from, 200, is_blank);
    let opening = before(text, label.start);
    // The name may be in quotes, in an index or in bold.
    let is_bold = at(text, label.name.end + 1) == b'*' && at(text, label.name.end) != b' ';
    let mut end = label.name.end;
    if is_quote(at(text, end)) && (is_quote(opening) || matches!(opening, b' ' | b'/' | b':')) {
        end += 1 + usize::from(at(text, end + 1) == b']');
    } else if is_bold {
        end = skip_at_most(text, end, 2, |byte| byte == b'*');
    }
    let next = blanks(end);
    match rest(text, next) {
        [b'=', b'=', ..] | [b':', b':', ..] => None,
        [b'=', b'>', ..] | [b':' | b'?', b'=', ..] => Some((Syntax::SpacedEquals, blanks(next + 2))),
        [b'=', ..] if next == end => Some((Syntax::Equals, next + 1)),
        [b'=', ..] => Some((Syntax::SpacedEquals, blanks(next + 1))),
        [b':', b'*', b'*', ..] if is_bold => Some((Syntax::Colon, blanks(next + 3))),
        // A list such as `!PSK:!SRP`, an ARN and a test's verdict name no value.
        [b':', after, ..]
            if opening == b'!'
                || (before(text, label.name.start) == b':'
                    && is_in_name(*after)
                    && text[label.name.clone()] == *b"secret")
                || text[label.name.clone()] == *b"PASS" =>
        {
            None
        }
        // In `https://token:x@host` the rule for URLs knows where the password ends.
        [b':', ..] if text[..label.start].ends_with(b"://") => None,
        [b':', ..] => Some(after_colon(text, blanks(next + 1))),
        [b'i', b's', b':', b' ', ..] => Some((Syntax::Colon, next + 4)),
        [b'>', ..] if opening == b'<' => Some((Syntax::Element, next + 1)),
        _ => value_of_pair(text, label, next)
            .or_else(|| (next > end).then(|| after_blanks(text, label, end..next))?),
    }
}

fn after_colon(text: &[u8], start: usize) -> (Syntax, usize) {
    // A YAML block has its value on the next line.
    let marker = skip_at_most(text, start, 2, |byte| matches!(byte, b'|' | b'>' | b'-'));
    if marker > start && is_line_end(at(text, marker)) {
        return (Syntax::Colon, skip_line_prefix(text, skip_at_most(text, marker, 2, is_line_end)));
    }
    // A type may stand between the name and the value.
    let type_end = skip_at_most(text, start, 12, |byte| byte.is_ascii_alphabetic() || byte == b'&');
    if type_end > start && rest(text, type_end).starts_with(b" = ") && is_quote(at(text, type_end + 3)) {
        return (Syntax::SpacedEquals, type_end + 3);
    }
    (Syntax::Colon, start)
}

fn after_blanks(text: &[u8], label: &Label, blanks: Range<usize>) -> Option<(Syntax, usize)> {
    let name = &text[label.name.clone()];
    if label.is_flag || (label.is_capitals && name == b"PASSWORD" && at(text, blanks.end) == b'\'') {
        return (at(text, blanks.end) != b'-').then_some((Syntax::Blanks, blanks.end));
    }
    let indentation = label.indentation(text);
    if indentation.is_some() && is_any_of(name, &["requirepass", "masterauth"]) {
        return Some((Syntax::Directive, blanks.end));
    }
    let previous = previous_word(text, label.start);
    if label.is_capitals && is_any_of(&text[previous.clone()], &["env", "setenv", "setx", "-x", "-gx"]) {
        return Some((Syntax::Directive, blanks.end));
    }
    if name == b"password" && is_in_netrc(text, previous, blanks.end) {
        return Some((Syntax::Directive, blanks.end));
    }
    if at(text, blanks.end) == b'|' {
        let start = skip_at_most(text, blanks.end + 1, 200, is_blank);
        // In `'password' | 'radio'` the bar joins two types.
        return (start > blanks.end + 1 && !is_quote(at(text, start))).then_some((Syntax::Blanks, start));
    }
    (indentation.is_some() && text[blanks.clone()] != *b" ").then_some((Syntax::Blanks, blanks.end))
}

/// Whether `machine NAME` or `login NAME` comes before, and nothing but another entry after the value.
fn is_in_netrc(text: &[u8], mut word: Range<usize>, value: usize) -> bool {
    let end = skip_at_most(text, value, 200, |byte| !is_space(byte));
    // A struct in Go has `login string`.
    if text[value..end] == *b"string" {
        return false;
    }
    let next = skip_at_most(text, end, 8, is_blank);
    if !is_line_end(at(text, next))
        && !["login ", "machine ", "account "]
            .iter()
            .any(|key| starts_with_ignore_case(rest(text, next), key))
    {
        return false;
    }
    // A line number may stand between them.
    (0..2).any(|_| {
        word = previous_word(text, word.start);
        text[word.clone()].ends_with(b"login") || text[word.clone()].ends_with(b"machine")
    })
}

/// The value of `name: X` and `value: y` in Kubernetes, of `key="X" value="y"` in XML, and of `define('X', 'y')`.
fn value_of_pair(text: &[u8], label: &Label, next: usize) -> Option<(Syntax, usize)> {
    let is_punctuation = |byte| is_quote(byte) || is_blank(byte) || matches!(byte, b':' | b'=' | b'>' | b'(');
    let path = skip_back(text, label.start, 100, |byte| is_in_name(byte) || byte == b'/');
    let key_end = skip_back(text, path, 6, is_punctuation);
    let key = &text[skip_back(text, key_end, 16, |byte| byte.is_ascii_alphabetic())..key_end];
    let mut position = next + usize::from(at(text, next) == b',');
    if is_any_of(key, &["define", "setenv", "putenv", "setheader", "setproperty"]) {
        let start = skip_at_most(text, position, 2, is_blank);
        return (position > next && is_quote(at(text, start))).then_some((Syntax::SpacedEquals, start));
    }
    if !is_any_of(key, &["name", "key", "parameterkey"]) {
        return None;
    }
    if rest(text, position).starts_with(b"</") {
        position = skip_at_most(text, position, 8, |byte| byte != b'>') + 1;
    }
    // AWS puts the type between the two.
    for _ in 0..2 {
        position = skip_at_most(text, position, 200, is_blank);
        if is_line_end(at(text, position)) {
            position = skip_line_prefix(text, skip_at_most(text, position, 2, is_line_end).min(text.len()));
        }
        let start = skip_at_most(text, position, 1, |byte| is_quote(byte) || byte == b'<');
        let end = skip_at_most(text, start, 16, |byte| byte.is_ascii_alphabetic());
        let (word, mark) = (text.get(start..end)?, end + usize::from(is_quote(at(text, end))));
        if is_any_of(word, &["value", "parametervalue", "string"]) {
            return match at(text, mark) {
                b'>' => Some((Syntax::Element, mark + 1)),
                b':' | b'=' => Some((Syntax::Directive, skip_at_most(text, mark + 1, 8, is_blank))),
                _ => None,
            };
        }
        if !is_any_of(word, &["type"]) {
            return None;
        }
        position = skip_at_most(text, end, 40, |byte| byte != b',' && !is_line_end(byte));
        position += usize::from(at(text, position) == b',');
    }
    None
}
