//! Private keys in the PEM, OpenSSH, PGP and PuTTY formats.

use super::{
    bytes::{
        at, before, contains, is_base64, is_blank, is_line_end, is_quote, rest, skip, skip_at_most, skip_back,
    },
    finding::Finding,
    values,
};

const KIND: &str = "private-key";

/// A run of base64 that is this long is taken for a line of a key. Code that only names the header has none.
const LINE: usize = 40;

/// The key whose `BEGIN`, or whose `-END` if its start was cut off, is at `position`.
pub fn pem(text: &[u8], position: usize, read: &mut usize) -> Option<Finding> {
    let is_end = text[position] == b'-';
    let start = skip_back(text, position, 5 - usize::from(is_end), |byte| matches!(byte, b'-' | b' '));
    if !rest(text, start).starts_with(b"----") && !rest(text, start + 1).starts_with(b"----") {
        return None;
    }
    let start = skip(text, start, |byte| byte == b' ');
    let marker_end = private_marker_end(text, position + 1)?;
    let range = if is_end {
        body_start(text, start, *read)?..marker_end
    } else {
        *read = marker_end;
        start..body_end(text, marker_end)?
    };
    *read = range.end;
    Some(Finding::token(range, KIND))
}

/// The lines that follow `Private-Lines: ` and its count.
pub fn putty(text: &[u8], position: usize, read: &mut usize) -> Option<Finding> {
    let start = skip(text, position, |byte| byte.is_ascii_digit());
    *read = body_end(text, start)?;
    Some(Finding::token(skip(text, start, is_line_end)..*read, KIND))
}

/// The end of the dashes after a label such as `RSA PRIVATE KEY`.
fn private_marker_end(text: &[u8], label: usize) -> Option<usize> {
    let end = skip_at_most(text, label, 50, |byte| {
        byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' '
    });
    (contains(&text[label..end], "private key") && at(text, end) == b'-')
        .then(|| skip_at_most(text, end, 5, |byte| byte == b'-'))
}

/// Where a key ends: after its `END` line, or with its last base64 if it was cut short.
fn body_end(text: &[u8], start: usize) -> Option<usize> {
    // Line numbers, file names and quotes may stand between two lines, and headers before the first.
    let (mut position, mut end, mut line_ends) = (start, None, 0);
    while position < text.len() && position < end.unwrap_or(start) + 300 {
        if rest(text, position).starts_with(b"--END ") || rest(text, position).starts_with(b"- END ") {
            return end.map(|end| private_marker_end(text, position + 2).unwrap_or(end));
        }
        if rest(text, position).starts_with(b"-BEGIN ") || rest(text, position).starts_with(b"Private-") {
            break;
        }
        let run = skip(text, position, is_base64);
        if is_key_line(&text[position..run]) && (end.is_none() || line_ends <= 2) {
            (end, line_ends) = (Some(skip_at_most(text, run, 2, |byte| byte == b'=')), 0);
        }
        line_ends += usize::from(is_line_end(at(text, run)) && at(text, run) != b'\r');
        position = run + usize::from(run == position || is_line_end(at(text, run)));
    }
    // The last line is shorter than the others, or was cut.
    let (has_lines, end) = (end.is_some(), end.unwrap_or(start));
    let start = skip_at_most(text, end, 2, is_line_end);
    let last = skip_at_most(text, start, LINE, |byte| is_base64(byte) || byte == b'=');
    let is_alone =
        is_line_end(at(text, last)) || is_quote(at(text, last)) || matches!(at(text, last), b'.' | 0xe2);
    if is_alone
        && before(text, end) != b'='
        && last >= start + 8
        && (has_lines || values::looks_random(&text[start..last]))
    {
        return Some(last);
    }
    has_lines.then_some(end)
}

/// Where the base64 before an `END` line starts, as `tail` shows it.
fn body_start(text: &[u8], marker: usize, least: usize) -> Option<usize> {
    let (mut position, mut start, mut line_ends) = (marker, None, 0);
    while position > least && start.unwrap_or(marker) - position < 300 && line_ends <= 3 {
        let run = skip_back(text, position, position - least, is_base64);
        if is_key_line(&text[run..position]) {
            (start, line_ends) = (Some(run), 1);
        }
        line_ends += usize::from(run == position && is_line_end(text[run - 1]) && text[run - 1] != b'\r');
        position = if run == position { run - 1 } else { run };
    }
    start.map(|start| skip(text, start, is_blank))
}

/// A path or a hash is no line of a key.
fn is_key_line(run: &[u8]) -> bool {
    let count = |accepts: fn(&u8) -> bool| run.iter().filter(|byte| accepts(byte)).count();
    run.len() >= LINE
        && count(u8::is_ascii_uppercase) * 8 > run.len()
        && count(u8::is_ascii_hexdigit) < run.len()
}
