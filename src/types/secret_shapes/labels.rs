//! A secret's name as it stands in a text, with what comes before it.

use std::ops::Range;

use super::{
    bytes::{
        ESCAPED_TAB, at, before, is_any_of, is_blank, is_in_name, is_line_end, is_quote, skip, skip_back,
    },
    names::{self, Kind},
};

const LONGEST_NAME: usize = 100;

pub struct Label {
    pub name: Range<usize>,
    pub kind: Kind,
    /// Where it starts, with the dashes of a flag, or a section as in `Db:Password`.
    pub start: usize,
    pub is_flag: bool,
    /// Whether it is written as an environment variable is.
    pub is_capitals: bool,
}

impl Label {
    /// The label that has a byte at `position`. Moves `read` to the end of that word in any case.
    pub fn around(text: &[u8], position: usize, read: &mut usize) -> Option<Self> {
        let end = skip(text, position, is_in_name);
        *read = end;
        let next = at(text, end);
        if !(matches!(next, b'=' | b':' | b'>' | b'<' | b',' | b'|' | b'*' | b'\n' | b'\r')
            || is_blank(next)
            || is_quote(next))
        {
            return None;
        }
        let mut start = skip_back(text, position, LONGEST_NAME, is_in_name);
        if end - start > LONGEST_NAME || before(text, end) == b'.' {
            return None;
        }
        // `grep -n -C` prints `file-12-` before a line.
        if let Some(dash) =
            (start + 1..position).rfind(|dash| text[*dash] == b'-' && text[dash - 1].is_ascii_digit())
            && !before(text, skip_back(text, dash, 9, |byte| byte.is_ascii_digit())).is_ascii_alphabetic()
        {
            start = dash + 1;
        }
        let name = skip(&text[..end], start, |byte| matches!(byte, b'-' | b'.'))..end;
        let (word, is_flag) = (&text[name.clone()], text[start..name.start] == *b"--");
        let is_in_query = next == b'=' && matches!(before(text, start), b'?' | b'&' | b';');
        let kind = match names::classify(word) {
            // ODBC
            None if is_in_query && is_any_of(word, &["pwd"]) => Kind::Password,
            None if is_in_query && is_any_of(word, SIGNED_URL_PARAMETERS) => Kind::Ambiguous,
            // A person writes `API key: …`.
            None | Some(Kind::Ambiguous)
                if before(text, start) == b' ' && is_any_of(word, &["key", "token"]) =>
            {
                let qualifier = skip_back(text, start - 1, 16, |byte| byte.is_ascii_alphabetic());
                match names::qualified(&text[qualifier..start - 1])? {
                    Kind::Ambiguous if word.len() == "key".len() => return None,
                    kind => kind,
                }
            }
            kind => kind?,
        };
        if matches!(before(text, start), b':') && start > 1 && text[start - 2].is_ascii_alphabetic() {
            start = skip_back(text, start, LONGEST_NAME, |byte| {
                is_in_name(byte) || matches!(byte, b':' | b'/' | b'$')
            });
        }
        Some(Self { is_capitals: !word.iter().any(u8::is_ascii_lowercase), name, kind, start, is_flag })
    }

    /// How many spaces indent the label, if it is the first word on its line, apart from a line number or a marker.
    pub fn indentation(&self, text: &[u8]) -> Option<usize> {
        let start = skip_back(text, self.start, 64, |byte| byte == b' ');
        let is_first = match before(text, start) {
            b'\t' | ESCAPED_TAB if !before(text, start - 1).is_ascii_digit() => return Some(8),
            b'\t' | ESCAPED_TAB | b'+' | b'-' | b'<' | b'>' | b'|' => {
                let marker = skip_back(text, start, 3, |byte| matches!(byte, b'+' | b'-' | b'<' | b'>'));
                marker == start || !before(text, marker).is_ascii_alphabetic() && before(text, marker) != b'='
            }
            b':' => {
                let place = &text
                    [skip_back(text, start - 1, 200, |byte| is_in_name(byte) || byte == b'/')..start - 1];
                start == self.start || place.iter().any(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'/'))
            }
            // The last byte of the arrow after a line number.
            0x92 => true,
            byte => is_line_end(byte) || (is_quote(byte) && start == self.start),
        };
        is_first.then_some(self.start - start)
    }
}

const SIGNED_URL_PARAMETERS: &[&str] = &["sig", "signature", "x-amz-signature", "x-goog-signature", "key"];
