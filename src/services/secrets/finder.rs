//! Finds secrets and their recognisable fragments in bytes.
//!
//! The index holds eight-byte windows of each form of each secret. A window that occurs in the text is extended
//! in both directions. An automaton would find only whole secrets, and need a kilobyte for each of their bytes.

use std::{collections::HashSet, ops::Range};

use super::{
    forms::{self, Form},
    views::View,
    words,
};

const WINDOW: usize = 8;
const HASH_BITS: u32 = 18;

/// No shorter value is searched for, because it would match everywhere.
pub const SHORTEST: usize = 4;

/// The shortest fragment of an encoded secret. It holds 12 bytes of the secret or more.
const ENCODED_FRAGMENT: usize = 24;

/// Fragments of one secret that are no further apart are one find, as are the numbered lines of a key.
const FRAGMENT_GAP: usize = 16;

#[derive(Clone)]
pub struct Span {
    pub bytes: Range<usize>,
    /// The secret's index.
    pub secret: usize,
    pub form: Form,
    pub is_whole: bool,
}

struct Pattern {
    text: Vec<u8>,
    secret: usize,
    form: Form,
    /// For a plain pattern, which of its bytes look random. It is empty if none does.
    is_random: Vec<bool>,
    /// Whether a fragment of an encoding says anything. One of a URL, say, may be only its public start.
    has_telling_parts: bool,
}

/// A window, the pattern that has it, and its offset there.
type Entry = (u64, u32, u32);

pub struct Finder {
    patterns: Vec<Pattern>,
    /// The sorted windows of the patterns, and the first four bytes of those that are shorter than a window.
    windows: Vec<Entry>,
    short: Vec<Entry>,
    /// A bit for the hash of each entry's first four bytes, which rules out most places in a text.
    filter: Vec<u64>,
}

fn key(bytes: &[u8], length: usize) -> Option<u64> {
    let mut key = [0; WINDOW];
    key[..length].copy_from_slice(bytes.get(..length)?);
    Some(u64::from_le_bytes(key))
}

fn hash(first_four: u32) -> usize {
    (first_four.wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize
}

fn with_key(entries: &[Entry], key: Option<u64>) -> impl Iterator<Item = &Entry> {
    let first = entries.partition_point(|entry| Some(entry.0) < key);
    entries[first..].iter().take_while(move |entry| Some(entry.0) == key)
}

impl Pattern {
    /// Checks whether this part of the pattern would help anyone who reads it, and is not found by chance.
    fn is_recognisable(&self, part: Range<usize>) -> bool {
        if self.form != Form::Plain {
            return self.has_telling_parts && part.len() >= ENCODED_FRAGMENT;
        }
        if self.is_random.is_empty() {
            return part.len() >= 12 && part.len() * 2 >= self.text.len();
        }
        let random = self.is_random[part.clone()].iter().filter(|is_random| **is_random).count();
        let text = &self.text[part];
        let least = if text.iter().all(u8::is_ascii_hexdigit) { 10 } else { 6 };
        random >= 12 || random >= least && !words::is_plain(text)
    }

    /// Checks for a pattern like `1234` or `sun`, which counts only as a word of its own.
    fn is_short_word(&self) -> bool {
        self.text.len() < WINDOW && str::from_utf8(&self.text).is_ok_and(words::is_word)
    }
}

fn stands_alone(text: &[u8], range: &Range<usize>) -> bool {
    let is_open = match &text[..range.start] {
        // These end an escape such as `\n`, `%3D` or a colour.
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'[' | b'0'..=b'9', b'm' | b'K'] => true,
        before => before.last().is_none_or(|byte| !byte.is_ascii_alphanumeric()),
    };
    is_open && text.get(range.end).is_none_or(|byte| !byte.is_ascii_alphanumeric())
}

