//! Decodes the escapes of terminals, string literals and URLs, and maps findings back to the encoded text.

use super::{
    bytes::{self, at, rest, skip, skip_at_most},
    finding::{Finding, Name},
};

const ESC: u8 = 0x1b;
/// The first byte of a box-drawing character.
const BOX: u8 = 0xe2;

#[derive(Clone, Copy)]
pub enum Encoding {
    /// Colours and other control sequences, and the backslash escapes of JSON and most languages.
    Terminal,
    Percent,
}

struct Escape {
    start: usize,
    end: usize,
    /// What it stands for. A colour stands for nothing.
    byte: Option<u8>,
}

impl Encoding {
    /// The decoded text, unless there is nothing to decode.
    pub fn decode(self, text: &[u8]) -> Option<Vec<u8>> {
        let mut next = Some(self.next_escape(text, 0)?);
        let (mut decoded, mut done) = (Vec::with_capacity(text.len()), 0);
        while let Some(escape) = next {
            if done < escape.start {
                decoded.extend_from_slice(&text[done..escape.start]);
            }
            if let Some(byte) = escape.byte {
                decoded.push(byte);
            }
            done = escape.end;
            next = self.next_escape(text, done);
        }
        decoded.extend_from_slice(&text[done..]);
        Some(decoded)
    }

    /// Turns positions in the decoded text into positions in `text`. Decoding again saves the memory of a map.
    pub fn map_back(self, text: &[u8], findings: &mut [Finding]) {
        let mut positions = Vec::new();
        for Finding { range, name, .. } in findings {
            positions.extend([(&mut range.start, true), (&mut range.end, false)]);
            if let Name::At(range) = name {
                positions.extend([(&mut range.start, true), (&mut range.end, false)]);
            }
        }
        positions.sort_unstable_by_key(|(position, is_start)| (**position, *is_start));
        let (mut next, mut removed) = (self.next_escape(text, 0), 0);
        for (position, is_start) in positions {
            // A colour at either edge of a range stays outside it.
            while let Some(Escape { start, end, byte }) = next
                && start - removed < *position + usize::from(is_start && byte.is_none())
            {
                removed += end - start - usize::from(byte.is_some());
                next = self.next_escape(text, end);
            }
            *position += removed;
        }
    }

    fn next_escape(self, text: &[u8], mut from: usize) -> Option<Escape> {
        loop {
            let start = match self {
                Self::Terminal => next_introducer(text, from),
                Self::Percent => skip(text, from, |byte| byte != b'%'),
            };
            let escape = match *text.get(start)? {
                b'%' => hex_byte(text, start + 1).map(|byte| (start + 3, Some(byte))),
                ESC => Some(control_sequence(text, start + 1)),
                b'^' if rest(text, start).starts_with(b"^[[") => Some(control_sequence(text, start + 2)),
                b'^' if rest(text, start).starts_with(b"^M$") => Some((start + 3, Some(b'\r'))),
                b'^' => None,
                // The lines of a table are read as their ASCII forms.
                BOX => match rest(text, start + 1) {
                    [0x94, 0x82 | 0x83, ..] => Some((start + 3, Some(b'|'))),
                    [0x94, _, ..] => Some((start + 3, Some(b'-'))),
                    _ => None,
                },
                _ => {
                    from = skip(text, start, |byte| byte == b'\\');
                    backslash_escape(text, from, from - start)
                }
            };
            if let Some((end, byte)) = escape {
                return Some(Escape { start, end, byte });
            }
            from = from.max(start + 1);
        }
    }
}

/// The next byte that may start an escape. Most text has none, so eight bytes are tested at once.
#[inline(always)]
fn next_introducer(text: &[u8], mut from: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(chunk) = rest(text, from).first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        // A backslash and a caret differ in one bit.
        let (escapes, carets) = (word ^ (ONES * ESC as u64), (word | (ONES * 2)) ^ (ONES * b'^' as u64));
        let boxes = word ^ (ONES * BOX as u64);
        let zeros = (boxes.wrapping_sub(ONES) & !boxes)
            | (escapes.wrapping_sub(ONES) & !escapes)
            | (carets.wrapping_sub(ONES) & !carets);
        if zeros & (ONES * 0x80) != 0 {
            return from + (zeros & (ONES * 0x80)).trailing_zeros() as usize / 8;
        }
        from += 8;
    }
    skip(text, from, |byte| !matches!(byte, ESC | BOX | b'\\' | b'^'))
}

/// The end and meaning of what follows `count` backslashes. Each level of JSON within JSON doubles them.
fn backslash_escape(text: &[u8], from: usize, count: usize) -> Option<(usize, Option<u8>)> {
    let byte = match rest(text, from) {
        [b'n' | b'r', ..] => bytes::ESCAPED_NEWLINE,
        [b't', ..] => bytes::ESCAPED_TAB,
        [b'/', ..] => b'/',
        [b'"', ..] if count == 1 => bytes::ESCAPED_QUOTE,
        [b'"', ..] if count % 2 == 1 => bytes::TWICE_ESCAPED_QUOTE,
        [b'\'', ..] if count % 2 == 1 => bytes::ESCAPED_APOSTROPHE,
        [b'e' | b'E', b'[', ..] => return Some(control_sequence(text, from + 1)),
        [b'0', b'3', b'3', ..] | [b'x', b'1', b'b' | b'B', ..] => {
            return Some(control_sequence(text, from + 3));
        }
        [b'u', b'0', b'0', ..] => {
            return match hex_byte(text, from + 3)? {
                ESC => Some(control_sequence(text, from + 5)),
                b'"' => Some((from + 5, Some(bytes::ESCAPED_QUOTE))),
                byte => byte.is_ascii().then_some((from + 5, Some(byte))),
            };
        }
        _ => return None,
    };
    Some((from + 1, Some(byte)))
}

/// The end and meaning of what follows an ESC. A sequence that moves the cursor parts two words, as a space does.
fn control_sequence(text: &[u8], from: usize) -> (usize, Option<u8>) {
    match at(text, from) {
        b'[' => {
            let last = skip_at_most(text, from + 1, 64, |byte| matches!(byte, b'0'..=b'?'));
            match at(text, last) {
                b'm' | b'K' | b'h' | b'l' => (last + 1, None),
                b'@'..=b'~' => (last + 1, Some(b' ')),
                _ => (last, Some(b' ')),
            }
        }
        b'(' | b')' if at(text, from + 1).is_ascii_alphanumeric() => (from + 2, None),
        // The text of a title or a link is searched like any other.
        b']' | b'\\' => (from + 1, Some(b' ')),
        _ => (from, Some(b' ')),
    }
}

fn hex_byte(text: &[u8], from: usize) -> Option<u8> {
    let digit = |position| char::from(at(text, position)).to_digit(16);
    u8::try_from(digit(from)? * 16 + digit(from + 1)?).ok()
}
