//! Says which part of the author's code each branch counter belongs to.

use std::{collections::BTreeSet, fmt};

use indexmap::IndexMap;
use serde::Serialize;

use super::{instrument::Layout, probes::Probes};
use crate::types::{event::EventKind, text};

/// A shorter piece of a message could be anybody's.
const SHORTEST_MESSAGE: usize = 12;

/// Rust puts a few bytes of its own before the text of a format string.
const FORMAT_PREFIX_BYTES: usize = 4;
const MESSAGES_LIMIT: usize = 500;

/// A part of a hook that a run may or may not reach.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Region {
    Lines {
        file: String,
        first: u32,
        last: u32,
    },
    Function {
        name: String,
    },
    /// The code that uses one of the source's messages. Compiled code has no line numbers.
    Message {
        text: String,
    },
    /// Any answer to the event but `allow`.
    Opinion {
        event: EventKind,
    },
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |words: &str| text::one_line(&text::clip(words, 100));
        match self {
            Self::Lines { file, first, last } if first == last => write!(f, "{}:{first}", shown(file)),
            Self::Lines { file, first, last } => write!(f, "{}:{first}-{last}", shown(file)),
            Self::Function { name } => write!(f, "the function {}", shown(name)),
            Self::Message { text } => write!(f, "the message \"{}\"", shown(text)),
            Self::Opinion { event } => write!(f, "an answer to {event} other than allow"),
        }
    }
}

#[derive(Default)]
pub struct CodeMap {
    /// For each counter, whether it is in the author's own code.
    own: Vec<bool>,
    /// The author's files, if the counters have lines.
    files: Vec<String>,
    /// Each region with its counters. It is reached if any of them is.
    regions: IndexMap<Region, Vec<usize>>,
}

impl CodeMap {
    pub fn of_probes(described: &Probes) -> Self {
        let mut regions = IndexMap::<Region, Vec<usize>>::new();
        let mut probes = Vec::from_iter(described.probes.iter().enumerate());
        probes.sort_by_key(|(_, (file, first, last))| (file, first, std::cmp::Reverse(last)));
        for (counter, &(file, first, last)) in probes {
            if let Some(file) = described.files.get(file).filter(|_| first > 0).cloned() {
                regions.entry(Region::Lines { file, first, last }).or_default().push(counter);
            }
        }
        Self { own: vec![true; described.probes.len()], files: described.files.clone(), regions }
    }

    /// Maps a compiled module. `name` is the hook's, which its crate shares, and `literals` are from its source.
    pub fn of_module(layout: &Layout, name: &str, literals: &[String]) -> Self {
        let own_prefix = format!("{}::", name.replace('-', "_"));
        let pieces = literals.iter().filter_map(|literal| {
            let is_telling = |piece: &&str| piece.len() >= SHORTEST_MESSAGE && piece.contains(' ');
            Some((literal, literal.split(['{', '}']).take(3).find(is_telling)?))
        });
        let messages = Vec::from_iter(pieces.take(MESSAGES_LIMIT));
        let mut map = Self { own: vec![false; layout.counters], ..Self::default() };
        for function in &layout.functions {
            // The author's methods are usually inlined into the export, or into the SDK's code that calls them.
            let (name, counters) = (&function.name, function.counters.clone());
            let is_own = name.contains(&own_prefix) || !name.contains("::") || name.contains("::glue::");
            map.own[counters.clone()].fill(is_own);
            if name.starts_with(&own_prefix) && !name.contains('{') {
                map.regions.entry(Region::Function { name: name.clone() }).or_default().extend(counters);
            }
            for (counter, address) in &function.constants {
                let data = layout.data_at(*address);
                let starts = || (0..FORMAT_PREFIX_BYTES).filter_map(|skipped| data.get(skipped..));
                let is_there =
                    |(_, piece): &&(_, &str)| starts().any(|data| data.starts_with(piece.as_bytes()));
                if let Some((literal, _)) = messages.iter().find(is_there) {
                    map.regions
                        .entry(Region::Message { text: literal.to_string() })
                        .or_default()
                        .push(*counter);
                }
            }
        }
        map
    }

