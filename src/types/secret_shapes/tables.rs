//! The column under a secret's name, in the tables of `psql`, `mysql`, Markdown and CSV.

use std::ops::Range;

use super::{
    bars::{Bar, judge},
    bytes::{at, before, is_blank, is_in_name, is_line_end, skip, skip_at_most, skip_back},
    finding::Finding,
    labels::Label,
    names::Kind,
};

const LONGEST_HEADER: usize = 500;

pub fn find(text: &[u8], label: &Label, read: &mut Range<usize>, findings: &mut Vec<Finding>) {
    let next = at(text, skip_at_most(text, label.name.end, 100, is_blank));
    let delimiter = match next {
        b'|' | b',' => next,
        _ if is_line_end(next) => {
            before(text, skip_back(text, label.start, 100, |byte| is_blank(byte) || is_in_name(byte)))
        }
        _ => return,
    };
    if !matches!(delimiter, b'|' | b',') {
        return;
    }
    let is_in_header = |byte| is_in_name(byte) || is_blank(byte) || byte == delimiter;
    let start = skip_back(text, label.start, LONGEST_HEADER, is_in_header);
    let end = skip_at_most(text, label.name.end, LONGEST_HEADER, is_in_header);
    let header = &text[start..end];
    // A list of parameters has a space after each comma, or a comma at its end.
    let is_list =
        delimiter == b',' && (header.ends_with(b",") || header.windows(2).any(|pair| pair == b", "));
    if is_list || !is_line_end(before(text, start)) || !is_line_end(at(text, end)) {
        *read = start..end;
        return;
    }
    let count = |line: &[u8]| line.iter().filter(|byte| **byte == delimiter).count();
    let (column, columns) = (count(&text[start..label.start]), count(header));
    let bar = if label.kind == Kind::Password { Bar::Word } else { Bar::Random };
    let (mut line, mut has_rule) = (end..end, delimiter == b',');
    loop {
        *read = end..line.end;
        let start = skip_at_most(text, line.end, 2, is_line_end);
        line = start..skip(text, start, |byte| !is_line_end(byte));
        let row = &text[line.clone()];
        if !row.is_empty() && row.iter().all(|byte| matches!(byte, b'-' | b'+' | b'|' | b':' | b' ' | b'=')) {
            has_rule = true;
            continue;
        }
        if !has_rule || count(row) != columns {
            return;
        }
        let mut cell = line.start;
        for _ in 0..column {
            cell = skip(text, cell, |byte| byte != delimiter) + 1;
        }
        let cell = skip(&text[..line.end], cell, is_blank);
        let end = skip(&text[..line.end], cell, |byte| byte != delimiter);
        let end = skip_back(text, end, end - cell, is_blank);
        if !text[cell..end].contains(&b' ') {
            findings.extend(judge(text, label, cell..end, bar));
        }
    }
}
