//! Parses the regular expressions of rules. The bundled `rules` hook links to this file, so that a config is checked by
//! the code that runs it, and so it imports nothing.

/// The most steps that a pattern may have once its repetitions are written out.
const SIZE_LIMIT: usize = 10_000;

const DEPTH_LIMIT: usize = 32;

/// The first and last code point of a run.
pub type Range = (u32, u32);

const LAST: u32 = char::MAX as u32;

/// What `\w` matches: ASCII's word characters, and the alphabets from Latin to Greek, with Cyrillic and Arabic.
pub const WORD: &[Range] =
    &[(0x30, 0x39), (0x41, 0x5a), (0x5f, 0x5f), (0x61, 0x7a), (0xc0, 0xd6), (0xd8, 0xf6), (0xf8, 0x1fff)];
const DIGIT: &[Range] = &[(0x30, 0x39)];
const SPACE: &[Range] = &[(0x09, 0x0d), (0x20, 0x20), (0xa0, 0xa0)];

/// Each POSIX class, with the first and last character of each of its ranges.
const NAMED: [(&str, &[u8]); 9] = [
    ("[:alnum:]", b"09AZaz"),
    ("[:alpha:]", b"AZaz"),
    ("[:blank:]", b"\t\t  "),
    ("[:digit:]", b"09"),
    ("[:lower:]", b"az"),
    ("[:punct:]", b"!/:@[`{~"),
    ("[:space:]", b"\t\r  "),
    ("[:upper:]", b"AZ"),
    ("[:xdigit:]", b"09AFaf"),
];

pub enum Node {
    Char(u32),
    Class(Vec<Range>),
    Look(Look),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat { node: Box<Node>, least: usize, most: Option<usize> },
}

/// A condition on the characters before and after a position.
#[derive(Clone, Copy)]
pub enum Look {
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    Boundary,
    NoBoundary,
}

impl Node {
    fn size(&self) -> usize {
        match self {
            Self::Char(_) | Self::Look(_) => 1,
            Self::Class(ranges) => 1 + ranges.len() / 16,
            Self::Sequence(nodes) | Self::Choice(nodes) => {
                nodes.iter().fold(1, |sum: usize, node| sum.saturating_add(node.size()))
            }
            Self::Repeat { node, least, most } => node.size().saturating_mul(most.unwrap_or(*least).max(1)),
        }
    }
}

/// Parses a pattern. An error says what is wrong and how to mend it.
pub fn parse(pattern: &str) -> Result<Node> {
    let flags = Flags { ignores_case: false, has_lines: true, dot_is_any: false };
    let mut parser = Parser { rest: pattern, flags };
    let node = parser.choice(0)?;
    if !parser.rest.is_empty() {
        Err("a `)` closes nothing; write `\\)` for the character")
    } else if node.size() > SIZE_LIMIT {
        Err("it is too long once its repetitions are written out (the limit is 10,000); lower the counts")
    } else {
        Ok(node)
    }
}

type Result<T> = std::result::Result<T, &'static str>;

#[derive(Clone, Copy)]
struct Flags {
    ignores_case: bool,
    has_lines: bool,
    dot_is_any: bool,
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
}

