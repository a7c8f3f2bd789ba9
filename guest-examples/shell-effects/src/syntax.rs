//! The syntax tree. It keeps what bears on a command's effects, and no more.

use std::{cell::OnceCell, rc::Rc};

pub type Script = Vec<Pipeline>;

pub struct Pipeline {
    pub commands: Vec<Command>,
    /// Whether `&&`, `||` or a condition looks at its status.
    pub checked: bool,
}

pub struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
}

pub enum Kind {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    Subshell(Script),
    /// `{ … }`, and also `if` and `case`, with their branches one after another.
    Group(Script),
    For {
        name: String,
        words: Vec<Word>,
        body: Script,
    },
    While {
        condition: Script,
        body: Script,
    },
    Function {
        name: String,
        body: Rc<Command>,
    },
}

pub struct Assignment {
    pub name: String,
    pub appends: bool,
    pub value: Value,
}

pub enum Value {
    Scalar(Word),
    Array(Vec<Word>),
}

pub enum Redirect {
    Read(Word),
    Write {
        target: Word,
        appends: bool,
        stdout: bool,
    },
    /// A here-string or a heredoc. The cell is filled late, as a heredoc's body follows its line.
    Text(Rc<OnceCell<Word>>),
}

pub type Word = Vec<Part>;

pub enum Part {
    /// Text in which `~` and braces are special.
    Bare(String),
    Quoted(String),
    /// `$name`, or `${name:-operand}` with any operator.
    Parameter {
        name: String,
        operator: &'static str,
        operand: Word,
        quoted: bool,
    },
    /// `$(…)` or backticks.
    Output {
        script: Script,
        quoted: bool,
    },
    /// `<(…)` or `>(…)`.
    Process(Script),
    /// Arithmetic and the like: its value is not worked out, but substitutions in it do run.
    Opaque(Word),
}

impl Kind {
    /// A command that only expands these words.
    pub fn expanding(words: Vec<Word>) -> Self {
        let name = vec![Part::Bare(":".to_owned())];
        Self::Simple { assignments: Vec::new(), words: [name].into_iter().chain(words).collect() }
    }
}
