//! Classes of bytes, and steps over text whose escapes are decoded.

use std::ops::Range;

// An escaped character is decoded to a control byte of its own, since `\"` does not close a `"`.
pub const ESCAPED_QUOTE: u8 = 0x01;
pub const TWICE_ESCAPED_QUOTE: u8 = 0x02;
pub const ESCAPED_APOSTROPHE: u8 = 0x03;
pub const ESCAPED_NEWLINE: u8 = 0x0b;
pub const ESCAPED_TAB: u8 = 0x0c;

#[inline(always)]
pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`' | ESCAPED_QUOTE | TWICE_ESCAPED_QUOTE | ESCAPED_APOSTROPHE)
}

#[inline(always)]
pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | ESCAPED_TAB)
}

/// `env -0` and `/proc/PID/environ` end their lines with a zero.
#[inline(always)]
pub fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r' | 0 | ESCAPED_NEWLINE)
}

#[inline(always)]
pub fn is_space(byte: u8) -> bool {
    is_blank(byte) || is_line_end(byte)
}

#[inline(always)]
pub fn is_in_name(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'.')
}

#[inline(always)]
pub fn is_base64(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'+' | b'/')
}

/// The byte at a position. The text ends as a line does.
#[inline(always)]
pub fn at(text: &[u8], position: usize) -> u8 {
    text.get(position).copied().unwrap_or(b'\n')
}

/// The byte before a position. The text starts as a line does.
#[inline(always)]
pub fn before(text: &[u8], position: usize) -> u8 {
    at(text, position.wrapping_sub(1))
}

/// The end of the run of accepted bytes that starts at `from`.
#[inline(always)]
pub fn skip(text: &[u8], mut from: usize, accepts: impl Fn(u8) -> bool) -> usize {
    while from < text.len() && accepts(text[from]) {
        from += 1;
    }
    from
}

/// As [`skip`], over at most `limit` bytes.
#[inline(always)]
pub fn skip_at_most(text: &[u8], from: usize, limit: usize, accepts: impl Fn(u8) -> bool) -> usize {
    skip(&text[..text.len().min(from + limit)], from, accepts)
}

/// The start of the run of at most `limit` accepted bytes that ends at `end`.
#[inline(always)]
pub fn skip_back(text: &[u8], end: usize, limit: usize, accepts: impl Fn(u8) -> bool) -> usize {
    let (mut start, least) = (end, end.saturating_sub(limit));
    while start > least && accepts(text[start - 1]) {
        start -= 1;
    }
    start
}

/// The text from a position on, which may lie past its end.
#[inline(always)]
pub fn rest(text: &[u8], from: usize) -> &[u8] {
    text.get(from..).unwrap_or_default()
}

/// The word that ends before the spaces at `end`.
pub fn previous_word(text: &[u8], end: usize) -> Range<usize> {
    let end = skip_back(text, end, 40, is_space);
    skip_back(text, end, 80, |byte| !is_space(byte))..end
}

/// Passes over what `cat -n`, `grep -n` and `diff` put before a line, and over its indentation.
pub fn skip_line_prefix(text: &[u8], start: usize) -> usize {
    let mut position = skip_at_most(text, start, 200, is_blank);
    let word = skip_at_most(text, position, 200, |byte| is_in_name(byte) || byte == b'/');
    let digits = skip_at_most(text, position, 9, |byte| byte.is_ascii_digit());
    if digits > position && rest(text, digits).starts_with("→".as_bytes()) {
        position = digits + "→".len();
    } else if digits > position && matches!(at(text, digits), b'\t' | ESCAPED_TAB | b':' | b'-' | b'|') {
        position = digits + 1;
    } else if at(text, word) == b':' {
        let number = skip_at_most(text, word + 1, 9, |byte| byte.is_ascii_digit());
        if number > word + 1 && at(text, number) == b':' {
            position = number + 1;
        } else if text[position..word].iter().any(|byte| matches!(byte, b'/' | b'.' | b'_')) {
            position = word + 1;
        }
    } else if let Some(dash) = text[position..word].iter().rposition(|byte| *byte == b'-')
        && before(text, position + dash).is_ascii_digit()
        && before(text, skip_back(text, position + dash, 9, |byte| byte.is_ascii_digit())) == b'-'
    {
        position += dash + 1;
    }
    skip_at_most(text, position, 200, |byte| is_blank(byte) || matches!(byte, b'+' | b'-' | b'<' | b'>'))
}

/// The length is compared first, which keeps a search through a list cheap.
pub fn is_any_of(word: &[u8], words: &[&str]) -> bool {
    words.iter().any(|one| one.len() == word.len() && word.eq_ignore_ascii_case(one.as_bytes()))
}

pub fn starts_with_ignore_case(text: &[u8], prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

/// Whether `text` holds `part`, which is in lower case, in either case.
pub fn contains(text: &[u8], part: &str) -> bool {
    let first = part.as_bytes()[0] | 0x20;
    (0..text.len()).any(|start| text[start] | 0x20 == first && starts_with_ignore_case(&text[start..], part))
}

/// The inside of the quotes that open at `opening`. A value that was cut short ends with its line.
pub fn inside_quotes(text: &[u8], opening: usize) -> Range<usize> {
    let quote = text[opening];
    opening + 1..skip(text, opening + 1, |byte| byte != quote && byte != b'\n')
}