    pub fn is_empty(&self) -> bool {
        self.own.is_empty()
    }

    pub fn is_own(&self, counter: usize) -> bool {
        self.own.get(counter) == Some(&true)
    }

    pub fn has_lines(&self) -> bool {
        !self.files.is_empty()
    }

    /// Returns the innermost frame of a backtrace that is in the author's files.
    pub fn own_frame<'a>(&self, detail: &'a str) -> Option<&'a str> {
        let is_own = |frame: &&str| self.files.iter().any(|file| !lines_in(frame, file).is_empty());
        detail.lines().filter(|line| line.starts_with("  at ")).find(is_own)
    }

    /// Returns the regions that no counter in `reached` belongs to, with neighbouring lines joined.
    ///
    /// A call that crashes reports no counts, so `crashes` has the details of the findings. What their frames
    /// name was reached, and so were the lines that lead there.
    pub fn unreached(&self, reached: &BTreeSet<usize>, crashes: &[&str]) -> Vec<Region> {
        let mut unreached: Vec<Region> = Vec::new();
        let mut follows = false;
        for (region, counters) in &self.regions {
            let is_reached = counters.iter().any(|counter| reached.contains(counter));
            match (unreached.last_mut(), region) {
                _ if is_reached => {}
                (Some(Region::Lines { file, last, .. }), Region::Lines { file: same, first, last: end })
                    if file == same && (*first <= *last || follows && *first == *last + 1) =>
                {
                    *last = (*last).max(*end);
                }
                _ => unreached.push(region.clone()),
            }
            follows = !is_reached;
        }
        unreached.retain_mut(|region| match region {
            Region::Lines { file, first, last } => {
                let lines = crashes.iter().flat_map(|detail| lines_in(detail, file));
                let crashed = lines.filter(|line| (*first..=*last).contains(line)).max();
                *first = crashed.map_or(*first, |line| line.saturating_add(1));
                first <= last
            }
            Region::Function { name: named } | Region::Message { text: named } => {
                !crashes.iter().any(|detail| detail.contains(named.as_str()))
            }
            Region::Opinion { .. } => true,
        });
        unreached
    }
}

/// Returns the lines of a file that a backtrace names, in frames such as `at check (hook.py:12)`.
fn lines_in(detail: &str, file: &str) -> Vec<u32> {
    let opening = format!("({file}:");
    detail.split(&opening).skip(1).filter_map(|rest| rest.split_once(')')?.0.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unreached(reached: &[usize], crashes: &[&str]) -> Vec<String> {
        let probes = r#"{"format": 1, "files": ["hook.py"], "words": [], "patterns": [],
            "probes": [[0, 3, 3], [0, 0, 0], [0, 4, 4], [0, 5, 5], [0, 6, 6], [0, 9, 14], [0, 11, 12], [7, 1, 1]]}"#;
        let map = CodeMap::of_probes(&serde_json::from_str(probes).unwrap());
        map.unreached(&reached.iter().copied().collect(), crashes).iter().map(Region::to_string).collect()
    }

    #[test]
    fn neighbouring_and_nested_lines_are_joined() {
        assert_eq!(unreached(&[0], &[]), ["hook.py:4-6", "hook.py:9-14"]);
        assert_eq!(unreached(&[0, 3, 5], &[]), ["hook.py:4", "hook.py:6", "hook.py:11-12"]);
    }

    #[test]
    fn a_crash_in_a_library_is_placed_at_the_author_s_call() {
        let map = CodeMap { files: vec!["hook.py".to_owned()], ..CodeMap::default() };
        let detail =
            "ValueError\n  at port (url/hook.py:182)\n  at judge (hook.py:24)\n  at stop (hook.py:35)";
        assert_eq!(map.own_frame(detail), Some("  at judge (hook.py:24)"));
    }

    #[test]
    fn the_lines_up_to_a_crash_were_reached() {
        assert_eq!(unreached(&[0, 5, 6], &["KeyError\n  at check (hook.py:5)"]), ["hook.py:6"]);
    }
}
