//! Matches the templates of the catalogue.

use std::ops::Range;

use super::{
    bytes::{at, before, contains, is_base64, rest, skip, skip_at_most, skip_back},
    catalogue::SHAPES,
    finding::Finding,
    values,
};

#[derive(Default)]
pub struct TokenFinder {
    /// The end of the last token.
    read: usize,
    /// Shapes that failed after reading far, and how far. Trying them again on that text would take quadratic time.
    failures: Vec<(u16, usize)>,
}

impl TokenFinder {
    /// The token of one shape whose first fixed text, `literal`, is at `position`.
    #[inline(always)]
    pub fn find(&mut self, text: &[u8], position: usize, literal: &str, shape: u16) -> Option<Finding> {
        let (kind, template) = SHAPES[usize::from(shape)];
        let has_head = template.as_bytes()[0] == b'{';
        if position < self.read
            || (!has_head && before(text, position).is_ascii_alphanumeric())
            || at(text, position + literal.len() - 1) != literal.as_bytes()[literal.len() - 1]
            || !text[position..].starts_with(literal.as_bytes())
        {
            return None;
        }
        let range = self.match_template(text, position, shape)?;
        self.read = range.end;
        // What comes before the last slash of a webhook's address is no secret.
        let is_url = kind.ends_with("-webhook");
        let start =
            if is_url { skip_back(text, range.end, range.len(), |byte| byte != b'/') } else { range.start };
        let body = if is_url || has_head { start } else { position + literal.len() };
        let is_real = !is_example(&text[body..range.end]) && (is_url || !is_within_blob(text, &range));
        is_real.then(|| Finding::token(start..range.end, kind))
    }

    fn match_template(&mut self, text: &[u8], position: usize, shape: u16) -> Option<Range<usize>> {
        self.failures.retain(|(_, reached)| *reached > position);
        if self.failures.iter().any(|(failed, _)| *failed == shape) {
            return None;
        }
        let (mut template, mut start, mut end) =
            (SHAPES[usize::from(shape)].1.as_bytes(), position, position);
        if template[0] == b'{' {
            let head = Run::parse(&mut template);
            start = skip_back(text, position, head.most, |byte| head.accepts(byte));
            if position - start < head.least || before(text, start).is_ascii_alphanumeric() {
                return None;
            }
        }
        let mut fits = true;
        while fits && let [first, others @ ..] = template {
            if *first == b'{' {
                let (run, from) = (Run::parse(&mut template), end);
                end = skip_at_most(text, from, run.most.min(text.len()), |byte| run.accepts(byte));
                fits =
                    end - from >= run.least && (!run.must_be_random || !values::is_wordy(&text[from..end]));
            } else {
                fits = at(text, end) == *first;
                (template, end) = (others, end + usize::from(fits));
            }
        }
        if !fits || at(text, end).is_ascii_alphanumeric() {
            if end - position > 16 {
                self.failures.push((shape, end));
            }
            return None;
        }
        if rest(text, end).starts_with(b"=")
            && !at(text, skip(text, end, |byte| byte == b'=')).is_ascii_alphanumeric()
        {
            end = skip_at_most(text, end, 2, |byte| byte == b'=');
        }
        // A full stop after a token belongs to the sentence.
        Some(start..skip_back(text, end, 3, |byte| byte == b'.'))
    }
}

/// A part of a template such as `{a20+}`.
struct Run {
    class: u8,
    must_be_random: bool,
    least: usize,
    most: usize,
}

impl Run {
    fn parse(template: &mut &[u8]) -> Self {
        let number = |from: usize| {
            let end = skip(template, from, |byte| byte.is_ascii_digit());
            (template[from..end].iter().fold(0, |sum, digit| sum * 10 + usize::from(digit - b'0')), end)
        };
        let (least, end) = number(2);
        let (most, end) = match template[end] {
            b'+' => (usize::MAX, end + 1),
            b'-' => number(end + 1),
            _ => (least, end),
        };
        let (class, must_be_random) = (template[1], template[end] == b'!');
        *template = &template[end + 1 + usize::from(must_be_random)..];
        Self { class, must_be_random, least, most }
    }

    #[inline(always)]
    fn accepts(&self, byte: u8) -> bool {
        match byte {
            b'0'..=b'9' => true,
            _ if self.class == b'd' => false,
            b'a'..=b'f' => self.class != b'c',
            b'A'..=b'F' => self.class != b'l',
            b'g'..=b'z' => !matches!(self.class, b'c' | b'h' | b'g'),
            b'G'..=b'Z' => !matches!(self.class, b'l' | b'h' | b'g'),
            b'-' => matches!(self.class, b'g' | b'u' | b't' | b'x'),
            b'_' => matches!(self.class, b'u' | b't' | b'x'),
            b'.' | b'~' => matches!(self.class, b't' | b'x'),
            b'+' | b'/' => matches!(self.class, b'b' | b'x'),
            b'=' | b'@' | b':' => self.class == b'x',
            _ => false,
        }
    }
}

/// Documentation writes `ghp_xxxxxxxx…`, `sk-your-key-here` and `AKIA…EXAMPLE`.
fn is_example(body: &[u8]) -> bool {
    let tail = &body[body.len().saturating_sub(12)..];
    tail.ends_with(b"EXAMPLE")
        || tail.iter().all(|byte| matches!(byte, b'x' | b'X' | b'0' | b'-' | b'_'))
        || (contains(&body[..body.len().min(12)], "your") && values::is_wordy(body))
}

/// Enough base64 holds every short prefix by chance.
fn is_within_blob(text: &[u8], token: &Range<usize>) -> bool {
    let is_in_blob = |byte| is_base64(byte) || matches!(byte, b'-' | b'_');
    let left = &text[skip_back(text, token.start, 64, is_in_blob)..token.start];
    let right = &text[token.end..skip_at_most(text, token.end, 64, is_in_blob)];
    let around = [left, right].concat();
    let is_plain_base64 = text[token.clone()].iter().all(|byte| is_base64(*byte));
    let is_dense = around.iter().filter(|byte| byte.is_ascii_uppercase()).count() * 4 > around.len();
    around.len() >= if is_plain_base64 { 16 } else { 100 } && is_dense && !values::is_wordy(&around)
}
