//! Compound commands: groups, conditions, loops and functions.

use std::rc::Rc;

use super::Parser;
use crate::{
    budget::{Result, Unreadable::Syntax},
    syntax::{Command, Kind, Part, Pipeline, Script},
};

impl Parser<'_> {
    /// `None` if a simple command comes next.
    pub(super) fn compound(&mut self) -> Result<Option<Kind>> {
        if let Some(arithmetic) = self.arithmetic()? {
            return Ok(Some(Kind::expanding(vec![vec![arithmetic]])));
        }
        if self.eat("(") {
            return Ok(Some(Kind::Subshell(self.script_to_paren()?)));
        }
        let keyword = self.peek_word();
        let parse: fn(&mut Self) -> Result<Kind> = match keyword {
            "{" => |parser| parser.script_to("}").map(Kind::Group),
            "if" => Self::conditional,
            "case" => Self::case,
            "for" | "select" => Self::for_loop,
            "while" | "until" => Self::while_loop,
            "[[" => Self::test,
            "function" => |parser| parser.name().and_then(|name| parser.function(name)),
            _ => return Ok(None),
        };
        self.keyword(keyword);
        parse(self).map(Some)
    }

    /// What follows a function's name.
    pub(super) fn function(&mut self, name: String) -> Result<Kind> {
        if self.eat("(") {
            self.close_paren()?;
        }
        self.skip_lines()?;
        // A block counts its own level.
        let body =
            if self.rest.starts_with(['{', '(']) { self.command() } else { self.nested(Self::command) };
        Ok(Kind::Function { name, body: Rc::new(body?) })
    }

    pub(super) fn script_to_paren(&mut self) -> Result<Script> {
        let script = self.script()?;
        self.close_paren().map(|()| script)
    }

    fn conditional(&mut self) -> Result<Kind> {
        let mut all = Script::new();
        loop {
            all.extend(self.script_to("then")?.into_iter().map(|test| Pipeline { checked: true, ..test }));
            all.extend(self.script()?);
            if !self.keyword("elif") {
                break;
            }
        }
        self.keyword("else");
        all.extend(self.script_to("fi")?);
        Ok(Kind::Group(all))
    }

    fn case(&mut self) -> Result<Kind> {
        let (mut words, mut all) = (Vec::from_iter(self.word()?), Script::new());
        self.expect("in")?;
        while self.skip_lines().map(|()| !self.keyword("esac"))? {
            self.eat("(");
            loop {
                self.skip_blanks();
                words.push(self.word()?.ok_or(Syntax("a `case` is not closed"))?);
                self.skip_blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.close_paren()?;
            all.extend(self.script()?);
            let _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
        }
        let subject = Command { kind: Kind::expanding(words), redirects: Vec::new() };
        all.insert(0, Pipeline { commands: vec![subject], checked: false });
        Ok(Kind::Group(all))
    }

    fn for_loop(&mut self) -> Result<Kind> {
        let (name, mut words) = match self.arithmetic()? {
            Some(header) => (String::new(), vec![vec![header]]),
            None => (self.name()?, Vec::new()),
        };
        self.skip_lines()?;
        if self.keyword("in") {
            while let Some(word) = self.word()? {
                words.push(word);
                self.skip_blanks();
            }
        } else if words.is_empty() {
            words.push(vec![Part::Parameter {
                name: "@".into(),
                operator: "",
                operand: vec![],
                quoted: true,
            }]);
        }
        self.eat(";");
        self.expect("do")?;
        Ok(Kind::For { name, words, body: self.script_to("done")? })
    }

    fn while_loop(&mut self) -> Result<Kind> {
        Ok(Kind::While { condition: self.script_to("do")?, body: self.script_to("done")? })
    }

    /// `[[ … ]]`, in which operators are plain words.
    fn test(&mut self) -> Result<Kind> {
        let mut words = vec![vec![Part::Bare("test".to_owned())]];
        while self.skip_lines().map(|()| !self.keyword("]]"))? {
            match self.word()? {
                Some(word) => words.push(word),
                None if self.rest.is_empty() => return Err(Syntax("a `[[` is not closed")),
                None => drop(self.take(1)),
            }
        }
        Ok(Kind::Simple { assignments: Vec::new(), words })
    }

    fn name(&mut self) -> Result<String> {
        let name = self.take(self.peek_word().len());
        self.skip_blanks();
        if name.is_empty() { Err(Syntax("a name is missing")) } else { Ok(name.to_owned()) }
    }

    fn script_to(&mut self, keyword: &str) -> Result<Script> {
        let script = self.script()?;
        self.expect(keyword).map(|()| script)
    }

    fn expect(&mut self, keyword: &str) -> Result<()> {
        self.skip_lines()?;
        if self.keyword(keyword) { Ok(()) } else { Err(Syntax("a block is not closed")) }
    }
}
