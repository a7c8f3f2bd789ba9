//! The part of a test run's output that says what failed.

const ALARMS: [&str; 9] =
    ["fail", "failed", "failure", "failures", "error", "panicked", "assertionerror", "traceback", "expected"];
const LINES_BEFORE: usize = 2;
const LINES_AFTER: usize = 8;
const LINE_CHARS: usize = 300;

/// Bounds the fuel that a flood of short lines can burn.
const LINES_LIMIT: usize = 100_000;

/// About `room` bytes: the lines around the first failures, and the last lines, which sum up.
pub fn failing_part(streams: &[&str], room: usize) -> String {
    let all = || streams.iter().flat_map(|stream| stream.lines());
    let mut lines: Vec<&str> = all().take(LINES_LIMIT).collect();
    if lines.len() == LINES_LIMIT {
        lines.splice(LINES_LIMIT - 100.., all().rev().take(100).collect::<Vec<_>>().into_iter().rev());
    }
    let alarms = (0..lines.len()).filter(|&at| is_alarm(lines[at]));
    let mut around =
        alarms.flat_map(|at| at.saturating_sub(LINES_BEFORE)..lines.len().min(at + LINES_AFTER + 1));
    let (mut kept, mut used) = (vec![None; lines.len()], 0);
    let mut keep = |wanted: &mut dyn Iterator<Item = usize>, limit: usize| {
        while let Some(at) = wanted.next().filter(|_| used < limit) {
            if kept[at].is_none() {
                used += kept[at].insert(plain(lines[at])).len() + 1;
            }
        }
    };
    keep(&mut around, room * 3 / 4);
    keep(&mut (0..lines.len()).rev(), room);
    kept.dedup_by(|a, b| a.is_none() && b.is_none());
    kept.iter().map(|line| line.as_deref().unwrap_or("[…]")).collect::<Vec<_>>().join("\n")
}

fn is_alarm(line: &str) -> bool {
    // Test names such as `reports_an_error` stay one word, and colour codes come off.
    let mut words = line.as_bytes().split(|byte| !(byte.is_ascii_alphabetic() || *byte == b'_'));
    let alarming = |word: &[u8]| {
        let word = word.strip_prefix(b"m").unwrap_or(word);
        word.len() >= 4 && ALARMS.iter().any(|alarm| word.eq_ignore_ascii_case(alarm.as_bytes()))
    };
    line.starts_with("not ok")
        || words.any(alarming)
            && !["... ok", " 0 failed", "PASSED", "✓"].iter().any(|calm| line.contains(calm))
}

/// A line as a terminal would leave it, without colours, and cut if it is long.
fn plain(line: &str) -> String {
    let mut parts = line.trim_end().rsplit('\r').next().unwrap_or_default().split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest =
        parts.map(|part| part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, text)| text));
    std::iter::once(first).chain(rest).flat_map(str::chars).take(LINE_CHARS).collect()
}
