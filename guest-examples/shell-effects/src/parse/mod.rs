//! A recursive-descent parser for bash: lists, commands and redirections. Words are in [`word`].
//!
//! It is written here because a guard needs what the parsers on offer lack: a depth limit that fits
//! a Wasm stack, and substitutions parsed wherever they stand, in backticks and heredocs too.

mod compound;
#[cfg(test)]
mod tests;
mod word;

use std::{cell::OnceCell, mem, rc::Rc};

use crate::{
    budget::{Budget, Result, Unreadable::Syntax},
    syntax::{Assignment, Command, Kind, Part, Pipeline, Redirect, Script, Value, Word},
    text::{among, is_name},
};

pub fn parse(source: &str, budget: &mut Budget) -> Result<Script> {
    budget.bytes(source.len())?;
    let mut parser = Parser { rest: source, budget, heredocs: Vec::new() };
    let script = parser.script()?;
    if parser.rest.is_empty() { Ok(script) } else { Err(Syntax("something is closed that was not opened")) }
}

struct Parser<'a> {
    rest: &'a str,
    budget: &'a mut Budget,
    /// Those whose bodies begin after the next line break.
    heredocs: Vec<Heredoc>,
}

struct Heredoc {
    delimiter: String,
    strips_tabs: bool,
    expands: bool,
    body: Rc<OnceCell<Word>>,
}

fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

impl<'a> Parser<'a> {
    /// Pipelines, up to whatever closes the enclosing construct.
    fn script(&mut self) -> Result<Script> {
        self.nested(Self::pipelines)
    }

    fn pipelines(&mut self) -> Result<Script> {
        let mut script = Script::new();
        loop {
            self.skip_lines()?;
            let closed = self.rest.is_empty()
                || self.rest.starts_with([')', ';'])
                || among(self.peek_word(), "then elif else fi do done esac }");
            if closed {
                return match script.last() {
                    Some(Pipeline { checked: true, .. }) => Err(Syntax("nothing follows `&&` or `||`")),
                    _ => Ok(script),
                };
            }
            let commands = self.pipeline()?;
            let checked = self.eat("&&") || self.eat("||");
            script.push(Pipeline { commands, checked });
            let ends_case = self.rest.starts_with(";;") || self.rest.starts_with(";&");
            if !(checked || self.rest.starts_with('\n') || (!ends_case && (self.eat(";") || self.eat("&")))) {
                return Ok(script);
            }
        }
    }

    fn pipeline(&mut self) -> Result<Vec<Command>> {
        while self.keyword("!") || self.keyword("coproc") {}
        // With options, `time` is left to be read as the program of that name.
        if self.peek_word() == "time" && !self.rest[4..].trim_start().starts_with('-') {
            self.keyword("time");
        }
        let mut commands = vec![self.command()?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            commands.push(self.command()?);
        }
        Ok(commands)
    }