impl Finder {
    pub fn new<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        let (mut patterns, mut windows, mut short) = (Vec::new(), Vec::new(), Vec::new());
        for (secret, value) in values.enumerate() {
            let random = words::random_bytes(value.as_bytes()).iter().filter(|is_random| **is_random).count();
            let mut seen = HashSet::new();
            for (text, form) in forms::all(value) {
                if text.len() < SHORTEST || !seen.insert(text.clone()) {
                    continue;
                }
                let (text, index) = (text.into_bytes(), patterns.len() as u32);
                // Any 15 bytes hold a window that starts at a multiple of eight.
                let step = if form == Form::Plain && value.len() <= 256 { 1 } else { WINDOW };
                let offsets = (0..text.len()).step_by(step);
                windows.extend(offsets.filter_map(|at| Some((key(&text[at..], WINDOW)?, index, at as u32))));
                short.extend(key(&text, SHORTEST).filter(|_| text.len() < WINDOW).map(|key| (key, index, 0)));
                let is_random =
                    if form == Form::Plain && random > 0 { words::random_bytes(&text) } else { Vec::new() };
                let has_telling_parts = random * 4 >= value.len() * 3;
                patterns.push(Pattern { text, secret, form, is_random, has_telling_parts });
            }
        }
        windows.sort_unstable();
        windows.dedup_by_key(|(key, pattern, _)| (*key, *pattern));
        short.sort_unstable();
        let mut filter = vec![0; (1 << HASH_BITS) / 64];
        for bit in windows.iter().chain(&short).map(|(key, ..)| hash(*key as u32)) {
            filter[bit / 64] |= 1 << (bit % 64);
        }
        Self { patterns, windows, short, filter }
    }

    /// Returns the finds, ordered by their start, with none inside another. Fragments are found only of the
    /// secrets for which `wants_fragments` is true.
    pub fn find(&self, text: &[u8], wants_fragments: &dyn Fn(usize) -> bool) -> Vec<Span> {
        let mut spans = self.search(text, None, wants_fragments);
        for view in [View::Unescaped, View::Dump] {
            let bytes = view.of(text);
            // Every change that a view makes shortens the text.
            if bytes.len() == text.len() {
                continue;
            }
            let mut found = self.search(&bytes, Some(view), wants_fragments);
            if !found.is_empty() {
                view.trace_back(text, found.iter_mut().map(|span| &mut span.bytes));
            }
            for span in found.iter_mut().filter(|span| span.form == Form::Plain) {
                if view == View::Dump {
                    span.form = Form::Hex;
                } else if text[span.bytes.clone()].contains(&b'%') {
                    span.form = Form::Url;
                }
            }
            spans.append(&mut found);
        }
        outermost(spans)
    }

    fn search(&self, text: &[u8], view: Option<View>, wants_fragments: &dyn Fn(usize) -> bool) -> Vec<Span> {
        let mut spans = Vec::new();
        // Where each pattern's last match ended. Extending every window inside it would take quadratic time.
        let mut reached: Vec<(usize, bool)> = Vec::new();
        let mut last_four = 0;
        for (last, byte) in text.iter().enumerate() {
            last_four = last_four >> 8 | u32::from(*byte) << 24;
            let bit = hash(last_four);
            if self.filter[bit / 64] >> (bit % 64) & 1 == 0 || last < SHORTEST - 1 {
                continue;
            }
            let at = last + 1 - SHORTEST;
            let rest = &text[at..];
            reached.resize(self.patterns.len(), (0, false));
            let entries = with_key(&self.windows, key(rest, WINDOW));
            for &(_, index, offset) in entries.chain(with_key(&self.short, key(rest, SHORTEST))) {
                let (pattern, offset) = (&self.patterns[index as usize], offset as usize);
                let (end, was_whole) = reached[index as usize];
                if was_whole && at < end || offset > 0 && at + WINDOW <= end {
                    continue;
                }
                let is_same = |(a, b): &(&u8, &u8)| a == b;
                let (head, tail) = pattern.text.split_at(offset);
                let before = text[..at].iter().rev().zip(head.iter().rev()).take_while(is_same).count();
                let after = rest.iter().zip(tail).take_while(is_same).count();
                let (bytes, is_whole) = (at - before..at + after, before + after == pattern.text.len());
                reached[index as usize] = (bytes.end, is_whole);
                let counts = match view {
                    _ if !is_whole => {
                        bytes.len() >= WINDOW
                            && wants_fragments(pattern.secret)
                            && pattern.is_recognisable(offset - before..offset + after)
                    }
                    None if pattern.is_short_word() => stands_alone(text, &bytes),
                    // Without its white space, a text runs its words together.
                    Some(View::Unescaped) => !pattern.is_short_word(),
                    _ => true,
                };
                if counts {
                    spans.push(Span { bytes, secret: pattern.secret, form: pattern.form, is_whole });
                }
            }
        }
        spans
    }
}

fn outermost(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| (span.bytes.start, std::cmp::Reverse(span.bytes.end), !span.is_whole));
    spans.dedup_by(|span, last| {
        let are_parts = !(span.is_whole && last.is_whole) && span.secret == last.secret;
        let gap = if span.is_whole || last.is_whole { 0 } else { FRAGMENT_GAP };
        if are_parts && span.bytes.start < last.bytes.end + gap {
            last.bytes.end = last.bytes.end.max(span.bytes.end);
        }
        span.bytes.end <= last.bytes.end
    });
    spans
}
