//! Undoes the formatting that tools put inside a value: line wraps, colours, escapes and dumps.

use std::ops::Range;

/// A way to read a text.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    /// The text without white space and terminal escapes, and with the escapes of JSON, URLs and HTML decoded.
    Unescaped,
    /// The bytes that the lines of `xxd`, `hexdump` or `od` stand for.
    Dump,
}

/// Receives the bytes of a view, piece by piece, with the range of the text that each piece comes from. A piece
/// as long as its range is a copy of it.
type Sink<'a> = &'a mut dyn FnMut(&[u8], Range<usize>);

impl View {
    fn walk(self, text: &[u8], sink: Sink) {
        match self {
            Self::Unescaped => unescape(text, sink),
            Self::Dump => undump(text, sink),
        }
    }

    pub fn of(self, text: &[u8]) -> Vec<u8> {
        let mut view = Vec::new();
        self.walk(text, &mut |bytes, _| view.extend_from_slice(bytes));
        view
    }

    /// Turns ranges of the view into the ranges of the text that they come from.
    pub fn trace_back<'a>(self, text: &[u8], ranges: impl Iterator<Item = &'a mut Range<usize>>) {
        let edges = ranges.flat_map(|Range { start, end }| [(*start, false, start), (*end - 1, true, end)]);
        let mut edges: Vec<_> = edges.collect();
        edges.sort_by_key(|(at, ..)| std::cmp::Reverse(*at));
        let mut passed = 0;
        self.walk(text, &mut |bytes, source| {
            while let Some((at, is_end, edge)) = edges.pop_if(|(at, ..)| *at < passed + bytes.len()) {
                *edge = match (bytes.len() == source.len(), is_end) {
                    (true, _) => source.start + at - passed + usize::from(is_end),
                    (false, false) => source.start,
                    (false, true) => source.end,
                };
            }
            passed += bytes.len();
        });
    }
}

fn unescape(text: &[u8], sink: Sink) {
    let (mut copied, mut at) = (0, 0);
    while at < text.len() {
        let escape = match text[at] {
            b' ' | b'\t' | b'\n' | b'\r' | 0x0c | 0 => Some((1, None)),
            0x1b => terminal_escape(&text[at..]).map(|length| (length, None)),
            b'\\' | b'%' | b'&' => character_escape(&text[at..]).map(|(length, bytes)| (length, Some(bytes))),
            _ => None,
        };
        let Some((length, decoded)) = escape else {
            at += 1;
            continue;
        };
        if copied < at {
            sink(&text[copied..at], copied..at);
        }
        if let Some((bytes, count)) = decoded.filter(|(bytes, _)| !bytes[0].is_ascii_whitespace()) {
            sink(&bytes[..count], at..at + length);
        }
        at += length;
        copied = at;
    }
    sink(&text[copied..], copied..text.len());
}

/// Returns the length of a control sequence such as a colour.
fn terminal_escape(text: &[u8]) -> Option<usize> {
    let parameters = text.strip_prefix(b"\x1b[")?;
    Some(3 + parameters.iter().take(32).position(|byte| (0x40..0x7f).contains(byte))?)
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    let digit = |sum: u32, byte: &u8| sum.checked_mul(radix)?.checked_add(char::from(*byte).to_digit(radix)?);
    digits.iter().try_fold(0, digit).filter(|_| !digits.is_empty())
}

