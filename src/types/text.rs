//! Truncates, escapes and decodes untrusted text, so that it is safe to store and display.

use std::{borrow::Cow, path::Path};

/// The maximum length of the text in a hook's answer, in bytes.
pub const HOOK_TEXT_LIMIT: usize = 16 * 1024;

pub const TRUNCATION_MARKER: &str = "… [truncated]";

/// Truncates at a character boundary, so that the text and the `TRUNCATION_MARKER` after it fit in `limit` bytes.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let end = text.floor_char_boundary(limit.saturating_sub(TRUNCATION_MARKER.len()));
    format!("{}{TRUNCATION_MARKER}", &text[..end]).into()
}

/// Drops the middle of a long text. The two ends of a tool's output usually say what ran and how it went.
pub fn clip_middle(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}{}{}", &text[..head], gap(tail - head), &text[tail..]).into()
}

/// Returns the marker that replaces the dropped middle of a text.
pub fn gap(bytes: usize) -> String {
    format!("\n[… {bytes} bytes left out …]\n")
}

/// Checks whether a character could move a terminal's cursor, end a line, or reorder text.
pub fn is_control_or_bidi(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes the characters that could move a terminal's cursor or reorder its text. Newlines and tabs are
/// kept, and carriage returns are dropped.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            '\r' => {}
            c if is_control_or_bidi(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    shown
}

/// Escapes text like [`printable`] and puts it on one line, so that it cannot imitate a line of hookcage's
/// own output.
pub fn one_line(text: &str) -> String {
    printable(text.trim()).replace(['\n', '\t'], " ")
}

/// Formats text like [`one_line`], and adds a full stop if it has no closing punctuation.
pub fn sentence(text: &str) -> String {
    let mut line = one_line(text);
    if !line.ends_with(['.', '!', '?']) {
        line.push('.');
    }
    line
}

/// Formats a number with its noun, as in `1 hook` or `2 hooks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Formats a number with thousands separators, as in `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Decodes a text file: UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
        return Err(format!("line {line} is not {}; save the file as UTF-8", encoding.name()));
    }
    // Some tools add a second byte order mark.
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Turns each carriage return that ends a line by itself into a newline. CRLF stays as it is.
pub fn without_bare_cr(text: &str) -> String {
    text.split("\r\n").map(|part| part.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n")
}

/// Formats a path for a message. Use it instead of `Path::display`, through which a folder's name could forge a
/// line of hookcage's output.
pub trait ShowPath {
    fn shown(&self) -> String;
}

impl ShowPath for Path {
    fn shown(&self) -> String {
        let escape =
            |c: char| if is_control_or_bidi(c) { c.escape_default().to_string() } else { c.to_string() };
        self.to_string_lossy().chars().map(escape).collect()
    }
}

/// Checks whether a word is in a list of words that are separated by spaces.
pub fn among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_falls_between_characters_and_fits_the_limit() {
        for limit in 20..40 {
            let text = "é€😀".repeat(20);
            let cut = clip(&text, limit);
            assert!(cut.len() <= limit && cut.ends_with(TRUNCATION_MARKER), "{cut}");
        }
    }

    #[test]
    fn a_byte_order_mark_picks_the_encoding_and_is_dropped() {
        for bytes in [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"] {
            assert_eq!(decode(bytes).as_deref(), Ok("é"));
        }
    }

    #[test]
    fn malformed_text_is_refused_with_its_line() {
        assert_eq!(decode(b"a\nb\xe9\n").unwrap_err(), "line 2 is not UTF-8; save the file as UTF-8");
        assert_eq!(decode(b"\xff\xfe\0\xd8").unwrap_err(), "line 1 is not UTF-16LE; save the file as UTF-8");
    }

    #[test]
    fn only_a_bare_carriage_return_becomes_a_newline() {
        assert_eq!(without_bare_cr("a\rb\r\nc\n\r"), "a\nb\r\nc\n\n");
    }

    #[test]
    fn escapes_and_direction_marks_are_written_out() {
        assert_eq!(one_line("a\x1b[2J\r\nb\u{202e}\u{9b}"), r"a\u{1b}[2J b\u{202e}\u{9b}");
    }
}