    fn command(&mut self) -> Result<Command> {
        self.budget.work(6)?;
        let Some(kind) = self.compound()? else { return self.simple() };
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Command { kind, redirects })
    }

    fn simple(&mut self) -> Result<Command> {
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        let declares = among(self.peek_word(), "export local declare readonly typeset");
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if (words.is_empty() || declares)
                && let Some(assignment) = self.assignment()?
            {
                assignments.push(assignment);
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else {
                break;
            }
        }
        if let [word] = &words[..]
            && let [Part::Bare(name)] = &word[..]
            && self.rest.starts_with('(')
        {
            return Ok(Command { kind: self.function(name.clone())?, redirects });
        }
        if assignments.is_empty() && words.is_empty() && redirects.is_empty() {
            return Err(Syntax("a command is missing"));
        }
        Ok(Command { kind: Kind::Simple { assignments, words }, redirects })
    }

    fn assignment(&mut self) -> Result<Option<Assignment>> {
        let Some((target, _)) = self.peek_word().split_once('=') else { return Ok(None) };
        let name = target.split(['+', '[']).next().unwrap_or(target);
        if !is_name(name) {
            return Ok(None);
        }
        self.take(target.len() + 1);
        let value = if self.eat("(") {
            let mut items = Vec::new();
            while let Some(item) = self.skip_lines().and_then(|()| self.word())? {
                items.push(item);
            }
            self.close_paren()?;
            Value::Array(items)
        } else {
            Value::Scalar(self.word()?.unwrap_or_default())
        };
        Ok(Some(Assignment { name: name.to_owned(), appends: name != target, value }))
    }

    fn redirect(&mut self) -> Result<Option<Redirect>> {
        const OPERATORS: [&str; 12] =
            ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        self.skip_blanks();
        let (descriptor, after) =
            self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        if !after.starts_with(['<', '>', '&']) || after.starts_with("<(") || after.starts_with(">(") {
            return Ok(None);
        }
        let Some(operator) = OPERATORS.into_iter().find(|operator| after.starts_with(operator)) else {
            return Ok(None);
        };
        self.take(descriptor.len() + operator.len());
        self.skip_blanks();
        let start = self.rest;
        let target = self.word()?.ok_or(Syntax("a redirection has no target"))?;
        let written = &start[..start.len() - self.rest.len()];
        Ok(Some(match operator {
            "<<<" => Redirect::Text(Rc::new(target.into())),
            "<<" | "<<-" => {
                let (delimiter, body) = (written.replace(['\'', '"', '\\'], ""), Rc::default());
                let (expands, strips_tabs) = (delimiter == written, operator == "<<-");
                self.heredocs.push(Heredoc { delimiter, strips_tabs, expands, body: Rc::clone(&body) });
                Redirect::Text(body)
            }
            "<" => Redirect::Read(target),
            // Copying or closing a descriptor touches no file.
            "<&" | ">&" if written.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {
                Redirect::Write { target: Word::new(), appends: true, stdout: false }
            }
            _ => Redirect::Write {
                target,
                appends: operator.ends_with(">>") || operator.starts_with('<'),
                stdout: matches!(descriptor, "" | "1"),
            },
        }))
    }

    fn heredoc_body(&mut self, heredoc: &Heredoc) -> Result<Word> {
        let (start, mut length) = (self.rest, 0);
        while !self.rest.is_empty() {
            let line = if heredoc.strips_tabs { self.rest.trim_start_matches('\t') } else { self.rest };
            // Bash also takes `EOF)` as the end of a heredoc in a substitution.
            if let Some(after) = line.strip_prefix(&heredoc.delimiter)
                && matches!(after.as_bytes(), [] | [b'\n', ..] | [b')'] | [b')', b'"' | b'\n', ..])
            {
                self.rest = after.strip_prefix('\n').unwrap_or(after);
                break;
            }
            self.take(
                self.rest.bytes().position(|byte| byte == b'\n').map_or(self.rest.len(), |end| end + 1),
            );
            length = start.len() - self.rest.len();
        }
        if !heredoc.expands {
            return Ok(vec![Part::Quoted(start[..length].to_owned())]);
        }
        self.expanding_text(&start[..length])
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.budget.descend()?;
        let parsed = parse(self);
        self.budget.ascend();
        parsed
    }

    /// Skips spaces, joined lines and a comment.
    fn skip_blanks(&mut self) {
        loop {
            match self.rest.as_bytes() {
                [b' ' | b'\t', ..] => self.take(1),
                [b'\\', b'\n', ..] => self.take(2),
                [b'#', ..] => self.take(self.rest.find('\n').unwrap_or(self.rest.len())),
                _ => return,
            };
        }
    }

    fn skip_lines(&mut self) -> Result<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.budget.work(1)?;
            for heredoc in mem::take(&mut self.heredocs) {
                let body = self.heredoc_body(&heredoc)?;
                heredoc.body.get_or_init(|| body);
            }
            self.skip_blanks();
        }
        Ok(())
    }

    /// The next word as it is written, or its start if it is too long for a keyword or a name.
    fn peek_word(&self) -> &'a str {
        let length = self.rest.bytes().take(80).take_while(|byte| !ends_word(*byte)).count();
        &self.rest[..self.rest.floor_char_boundary(length)]
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        let found = self.rest.starts_with(keyword) && self.peek_word() == keyword && self.eat(keyword);
        self.skip_blanks();
        found
    }

    fn close_paren(&mut self) -> Result<()> {
        self.skip_blanks();
        if self.eat(")") { Ok(()) } else { Err(Syntax("a `)` is missing")) }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }
}
