//! Text from a stranger, made safe to keep and to show.

use std::borrow::Cow;

/// The most text that one answer of a hook may carry.
pub const HOOK_TEXT_LIMIT: usize = 16 * 1024;

pub const CUT_MARK: &str = "… [truncated]";

/// Cuts at a character so that the text and its mark fit in `limit` bytes.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let end = text.floor_char_boundary(limit.saturating_sub(CUT_MARK.len()));
    format!("{}{CUT_MARK}", &text[..end]).into()
}

/// Keeps both ends, where a tool's output usually says what it ran and how that went.
pub fn clip_middle(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}{}{}", &text[..head], gap(tail - head), &text[tail..]).into()
}

/// What stands where the middle of a text was dropped.
pub fn gap(bytes: usize) -> String {
    format!("\n[… {bytes} bytes left out …]\n")
}

/// Whether a character could move a terminal's cursor, end a line, or reorder text.
pub fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes out what could move a terminal's cursor or reorder its text. Keeps newlines and tabs.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            '\r' => {}
            c if steers(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    shown
}

/// As [`printable`], on one line, so that the text cannot pass for a line of the host's.
pub fn one_line(text: &str) -> String {
    printable(text.trim()).replace(['\n', '\t'], " ")
}

/// One line that ends as a sentence does.
pub fn sentence(text: &str) -> String {
    let mut line = one_line(text);
    if !line.ends_with(['.', '!', '?']) {
        line.push('.');
    }
    line
}

/// `1 hook`, `2 hooks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `1,234,567`.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_falls_between_characters_and_fits_the_limit() {
        for limit in 20..40 {
            let text = "é€😀".repeat(20);
            let cut = clip(&text, limit);
            assert!(cut.len() <= limit && cut.ends_with(CUT_MARK), "{cut}");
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
