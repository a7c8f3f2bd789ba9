//! Finds which of many regular expressions match a text, in one pass over it.
//!
//! It is written here because no crate fits a hook that starts afresh for each call. `regex-automata` would double the
//! hook's size, and `regex-lite` makes one slow pass for each pattern, for which a large file earns too little fuel.
//!
//! The patterns become one nondeterministic automaton. The sets of its steps that a text reaches become the states of a
//! deterministic one, which is built as far as the text needs it.

mod syntax;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use syntax::{Look, Node, Range, WORD};

/// The most transitions that are kept. Past this, the states are forgotten and built again.
const TABLE_LIMIT: usize = 1 << 20;

/// Marks a transition that is not worked out yet, or that ends a match.
const SPECIAL: u32 = 1 << 31;
const MISSING: u32 = u32::MAX;

/// Each step names the steps that follow it.
enum Step {
    Char(u32, usize),
    /// The first number is a place in `Program::classes`.
    Class(usize, usize),
    Look(Look, usize),
    Fork(usize, usize),
    /// The pattern with this number has matched.
    Match(usize),
}

/// What a `Look` needs to know of the character on one side of a position.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Edge,
    Newline,
    Return,
    Word,
    Other,
}

const SIDES: [Side; 5] = [Side::Edge, Side::Newline, Side::Return, Side::Word, Side::Other];

impl Side {
    fn of(c: Option<u32>) -> Self {
        match c {
            None => Self::Edge,
            Some(10) => Self::Newline,
            Some(13) => Self::Return,
            Some(c) if contains(WORD, c) => Self::Word,
            Some(_) => Self::Other,
        }
    }
}

fn contains(ranges: &[Range], c: u32) -> bool {
    ranges.iter().any(|(first, last)| (*first..=*last).contains(&c))
}

fn holds(look: Look, before: Side, after: Side) -> bool {
    match look {
        Look::TextStart => before == Side::Edge,
        Look::TextEnd => after == Side::Edge,
        Look::LineStart => matches!(before, Side::Edge | Side::Newline),
        Look::LineEnd => match after {
            Side::Newline => before != Side::Return,
            after => matches!(after, Side::Edge | Side::Return),
        },
        Look::Boundary => (before == Side::Word) != (after == Side::Word),
        Look::NoBoundary => (before == Side::Word) == (after == Side::Word),
    }
}

#[derive(Default)]
struct Program {
    steps: Vec<Step>,
    classes: Vec<Vec<Range>>,
}

impl Program {
    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// Adds the steps of a node that `next` follows, and returns the first.
    fn add(&mut self, node: &Node, next: usize) -> usize {
        match node {
            Node::Char(c) => self.push(Step::Char(*c, next)),
            Node::Class(ranges) => {
                if self.classes.last() != Some(ranges) {
                    self.classes.push(ranges.clone());
                }
                self.push(Step::Class(self.classes.len() - 1, next))
            }
            Node::Look(look) => self.push(Step::Look(*look, next)),
            Node::Sequence(nodes) => nodes.iter().rev().fold(next, |next, node| self.add(node, next)),
            Node::Choice(nodes) => {
                let first = self.add(&nodes[0], next);
                nodes[1..].iter().fold(first, |others, node| {
                    let this = self.add(node, next);
                    self.push(Step::Fork(this, others))
                })
            }
            Node::Repeat { node, least, most } => {
                let mut start = next;
                if most.is_none() {
                    start = self.push(Step::Fork(next, next));
                    self.steps[start] = Step::Fork(self.add(node, start), next);
                }
                for _ in *least..most.unwrap_or(0) {
                    let this = self.add(node, start);
                    start = self.push(Step::Fork(this, next));
                }
                (0..*least).fold(start, |next, _| self.add(node, next))
            }
        }
    }

    /// Returns the first character of each run that no step tells apart.
    fn alphabet(&self) -> Vec<u32> {
        let (mut is_ascii_cut, mut other_cuts) = ([false; 128], Vec::new());
        let mut cut = |&(first, last): &Range| {
            for c in [first, last + 1] {
                match is_ascii_cut.get_mut(c as usize) {
                    Some(is_cut) => *is_cut = true,
                    None => other_cuts.push((c, c)),
                }
            }
        };
        [(0, 127), (10, 10), (13, 13)]
            .iter()
            .chain(WORD)
            .chain(self.classes.iter().flatten())
            .for_each(&mut cut);
        for step in &self.steps {
            if let Step::Char(c, _) = step {
                cut(&(*c, *c));
            }
        }
        // Sorting ranges shares the parser's code.
        other_cuts.sort_unstable();
        other_cuts.dedup();
        (0..128).filter(|c| is_ascii_cut[*c as usize]).chain(other_cuts.into_iter().map(|(c, _)| c)).collect()
    }
}