impl Parser<'_> {
    fn choice(&mut self, depth: usize) -> Result<Node> {
        let (mut choices, mut sequence) = (Vec::new(), Vec::new());
        while !self.rest.starts_with(')')
            && let Some(c) = self.take()
        {
            let node = match c {
                '|' => {
                    choices.push(Node::Sequence(std::mem::take(&mut sequence)));
                    continue;
                }
                '(' => match self.group(depth + 1)? {
                    Some(group) => group,
                    None => continue,
                },
                '[' => self.class()?,
                '.' => Node::Class(complement(if self.flags.dot_is_any { vec![] } else { vec![(10, 10)] })),
                '^' => Node::Look(if self.flags.has_lines { Look::LineStart } else { Look::TextStart }),
                '$' => Node::Look(if self.flags.has_lines { Look::LineEnd } else { Look::TextEnd }),
                '*' | '+' | '?' => {
                    return Err(
                        "a `*`, `+` or `?` repeats nothing; write `.*` for any text, or put `\\` before it",
                    );
                }
                '\\' => match self.escape()? {
                    Node::Char(c) => self.literal(c),
                    other => other,
                },
                c => self.literal(c.into()),
            };
            sequence.push(self.repeated(node)?);
        }
        if choices.is_empty() {
            return Ok(Node::Sequence(sequence));
        }
        choices.push(Node::Sequence(sequence));
        Ok(Node::Choice(choices))
    }

    /// Parses what follows a `(`. A group that only sets flags gives no node.
    fn group(&mut self, depth: usize) -> Result<Option<Node>> {
        let outer = self.flags;
        if depth > DEPTH_LIMIT {
            return Err("its groups are nested too deeply (the limit is 32); flatten them");
        } else if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start)) {
            return Err(
                "look-ahead and look-behind are not supported; put what must not match under `except`",
            );
        } else if self.eat("?P<") || self.eat("?<") {
            self.rest = self.rest.split_once('>').ok_or("a group's name is not closed; add `>`")?.1;
        } else if self.eat("?") {
            let mut is_on = true;
            loop {
                match self.take() {
                    Some('i') => self.flags.ignores_case = is_on,
                    Some('m') => self.flags.has_lines = is_on,
                    Some('s') => self.flags.dot_is_any = is_on,
                    Some('-') => is_on = false,
                    Some(':') => break,
                    Some(')') => return Ok(None),
                    _ => return Err("a flag is unknown; use `i`, `m` or `s`, as in `(?i)`"),
                }
            }
        }
        let node = self.choice(depth)?;
        self.flags = outer;
        if self.eat(")") { Ok(Some(node)) } else { Err("a `(` is not closed; write `\\(` for the character") }
    }

    fn repeated(&mut self, node: Node) -> Result<Node> {
        let (least, most, length) = match self.rest.as_bytes() {
            [b'*', ..] => (0, None, 1),
            [b'+', ..] => (1, None, 1),
            [b'?', ..] => (0, Some(1), 1),
            // Any other brace stands for itself, as in `interface{}`.
            [b'{', b'0'..=b'9' | b',', ..] => counts(self.rest)
                .ok_or("a count is wrong; write `{3}`, `{3,}` or `{3,5}`, or `\\{` for the character")?,
            _ => return Ok(node),
        };
        self.rest = &self.rest[length..];
        // Whether a repetition is lazy changes where a match ends, but not whether there is one.
        self.eat("?");
        Ok(Node::Repeat { node: Box::new(node), least, most })
    }

    fn class(&mut self) -> Result<Node> {
        let (is_negated, mut ranges) = (self.eat("^"), Vec::new());
        while ranges.is_empty() || !self.eat("]") {
            if let Some((_, ends)) = NAMED.iter().find(|(name, _)| self.eat(name)) {
                ranges.extend(ends.chunks(2).map(|ends| (u32::from(ends[0]), u32::from(ends[1]))));
                continue;
            }
            match self.class_item()? {
                Node::Char(first) if !self.rest.starts_with("-]") && self.eat("-") => match self
                    .class_item()?
                {
                    Node::Char(last) if first <= last => ranges.push((first, last)),
                    _ => return Err("a range in `[ ]` is backwards; put a `-` that stands for itself last"),
                },
                Node::Char(c) => ranges.push((c, c)),
                Node::Class(more) => ranges.extend(more),
                _ => return Err("a `[ ]` holds a position such as `\\b`; move it outside"),
            }
        }
        if self.flags.ignores_case {
            add_other_cases(&mut ranges);
        }
        Ok(Node::Class(if is_negated { complement(ranges) } else { ranges }))
    }

    fn class_item(&mut self) -> Result<Node> {
        match self.take().ok_or("a `[` is not closed; write `\\[` for the character")? {
            '\\' => self.escape(),
            c => Ok(Node::Char(c.into())),
        }
    }

    fn escape(&mut self) -> Result<Node> {
        Ok(match self.take().ok_or("it ends in a `\\`; write `\\\\` for the character")? {
            'w' => Node::Class(WORD.to_vec()),
            'd' => Node::Class(DIGIT.to_vec()),
            's' => Node::Class(SPACE.to_vec()),
            'W' => Node::Class(complement(WORD.to_vec())),
            'D' => Node::Class(complement(DIGIT.to_vec())),
            'S' => Node::Class(complement(SPACE.to_vec())),
            'b' => Node::Look(Look::Boundary),
            'B' => Node::Look(Look::NoBoundary),
            'A' => Node::Look(Look::TextStart),
            'z' | 'Z' => Node::Look(Look::TextEnd),
            'n' => Node::Char(10),
            'r' => Node::Char(13),
            't' => Node::Char(9),
            kind @ ('x' | 'u') => Node::Char(
                self.code_point(if kind == 'x' { 2 } else { 4 })
                    .ok_or("a code point is wrong; write `\\x41`, `\\u2014` or `\\x{1F600}`")?,
            ),
            '1'..='9' => return Err("back-references are not supported; spell the text out"),
            'p' | 'P' => return Err("Unicode classes are not supported; list the ranges, as in `[а-я]`"),
            '<' | '>' => return Err("`\\<` and `\\>` are not supported; write `\\b`, or leave the `\\` out"),
            c if c.is_ascii_alphanumeric() => {
                return Err("an escape is unknown; write `\\\\` for a backslash");
            }
            c => Node::Char(c.into()),
        })
    }

    fn code_point(&mut self, length: usize) -> Option<u32> {
        let digits;
        (digits, self.rest) =
            if self.eat("{") { self.rest.split_once('}') } else { self.rest.split_at_checked(length) }?;
        u32::from_str_radix(digits, 16).ok().filter(|code| *code <= LAST)
    }

    fn literal(&self, c: u32) -> Node {
        if !self.flags.ignores_case {
            return Node::Char(c);
        }
        let mut ranges = vec![(c, c)];
        add_other_cases(&mut ranges);
        Node::Class(ranges)
    }

    fn take(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let first = chars.next();
        self.rest = chars.as_str();
        first
    }

    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }
}

