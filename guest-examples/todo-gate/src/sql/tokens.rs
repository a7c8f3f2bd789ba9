//! Splits SQL into words, strings and groups in parentheses.

use std::{iter::Peekable, str::Chars};

/// Deeper parentheses are passed over, so that no query can exhaust the stack.
const DEPTH_LIMIT: usize = 32;

#[derive(Debug, PartialEq)]
pub enum Token {
    /// A keyword, a name or a number in lower case, or an operator.
    Word(String),
    Text(String),
    /// In double quotes, which SQLite reads as a name if there is such a column, and otherwise as a string.
    Quoted(String),
    Group(Vec<Token>),
}

impl Token {
    /// The word or the name, or an empty string.
    pub fn word(&self) -> &str {
        match self {
            Self::Word(word) | Self::Quoted(word) => word,
            _ => "",
        }
    }

    pub fn is(&self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word == keyword)
    }
}

pub fn of(query: &str) -> Vec<Token> {
    group(&mut query.chars().peekable(), 0)
}

/// The tokens before the first `keyword`, and those after it, if it occurs.
pub fn cut<'a>(tokens: &'a [Token], keyword: &str) -> (&'a [Token], Option<&'a [Token]>) {
    match tokens.iter().position(|token| token.is(keyword)) {
        Some(at) => (&tokens[..at], Some(&tokens[at + 1..])),
        None => (tokens, None),
    }
}

pub fn split<'a>(tokens: &'a [Token], keyword: &'a str) -> impl Iterator<Item = &'a [Token]> {
    tokens.split(move |token| token.is(keyword))
}

fn group(chars: &mut Peekable<Chars>, depth: usize) -> Vec<Token> {
    let (mut tokens, is_letter) = (Vec::new(), |c: &char| c.is_alphanumeric() || *c == '_');
    while let Some(c) = chars.next() {
        match c {
            ')' if depth > 0 => break,
            '(' if depth < DEPTH_LIMIT => tokens.push(Token::Group(group(chars, depth + 1))),
            '\'' => tokens.push(Token::Text(quoted(chars, c))),
            '"' | '`' => tokens.push(Token::Quoted(quoted(chars, c))),
            '[' => tokens.push(Token::Quoted(quoted(chars, ']'))),
            '-' if chars.peek() == Some(&'-') => _ = chars.find(|c| *c == '\n'),
            '/' if chars.next_if_eq(&'*').is_some() => {
                while chars.any(|c| c == '*') && chars.next_if_eq(&'/').is_none() {}
            }
            // A name stands for itself after that of its table or schema.
            '.' => _ = tokens.pop(),
            _ if c.is_whitespace() => {}
            _ => {
                let goes_on = |next: &char| match c {
                    '=' | '!' | '<' | '>' => "=<>".contains(*next),
                    _ => is_letter(&c) && is_letter(next),
                };
                let word = [c].into_iter().chain(std::iter::from_fn(|| chars.next_if(goes_on)));
                tokens.push(Token::Word(word.map(|c| c.to_ascii_lowercase()).collect()));
            }
        }
    }
    tokens
}

/// Reads up to the closing quote. A doubled one stands for itself.
fn quoted(chars: &mut Peekable<Chars>, quote: char) -> String {
    std::iter::from_fn(|| chars.next().filter(|c| *c != quote || chars.next_if_eq(&quote).is_some()))
        .collect()
}
