//! Words: quotes, parameters and substitutions.

use super::{Parser, ends_word, parse};
use crate::{
    budget::{Result, Unreadable::Syntax},
    syntax::{Part, Word},
    text::unescape,
};

/// Where a text stands, which says what ends it and what is special in it.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Bare,
    DoubleQuotes,
    /// The operand in `${name:-operand}`.
    Operand {
        quoted: bool,
    },
    Heredoc,
}

impl Context {
    fn is_quoted(self) -> bool {
        !matches!(self, Self::Bare | Self::Operand { quoted: false })
    }

    fn ends_at(self, byte: u8) -> bool {
        match self {
            Self::Bare => ends_word(byte),
            Self::DoubleQuotes => byte == b'"',
            Self::Operand { .. } => byte == b'}',
            Self::Heredoc => false,
        }
    }

    fn is_special(self, byte: u8) -> bool {
        match byte {
            b'\\' | b'$' | b'`' => true,
            b'"' => self != Self::Heredoc,
            b'\'' => !self.is_quoted(),
            _ => self.ends_at(byte),
        }
    }
}

impl Parser<'_> {
    /// `None` if no word starts here.
    pub(super) fn word(&mut self) -> Result<Option<Word>> {
        let before = self.rest.len();
        let mut word = self.parts(Context::Bare)?;
        word.shrink_to_fit();
        self.budget.work(2)?;
        Ok((self.rest.len() < before).then_some(word))
    }

    /// Parses a text in which only `$`, backticks and backslashes are special.
    pub(super) fn expanding_text(&mut self, text: &str) -> Result<Word> {
        self.budget.bytes(text.len())?;
        let mut inner = Parser { rest: text, budget: self.budget, heredocs: Vec::new() };
        inner.parts(Context::Heredoc)
    }

    /// `(( … ))`, unless that turns out to be one subshell in another.
    pub(super) fn arithmetic(&mut self) -> Result<Option<Part>> {
        let Some(inside) = self.rest.strip_prefix("((") else { return Ok(None) };
        let Some(end) = closing_paren(inside).filter(|end| inside[*end..].starts_with("))")) else {
            return Ok(None);
        };
        self.take(end + 4);
        Ok(Some(Part::Opaque(self.nested(|parser| parser.expanding_text(&inside[..end]))?)))
    }

    fn parts(&mut self, context: Context) -> Result<Word> {
        let (mut word, quoted) = (Word::new(), context.is_quoted());
        let literal = |text: &str| if quoted { Part::Quoted(text.into()) } else { Part::Bare(text.into()) };
        loop {
            self.budget.work(1)?;
            let part = match self.rest.as_bytes() {
                [b'<' | b'>', b'(', ..] if context == Context::Bare => {
                    self.take(2);
                    Part::Process(self.script_to_paren()?)
                }
                // An extended glob such as `!(keep)` may match nearly anything.
                [b'(', next, ..] if context == Context::Bare && *next != b')' && opens_glob(&word) => {
                    let end = closing_paren(&self.rest[1..]).ok_or(Syntax("a `)` is missing"))?;
                    let choices = &self.take(end + 2)[1..=end];
                    close_glob(&mut word, choices)
                }
                [] => return Ok(word),
                [byte, ..] if context.ends_at(*byte) => return Ok(word),
                [b'\\', b'\n', ..] => {
                    self.take(2);
                    continue;
                }
                [b'\\', next, ..] if !quoted || (context.is_special(*next)) => {
                    self.take(1);
                    Part::Quoted(self.take(self.rest.ceil_char_boundary(1)).to_owned())
                }
                [b'\\', ..] => literal(self.take(1)),
                [b'\'', ..] if !quoted => {
                    let end = self.rest[1..].find('\'').ok_or(Syntax("a quote is not closed"))?;
                    Part::Quoted(self.take(end + 2)[1..=end].to_owned())
                }
                [b'"', ..] if context != Context::Heredoc => {
                    self.take(1);
                    let inside = self.enclosed(Context::DoubleQuotes, "\"")?;
                    word.extend(if inside.is_empty() { vec![Part::Quoted(String::new())] } else { inside });
                    continue;
                }
                [b'`', ..] => self.backticks(quoted)?,
                [b'$', ..] => self.dollar(quoted)?,
                bytes => {
                    let end = bytes.iter().position(|byte| context.is_special(*byte));
                    literal(self.take(end.unwrap_or(bytes.len())))
                }
            };
            match (word.last_mut(), part) {
                (Some(Part::Quoted(text)), Part::Quoted(more)) => text.push_str(&more),
                (_, part) => word.push(part),
            }
        }
    }

    fn enclosed(&mut self, context: Context, closer: &str) -> Result<Word> {
        // Quotes can nest only through something else that counts as a level.
        let is_level = context != Context::DoubleQuotes && !self.rest.starts_with(closer);
        let word = if is_level { self.nested(|parser| parser.parts(context)) } else { self.parts(context) }?;
        if self.eat(closer) { Ok(word) } else { Err(Syntax("a quote or a brace is not closed")) }
    }

    fn dollar(&mut self, quoted: bool) -> Result<Part> {
        self.take(1);
        if let Some(arithmetic) = self.arithmetic()? {
            return Ok(arithmetic);
        }
        Ok(if self.eat("(") {
            Part::Output { script: self.script_to_paren()?, quoted }
        } else if self.eat("{") {
            self.braced_parameter(quoted)?
        } else if !quoted && self.eat("'") {
            Part::Quoted(unescape(self.escaped_text(b'\'')?))
        } else {
            match self.parameter_name() {
                "" if !quoted && self.rest.starts_with('"') => Part::Quoted(String::new()),
                "" => Part::Quoted("$".to_owned()),
                name => Part::Parameter { name: name.to_owned(), operator: "", operand: Word::new(), quoted },
            }
        })
    }

    fn braced_parameter(&mut self, quoted: bool) -> Result<Part> {
        const OPERATORS: [&str; 12] = [":-", ":=", ":?", ":+", "-", "=", "?", "+", "%%", "%", "##", "#"];
        let name = self.parameter_name().to_owned();
        let _ = self.eat("[@]") || self.eat("[*]");
        let operator = OPERATORS.into_iter().find(|operator| self.eat(operator)).unwrap_or_default();
        let operand = self.enclosed(Context::Operand { quoted }, "}")?;
        Ok(match operator {
            "" if !operand.is_empty() => Part::Opaque(operand),
            _ => Part::Parameter { name, operator, operand, quoted },
        })
    }

    fn backticks(&mut self, quoted: bool) -> Result<Part> {
        self.take(1);
        let source = self.escaped_text(b'`')?.replace("\\`", "`").replace("\\$", "$").replace("\\\\", "\\");
        Ok(Part::Output { script: parse(&source, self.budget)?, quoted })
    }
}