/// Reads `{3,5}` and its like, and returns the two counts and its length.
fn counts(text: &str) -> Option<(usize, Option<usize>, usize)> {
    let (inside, _) = text[1..].split_once('}')?;
    let (least, most) = inside.split_once(',').unwrap_or((inside, inside));
    let least = if least.is_empty() { 0 } else { least.parse().ok()? };
    let most = if most.is_empty() { None } else { Some(most.parse().ok().filter(|most| *most >= least)?) };
    Some((least, most, inside.len() + 2))
}

fn complement(mut ranges: Vec<Range>) -> Vec<Range> {
    ranges.sort_unstable();
    let (mut others, mut next) = (Vec::new(), 0);
    for (first, last) in ranges {
        if first > next {
            others.push((next, first - 1));
        }
        next = next.max(last + 1);
    }
    others.extend((next <= LAST).then_some((next, LAST)));
    others
}

/// Adds the other case of each letter of ASCII, Latin-1, Greek and Cyrillic.
fn add_other_cases(ranges: &mut Vec<Range>) {
    /// Each run of capitals, and the distance to its small letters.
    const CAPITALS: [(u32, u32, u32); 6] = [
        (0x41, 0x5a, 32),
        (0xc0, 0xd6, 32),
        (0xd8, 0xde, 32),
        (0x391, 0x3ab, 32),
        (0x400, 0x40f, 80),
        (0x410, 0x42f, 32),
    ];
    for at in 0..ranges.len() {
        let (first, last) = ranges[at];
        for (start, end, distance) in CAPITALS.into_iter().take_while(|(start, ..)| *start <= last) {
            for (from, to) in [(start, start + distance), (start + distance, start)] {
                let (low, high) = (first.max(from), last.min(from + end - start));
                if low <= high {
                    ranges.push((low - from + to, high - from + to));
                }
            }
        }
    }
}
