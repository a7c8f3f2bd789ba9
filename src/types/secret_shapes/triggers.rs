//! A hash table from three bytes of text to the rules that could match there.

use super::catalogue::SHAPES;

#[derive(Clone, Copy)]
pub enum Rule {
    /// An index into [`SHAPES`].
    Shape(u16),
    /// Part of a name such as `DB_PASSWORD`.
    Keyword,
    Url,
    GoDsn,
    Oracle,
    Pgpass,
    Percent,
    Pem,
    Putty,
    Bearer,
    Command,
    Sql,
}

/// The text that starts each rule other than a shape, in lower case. It matches in either case.
const LITERALS: [(&str, Rule); 32] = [
    ("pass", Rule::Keyword),
    ("pwd", Rule::Keyword),
    ("_pw", Rule::Keyword),
    ("psk", Rule::Keyword),
    ("secret", Rule::Keyword),
    ("token", Rule::Keyword),
    ("key", Rule::Keyword),
    ("auth", Rule::Keyword),
    ("credential", Rule::Keyword),
    ("cookie", Rule::Keyword),
    ("_pat", Rule::Keyword),
    ("_salt", Rule::Keyword),
    ("sig=", Rule::Keyword),
    ("signature=", Rule::Keyword),
    ("://", Rule::Url),
    ("@tcp(", Rule::GoDsn),
    ("@unix(", Rule::GoDsn),
    (":thin:", Rule::Oracle),
    (":5432:", Rule::Pgpass),
    ("%3d", Rule::Percent),
    ("%3a", Rule::Percent),
    ("%20", Rule::Percent),
    ("%2f", Rule::Percent),
    ("begin ", Rule::Pem),
    ("-end ", Rule::Pem),
    ("private-lines: ", Rule::Putty),
    ("bearer ", Rule::Bearer),
    ("curl ", Rule::Command),
    ("mysql", Rule::Command),
    ("sshpass ", Rule::Command),
    ("redis-cli ", Rule::Command),
    ("identified by ", Rule::Sql),
];

#[derive(Clone, Copy)]
pub struct Trigger {
    /// The three bytes, as [`push`] folds them.
    pub window: u32,
    /// The number of the next trigger with the same hash, or 0.
    pub next: u16,
    pub literal: &'static str,
    pub rule: Rule,
}

pub struct Table {
    /// For each hash, the number of its first trigger, or 0.
    pub first: [u16; 1 << BITS],
    pub triggers: [Trigger; COUNT + 1],
}

const BITS: u32 = 13;
const COUNT: usize = SHAPES.len() + LITERALS.len();

/// Moves a window of three bytes on by one. Setting a bit makes both cases of a letter the same.
#[inline(always)]
pub const fn push(window: u32, byte: u8) -> u32 {
    (window | byte as u32 | 0x20) << 8
}

#[inline(always)]
pub const fn hash(window: u32) -> usize {
    (window.wrapping_mul(0x9e37_79b1) >> (32 - BITS)) as usize
}

pub static TABLE: Table = {
    let none = Trigger { window: 0, next: 0, literal: "", rule: Rule::Keyword };
    let mut table = Table { first: [0; 1 << BITS], triggers: [none; COUNT + 1] };
    // Going backwards leaves each chain in the catalogue's order.
    let mut number = COUNT;
    while number > 0 {
        let index = number - 1;
        let (literal, rule) = if index < SHAPES.len() {
            (first_literal(SHAPES[index].1), Rule::Shape(index as u16))
        } else {
            LITERALS[index - SHAPES.len()]
        };
        let start = literal.as_bytes();
        let window = push(push(push(0, start[0]), start[1]), start[2]);
        table.triggers[number] = Trigger { window, next: table.first[hash(window)], literal, rule };
        table.first[hash(window)] = number as u16;
        number -= 1;
    }
    table
};

/// The first fixed text of a shape's template.
const fn first_literal(template: &str) -> &str {
    let (bytes, mut start) = (template.as_bytes(), 0);
    if bytes[0] == b'{' {
        while bytes[start] != b'}' {
            start += 1;
        }
        start += 1;
    }
    let mut end = start;
    while end < bytes.len() && bytes[end] != b'{' {
        end += 1;
    }
    assert!(end - start >= 3, "a shape needs three fixed characters in a row");
    template.split_at(end).0.split_at(start).1
}