impl<'a> Parser<'a> {
    fn parameter_name(&mut self) -> &'a str {
        self.take(match self.rest.as_bytes() {
            [b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'$' | b'!' | b'-', ..] => 1,
            bytes => bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count(),
        })
    }

    /// The text up to a `closer` that no backslash escapes.
    fn escaped_text(&mut self, closer: u8) -> Result<&'a str> {
        let mut escaped = false;
        let end = self.rest.bytes().position(|byte| {
            let closes = byte == closer && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        let end = end.ok_or(Syntax("a quote is not closed"))?;
        self.budget.work(end / 16)?;
        Ok(&self.take(end + 1)[..end])
    }
}

/// Finds the `)` for a `(` just before `text`. It does not look far, since the search may be in vain.
fn closing_paren(text: &str) -> Option<usize> {
    let mut open = 1;
    text.bytes().take(512).position(|byte| {
        open += i32::from(byte == b'(') - i32::from(byte == b')');
        open == 0
    })
}

fn opens_glob(word: &Word) -> bool {
    matches!(word.last(), Some(Part::Bare(text)) if text.ends_with(['!', '@', '*', '+', '?']))
}

/// Rewrites an extended glob as a plain one, or as braces.
fn close_glob(word: &mut Word, choices: &str) -> Part {
    let negated = matches!(word.last_mut(), Some(Part::Bare(text)) if text.ends_with('!'));
    if let Some(Part::Bare(text)) = word.last_mut() {
        text.pop();
    }
    Part::Bare(if negated { "*".to_owned() } else { format!("{{{},{0}}}", choices.replace('|', ",")) })
}