pub struct RegexSet {
    program: Program,
    /// The first step of each pattern.
    starts: Vec<usize>,
    alphabet: Vec<u32>,
    /// The column of each ASCII character in `table`. The last column is for the end of the text.
    ascii_columns: [u8; 128],
    /// A row for each state, with the start of the row that each character leads to.
    table: Vec<u32>,
    /// Each state's steps in order, followed by the `Side` of the character that led to it.
    states: Vec<Vec<usize>>,
    rows: BTreeMap<Vec<usize>, usize>,
    /// For each side and column, where the patterns that start at such a position get to.
    from_starts: Vec<Option<Vec<usize>>>,
    /// The last walk in which each step was visited.
    visited: Vec<usize>,
    walk: usize,
}

impl RegexSet {
    /// Fails with the pattern that is wrong, and the reason.
    pub fn new<'a>(patterns: &[&'a str]) -> Result<Self, (&'a str, &'static str)> {
        let (mut program, mut starts) = (Program::default(), Vec::new());
        // The steps that end a match come first, so that they are first in a state too.
        program.steps.extend((0..patterns.len()).map(Step::Match));
        for (number, pattern) in patterns.iter().enumerate() {
            starts.push(program.add(&syntax::parse(pattern).map_err(|why| (*pattern, why))?, number));
        }
        let alphabet = program.alphabet();
        Ok(Self {
            ascii_columns: std::array::from_fn(|c| column(&alphabet, c as u32) as u8),
            table: Vec::new(),
            states: Vec::new(),
            rows: BTreeMap::new(),
            from_starts: vec![None; SIDES.len() * (alphabet.len() + 1)],
            visited: vec![0; program.steps.len()],
            walk: 0,
            program,
            starts,
            alphabet,
        })
    }

    /// Returns whether each pattern matches somewhere in the text.
    pub fn matches(&mut self, text: &str) -> Vec<bool> {
        let mut found = vec![false; self.starts.len()];
        let mut row = self.row_of(vec![Side::Edge as usize]);
        for c in text.chars() {
            let column = match self.ascii_columns.get(c as usize) {
                Some(column) => usize::from(*column),
                None => column(&self.alphabet, c.into()),
            };
            let next = self.table[row + column];
            row = if next < SPECIAL { next as usize } else { self.follow(row, column, &mut found) };
        }
        self.follow(row, self.alphabet.len(), &mut found);
        found
    }

    fn width(&self) -> usize {
        self.alphabet.len() + 1
    }

    /// Takes a transition that may be new, and notes the matches that it ends.
    fn follow(&mut self, mut row: usize, column: usize, found: &mut [bool]) -> usize {
        if self.table[row + column] == MISSING {
            let state = self.states[row / self.width()].clone();
            let next = self.next_state(&state, column);
            if self.table.len() > TABLE_LIMIT {
                (self.table, self.states, self.rows) = Default::default();
                row = self.row_of(state);
            }
            let ends_match = next.len() > 1 && next[0] < found.len();
            self.table[row + column] = self.row_of(next) as u32 | if ends_match { SPECIAL } else { 0 };
        }
        let next = (self.table[row + column] & !SPECIAL) as usize;
        let state = &self.states[next / self.width()];
        for step in &state[..state.len() - 1] {
            let Some(is_found) = found.get_mut(*step) else { break };
            *is_found = true;
        }
        next
    }

    fn row_of(&mut self, state: Vec<usize>) -> usize {
        if let Some(row) = self.rows.get(&state) {
            return *row;
        }
        let row = self.table.len();
        self.table.resize(row + self.width(), MISSING);
        self.states.push(state.clone());
        self.rows.insert(state, row);
        row
    }

    fn next_state(&mut self, state: &[usize], column: usize) -> Vec<usize> {
        let (steps, side) = (&state[..state.len() - 1], state[state.len() - 1]);
        let (c, slot) = (self.alphabet.get(column).copied(), side * self.width() + column);
        if self.from_starts[slot].is_none() {
            self.from_starts[slot] = Some(self.advance(self.starts.clone(), SIDES[side], c));
        }
        let unfinished = steps.iter().copied().filter(|step| *step >= self.starts.len()).collect();
        let mut next = self.advance(unfinished, SIDES[side], c);
        next.extend(self.from_starts[slot].iter().flatten());
        next.sort_unstable();
        next.dedup();
        next.push(Side::of(c) as usize);
        next
    }

    /// Returns the steps that the character `c` leads to, and the matches that end before or with it.
    fn advance(&mut self, mut pending: Vec<usize>, before: Side, c: Option<u32>) -> Vec<usize> {
        let (mut reached, after) = (Vec::new(), Side::of(c));
        self.walk += 1;
        while let Some(at) = pending.pop() {
            if std::mem::replace(&mut self.visited[at], self.walk) == self.walk {
                continue;
            }
            match self.program.steps[at] {
                Step::Char(wanted, next) if c == Some(wanted) => reached.push(next),
                Step::Class(class, next) if c.is_some_and(|c| contains(&self.program.classes[class], c)) => {
                    reached.push(next);
                }
                Step::Look(look, next) if holds(look, before, after) => pending.push(next),
                Step::Fork(one, other) => pending.extend([one, other]),
                Step::Match(pattern) => reached.push(pattern),
                _ => {}
            }
        }
        reached
    }
}

fn column(alphabet: &[u32], c: u32) -> usize {
    alphabet.partition_point(|first| *first <= c) - 1
}