/// Returns the length of the escape at the start of `text`, and the bytes that it stands for with their count.
fn character_escape(text: &[u8]) -> Option<(usize, ([u8; 4], usize))> {
    let byte = |length: usize, byte: u8| Some((length, ([byte, 0, 0, 0], 1)));
    let character = |length: usize, code: u32| {
        let mut bytes = [0; 4];
        let count = char::from_u32(code)?.encode_utf8(&mut bytes).len();
        Some((length, (bytes, count)))
    };
    match text {
        [b'%', rest @ ..] => byte(3, number(rest.get(..2)?, 16)? as u8),
        [b'&', rest @ ..] => {
            let name = &rest[..rest.iter().take(10).position(|byte| *byte == b';')?];
            let code = match name {
                b"amp" => '&'.into(),
                b"lt" => '<'.into(),
                b"gt" => '>'.into(),
                b"quot" => '"'.into(),
                b"apos" => '\''.into(),
                [b'#', b'x' | b'X', digits @ ..] => number(digits, 16)?,
                [b'#', digits @ ..] => number(digits, 10)?,
                _ => return None,
            };
            character(name.len() + 2, code)
        }
        // JSON inside JSON doubles the backslashes.
        [b'\\', b'\\', b'\\', escaped @ (b'/' | b'"'), ..] => byte(4, *escaped),
        [b'\\', b'\\', b'/', ..] => byte(3, b'/'),
        [b'\\', b'u', rest @ ..] => character(6, number(rest.get(..4)?, 16)?),
        [b'\\', b'x', rest @ ..] => byte(4, number(rest.get(..2)?, 16)? as u8),
        [b'\\', b'n' | b'r' | b't', ..] => byte(2, b' '),
        [b'\\', escaped, ..] if !escaped.is_ascii_alphanumeric() => byte(2, *escaped),
        _ => None,
    }
}

/// Each piece is a whole line, so that the column with the same bytes as text is hidden too.
fn undump(text: &[u8], sink: Sink) {
    let (mut start, mut bytes) = (0, Vec::new());
    for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
        let line = &text[start..end];
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let offset = line.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
        let data = &line[offset..];
        let is_dump = offset >= 4 && matches!(data, [b':', b' ', ..] | [b' ', ..]);
        if is_dump && (characters(data, &mut bytes).is_some() || hex_groups(data, &mut bytes).is_some()) {
            sink(&bytes, start + offset + 1..start + line.len());
        }
        start = end + 1;
    }
}

/// Reads the cells of `od -c` and `hexdump -c`, which are four columns wide.
fn characters(data: &[u8], bytes: &mut Vec<u8>) -> Option<()> {
    bytes.clear();
    for cell in data.chunks(4) {
        bytes.push(match cell {
            [b' ', b' ', b' ', byte] => *byte,
            b"  \\n" => b'\n',
            b"  \\r" => b'\r',
            b"  \\t" => b'\t',
            [b' ', b' ', b'\\', _] => 0,
            [b' ', octal @ ..] if octal.len() == 3 => u8::try_from(number(octal, 8)?).ok()?,
            _ => return None,
        });
    }
    Some(())
}

fn hex_groups(data: &[u8], bytes: &mut Vec<u8>) -> Option<()> {
    bytes.clear();
    let (digits, is_xxd) = match data.strip_prefix(b":") {
        Some(rest) => (&rest[..memchr::memmem::find(rest, b"  ").unwrap_or(rest.len())], true),
        None => (&data[..memchr::memchr2(b'|', b'>', data).unwrap_or(data.len())], false),
    };
    for group in digits.split(|byte| *byte == b' ') {
        let start = bytes.len();
        for pair in group.chunks(2) {
            bytes.push(number(pair, 16).filter(|_| pair.len() == 2)? as u8);
        }
        // `hexdump` and `od` print words with their last byte first.
        if !is_xxd {
            bytes[start..].reverse();
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_undone_and_traced_back() {
        let text = b"x a\\/b%2B\x1b[1;31mc\n\\u00e9&amp;d y";
        assert_eq!(View::Unescaped.of(text), "xa/b+cé&dy".as_bytes());
        let mut range = 1..10;
        View::Unescaped.trace_back(text, [&mut range].into_iter());
        assert_eq!(range, 2..text.len() - 2);
    }

    #[test]
    fn each_kind_of_dump_is_read() {
        for dump in [
            "00000000: 6162 2064 0a65                           ab d.e",
            "00000000  61 62 20 64 0a 65                                 |ab d.e|\n00000006",
            "0000000 6261 6420\n0000004 650a",
            "0000000   a   b       d\r\n0000004  \\n 145",
        ] {
            assert_eq!(View::Dump.of(dump.as_bytes()), b"ab d\ne", "{dump}");
        }
    }
}
