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

/// Decodes a text file as editors save them: UTF-8 or UTF-16, with or without byte order marks.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| "it is broken UTF-16; save it as UTF-8".to_owned())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let good = &bytes[..error.utf8_error().valid_up_to()];
            let line = good.iter().filter(|byte| **byte == b'\n').count() + 1;
            format!("line {line} is not UTF-8; save the file as UTF-8")
        })?,
    };
    Ok(match text.starts_with('\u{feff}') {
        true => text.trim_start_matches('\u{feff}').to_owned(),
        false => text,
    })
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
    fn escapes_and_direction_marks_are_written_out() {
        assert_eq!(one_line("a\x1b[2J\r\nb\u{202e}\u{9b}"), r"a\u{1b}[2J b\u{202e}\u{9b}");
    }
}
