//! Extracts the strings that a compiled component's code may compare its input with.

use indexmap::IndexSet;
use wasmparser::{Operator, Parser, Payload};

use crate::author::fuzz::coverage::instrument::address_of;

const WORDS_LIMIT: usize = 6000;
const LONGEST_WORD: usize = 64;
const PASSAGE_BYTES: usize = 8 * 1024;

#[derive(Default)]
pub struct ComponentStrings {
    /// Individual strings, with the most likely keywords first.
    pub words: Vec<String>,
    /// All of the component's text, in large chunks. A compiler stores strings without separators, but a
    /// hook's substring search for any of them matches a chunk.
    pub passages: Vec<String>,
}

#[derive(Default)]
struct StringCollector<'a> {
    /// Each data segment, with its address.
    data: Vec<(u32, &'a [u8])>,
    /// Pairs of constants that may be a string's address and length.
    slices: Vec<(u32, u32)>,
    /// Integer constants that decode as text. A comparison with a short string compiles to one or two of
    /// them.
    immediates: IndexSet<String>,
}

fn text_of(bytes: &[u8]) -> Option<&str> {
    let is_text = |text: &&str| text.chars().all(|c| !c.is_control() || c == '\n' || c == '\t');
    std::str::from_utf8(bytes).ok().filter(is_text)
}

/// Returns whether the text has four letters of one case in a row. A lookup table, such as one for decoding
/// text, holds thousands of runs that are printable by chance, and trying each would delay the search.
fn looks_like_words(text: &str) -> bool {
    let is_word =
        |four: &[u8]| four.iter().all(u8::is_ascii_lowercase) || four.iter().all(u8::is_ascii_uppercase);
    text.as_bytes().windows(4).any(is_word)
}

impl ComponentStrings {
    pub fn of(component: &[u8]) -> Self {
        let mut collector = StringCollector::default();
        for payload in Parser::new(0).parse_all(component).map_while(Result::ok) {
            collector.take(payload);
        }
        let mut words = IndexSet::<&str>::new();
        let pointers = collector.data.iter().flat_map(|(address, bytes)| {
            let aligned = bytes.get(address.wrapping_neg() as usize % 4..).unwrap_or_default();
            aligned
                .as_chunks()
                .0
                .windows(2)
                .map(|pair| (u32::from_le_bytes(pair[0]), u32::from_le_bytes(pair[1])))
        });
        words.extend(collector.immediates.iter().take(WORDS_LIMIT / 3).map(String::as_str));
        words.extend(
            collector.slices.iter().copied().chain(pointers).filter_map(|slice| collector.string_at(slice)),
        );
        let runs: IndexSet<&str> = collector.runs().collect();
        let pieces = runs.iter().flat_map(|run| std::iter::once(*run).chain(run.split_whitespace()));
        words.extend(pieces.filter(|piece| looks_like_words(piece)));
        let fitting = words.into_iter().filter(|word| (1..=LONGEST_WORD).contains(&word.len()));
        let mut passages = vec![String::new()];
        for run in runs.iter().copied().chain(collector.immediates.iter().map(String::as_str)) {
            match passages.last_mut().filter(|passage| passage.len() < PASSAGE_BYTES) {
                Some(passage) => passage.extend([" ", run]),
                None => passages.push(run.to_owned()),
            }
        }
        Self { words: fitting.take(WORDS_LIMIT).map(str::to_owned).collect(), passages }
    }
}

impl<'a> StringCollector<'a> {
    fn take(&mut self, payload: Payload<'a>) {
        match payload {
            Payload::DataSection(segments) => {
                for segment in segments.into_iter().map_while(Result::ok) {
                    let address = address_of(&segment.kind).unwrap_or(0);
                    self.data.push((address, segment.data));
                }
                self.data.sort_by_key(|(address, _)| *address);
            }
            Payload::CodeSectionEntry(body) => {
                let operators = body.get_operators_reader().into_iter().flatten().map_while(Result::ok);
                self.take_constants(operators.filter_map(|operator| match operator {
                    Operator::I32Const { value } => Some(u64::from(value as u32)),
                    Operator::I64Const { value } => Some(value as u64),
                    _ => None,
                }));
            }
            _ => {}
        }
    }

    fn take_constants(&mut self, constants: impl Iterator<Item = u64>) {
        let (mut before, mut joined) = (0, String::new());
        for constant in constants {
            let (address, length) = (before.max(constant), before.min(constant));
            if (1..=LONGEST_WORD as u64).contains(&length) && address >= 256 {
                self.slices.push((address as u32, length as u32));
            }
            before = constant;
            let bytes = &constant.to_le_bytes()[..8 - constant.leading_zeros() as usize / 8];
            let Some(piece) = text_of(bytes).filter(|piece| !piece.is_empty() && piece.is_ascii()) else {
                continue;
            };
            // The second integer of a comparison holds the string's end, and may overlap the first.
            let overlap =
                (1..piece.len()).rev().find(|length| joined.ends_with(&piece[..*length])).unwrap_or(0);
            let longer = [format!("{joined}{}", &piece[overlap..]), format!("{joined}{piece}")];
            let can_extend = (2..LONGEST_WORD / 2).contains(&joined.len());
            if can_extend {
                self.immediates.extend(longer.iter().cloned());
            }
            if piece.len() > 1 {
                self.immediates.insert(piece.to_owned());
            }
            let [longer, _] = longer;
            joined = if can_extend && joined.len() % 8 == 0 && piece.len() == 8 && overlap == 0 {
                longer
            } else {
                piece.to_owned()
            };
        }
    }

    fn string_at(&self, (address, length): (u32, u32)) -> Option<&'a str> {
        let (start, bytes) = self.data[..self.data.partition_point(|(start, _)| *start <= address)].last()?;
        let slice = bytes.get((address - start) as usize..)?.get(..length as usize)?;
        (slice.len() <= LONGEST_WORD).then(|| text_of(slice))?
    }

    /// Returns the runs of printable text in the data segments.
    fn runs(&self) -> impl Iterator<Item = &'a str> {
        let valid = self.data.iter().flat_map(|(_, bytes)| bytes.utf8_chunks().map(|chunk| chunk.valid()));
        valid.flat_map(|text| text.split(char::is_control)).filter(|run| run.len() >= 3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_printable_by_chance_are_in_a_passage_but_are_not_words() {
        let module =
            wat::parse_str(r#"(module (memory 1) (data (i32.const 0) "deploy\00N!N#N\00"))"#).unwrap();
        let strings = ComponentStrings::of(&module);
        assert_eq!(strings.words, ["deploy"]);
        assert!(strings.passages[0].contains("N!N#N"));
    }
}
