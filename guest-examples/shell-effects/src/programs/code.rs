//! Short programs in other languages: finds the calls that touch files, start commands or run SQL.
//! SQL is reported as the argument of a program `sql`.
//!
//! This reads tokens, not grammar. That is enough to tell a call from a string or a comment, and to
//! follow a path through `join`, `+` and a variable.

use std::{cell::Cell, collections::BTreeMap, rc::Rc};

use super::Call;
use crate::{
    Access::{self, *},
    CODE_LIMIT,
    budget::{Result, Unreadable},
    shell::Shell,
    text::{FOREIGN, TYPED, UNKNOWN, among, is_name, unescape},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Python,
    JavaScript,
    /// Ruby and PHP too: backticks run commands, and a call may lack parentheses.
    Perl,
}

#[derive(PartialEq)]
enum Token<'a> {
    Name(&'a str),
    Text(String),
    Sign(char),
}
use Token::*;

/// How far an expression is followed, in tokens.
const REACH: usize = 48;

/// A variable's value of more bytes than this is copied only while [`Program::spare_bytes`] last.
const SHORT_VALUE: usize = 128;

/// What a function does to the path that is its first argument, and whether to all below it.
fn path_function(name: &str) -> Option<(Access, bool)> {
    Some(match name {
        "rmtree" | "remove_tree" | "rm_rf" | "rm_r" | "remove_dir" | "remove_entry" | "rmSync" | "rm"
        | "rmdirSync" | "removeSync" | "emptyDirSync" | "rimraf" | "rimrafSync" => (Delete, true),
        "unlink" | "unlinkSync" | "rm_f" => (Delete, false),
        "writeFile" | "writeFileSync" | "file_put_contents" => (Overwrite, false),
        "appendFile" | "appendFileSync" => (Change, false),
        "readFile" | "readFileSync" | "file_get_contents" | "dotenv_values" => (Read, false),
        _ => return None,
    })
}

struct Program<'a> {
    interpreter: &'a str,
    language: Language,
    /// Whether it fetches something, or is handed a download.
    has_download: bool,
    source: &'a str,
    variables: BTreeMap<String, Rc<String>>,
    /// Without this bound, each `a = f(a, a)` would double a text.
    spare_bytes: Cell<usize>,
}

impl Shell<'_> {
    pub(super) fn follow(&mut self, language: Language, source: &str, call: Call) -> Result<()> {
        if source.len() > CODE_LIMIT {
            return Err(Unreadable::TooMuchCode);
        }
        self.is_interactive |= source.starts_with(TYPED);
        if source.starts_with(FOREIGN) {
            self.report_foreign_code();
        }
        self.budget.work(source.len() / 8)?;
        let tokens = tokenize(source, language);
        let has_download = call.input.contains(FOREIGN)
            || tokens.contains(&Name("urlopen"))
            || source.contains("requests.get(");
        let mut program = Program {
            interpreter: call.program,
            language,
            has_download,
            source,
            variables: BTreeMap::new(),
            spare_bytes: Cell::new(source.len() + (64 << 10)),
        };
        for (at, token) in tokens.iter().enumerate() {
            let Name(name) = token else { continue };
            self.budget.work(1)?;
            let before = &tokens[at.saturating_sub(REACH)..at];
            match &tokens[at + 1..tokens.len().min(at + REACH)] {
                [Sign('='), Sign('='), ..] => {}
                // Outside the head of a loop, `in` is only a test.
                [Name("in"), ..] if !before.iter().rev().take(8).any(|token| *token == Name("for")) => {}
                [link @ (Sign('=') | Name("in" | "of")), value @ ..] => {
                    self.budget.work(10)?;
                    let mut value = self.evaluate(&program, arguments(value)[0])?;
                    // A loop's variable is something in what it goes over.
                    if *link != Sign('=') && !value.is_empty() {
                        value.extend(['/', UNKNOWN]);
                    }
                    program.variables.insert((*name).to_owned(), Rc::new(value));
                }
                [Sign('('), rest @ ..] => self.function(&program, name, before, &arguments(rest))?,
                rest @ [Text(_) | Name(_), ..] if language == Language::Perl => {
                    self.function(&program, name, before, &arguments(rest))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn function(&mut self, program: &Program, name: &str, before: &[Token], args: &[&[Token]]) -> Result<()> {
        self.budget.work(6)?;
        let owner = if let [.., Name(owner), Sign('.')] = before { *owner } else { "" };
        let mode = |args: &[&[Token]]| {
            let mode = args.iter().copied().flatten().find_map(text).filter(|mode| mode.len() <= 3)?;
            [('w', Overwrite), ('a', Change), ('+', Change)]
                .into_iter()
                .find(|(letter, _)| mode.contains(*letter))
        };
        let (access, recursive, subject) = match (owner, name) {
            ("os" | "Deno", "remove") => (Delete, owner == "Deno", args[0]),
            ("File" | "IO", "read" | "readlines") => (Read, false, args[0]),
            ("File" | "IO", "write") => (Overwrite, false, args[0]),
            ("File", "delete") => (Delete, false, args[0]),
            (_, "read_text" | "read_bytes") => (Read, false, receiver(before)),
            (_, "write_text" | "write_bytes") => (Overwrite, false, receiver(before)),
            (_, "unlink" | "rmtree") if args[0].is_empty() => (Delete, name == "rmtree", receiver(before)),
            (_, "open" | "fopen") => (mode(&args[1..]).map_or(Read, |(_, access)| access), false, args[0]),
            ("", "exec" | "eval") if program.has_download => {
                self.report_foreign_code();
                return Ok(());
            }
            (_, "execute" | "executescript") if !program.mentions(":memory:") => {
                let sql = self.evaluate(program, args[0])?;
                return self.launch(&["sql".to_owned(), sql], "").map(drop);
            }
            (_, "chdir") => {
                let folder = self.evaluate(program, args[0])?;
                self.scope.cwd = self.locate(&folder);
                return Ok(());
            }
            _ if let Some((access, recursive)) = path_function(name) => (access, recursive, args[0]),
            _ if program.starts_command(owner, name) => return self.start_command(program, args),
            _ => return Ok(()),
        };
        let path = self.evaluate(program, subject)?;
        self.budget.work(path.len() / 16)?;
        self.touch(access, &program.interpolate(&path), recursive)?;
        self.report(program.interpreter, &[], "");
        Ok(())
    }

    /// Takes one string as a line for a shell, and several as a program and its arguments.
    fn start_command(&mut self, program: &Program, args: &[&[Token]]) -> Result<()> {
        let is_option = |arg: &[Token]| matches!(arg, [] | [Sign('{'), ..] | [Name(_), Sign('='), ..]);
        let mut argv = Vec::new();
        for arg in args.iter().take_while(|arg| !is_option(arg)) {
            let items = if let [Sign('['), items @ ..] = arg { arguments(items) } else { vec![*arg] };
            for item in items {
                argv.push(self.evaluate(program, item)?);
            }
        }
        let result = match &argv[..] {
            [line] => self.subshell(&|shell| shell.source(line, "")),
            argv => self.launch(argv, ""),
        };
        match result {
            // The line was pieced together by guesswork, so the flaw may be ours.
            Ok(_) | Err(Unreadable::Syntax(_)) => Ok(()),
            Err(other) => Err(other),
        }
    }

    /// The text that an expression most likely stands for.
    fn evaluate(&mut self, program: &Program, tokens: &[Token]) -> Result<String> {
        self.budget.work(1 + tokens.len())?;
        let (mut value, mut glued) = (String::new(), true);
        for (at, token) in tokens.iter().enumerate() {
            let is_called_or_indexed = matches!(tokens.get(at + 1), Some(Sign('(' | '.' | '[' | '{' | ':')));
            let piece = match token {
                Text(_) if matches!(tokens[..at], [.., Name("require" | "__import__"), Sign('(')]) => {
                    continue;
                }
                Name("home" | "homedir" | "HOME") => self.place.home.clone(),
                Text(text) if text == "HOME" => self.place.home.clone(),
                Text(text) if text == "~" || text.starts_with("~/") => {
                    text.replacen('~', &self.place.home, 1)
                }
                Text(text) => text.replace("$ENV{HOME}", &self.place.home),
                Name("cwd" | "getcwd" | "pwd") => self.scope.cwd.clone(),
                Name("tmpdir" | "gettempdir") => "/tmp".to_owned(),
                Name("mkdtemp" | "mkdtempSync") => return Ok(format!("/tmp/{UNKNOWN}")),
                Name("parent") => "..".to_owned(),
                Name(name) if let Some(known) = program.variable(name) => known,
                Name(_) if !is_called_or_indexed => UNKNOWN.into(),
                other => {
                    glued |= *other == Sign('+');
                    continue;
                }
            };
            self.budget.work(piece.len() / 16)?;
            value.extend([if glued { "" } else { "/" }, &piece]);
            glued = value.is_empty();
        }
        Ok(value)
    }
}

impl Program<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        let value = self.variables.get(name)?;
        if value.len() > SHORT_VALUE {
            let Some(left) = self.spare_bytes.get().checked_sub(value.len()) else {
                return Some(UNKNOWN.into());
            };
            self.spare_bytes.set(left);
        }
        Some(value.to_string())
    }

    /// Fills in the `{name}`, `${name}` and `#{name}` of a path.
    fn interpolate(&self, mut path: &str) -> String {
        let mut filled = String::new();
        while let Some((head, (inside, tail))) =
            path.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?)))
        {
            let value = if is_name(inside) { self.variable(inside) } else { None };
            filled.extend([head.trim_end_matches(['$', '#']), &value.unwrap_or_else(|| UNKNOWN.into())]);
            path = tail;
        }
        filled + path
    }

    fn starts_command(&self, owner: &str, name: &str) -> bool {
        match self.language {
            Language::Python if among(name, "run call") => {
                among(owner, "subprocess sp") || (owner.is_empty() && self.mentions("from subprocess"))
            }
            Language::Python => among(name, "system popen Popen check_call check_output getoutput"),
            Language::JavaScript if name == "exec" => self.mentions("child_process"),
            Language::JavaScript => among(name, "execSync execFile execFileSync spawn spawnSync"),
            Language::Perl => among(name, "system exec spawn shell_exec passthru"),
        }
    }

    /// Looks only at the start, where imports and connections are.
    fn mentions(&self, text: &str) -> bool {
        self.source[..self.source.floor_char_boundary(512)].contains(text)
    }
}

fn text<'a>(token: &'a Token) -> Option<&'a str> {
    if let Text(text) = token { Some(text) } else { None }
}

/// Splits at commas, up to the end of the call or statement. There is always one, which may be empty.
fn arguments<'a, 'b>(tokens: &'a [Token<'b>]) -> Vec<&'a [Token<'b>]> {
    let (mut all, mut start, mut end, mut depth) = (Vec::new(), 0, tokens.len(), 0);
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Sign('(' | '[' | '{') => depth += 1,
            Sign(')' | ']' | '}') if depth > 0 => depth -= 1,
            Sign(',') if depth == 0 => {
                all.push(&tokens[start..at]);
                start = at + 1;
            }
            Sign('\n') if start == at => start += 1,
            Sign(')' | ']' | '}' | ';' | ':' | '\n') | Name("or" | "if" | "for") if depth == 0 => {
                end = at;
                break;
            }
            _ => {}
        }
    }
    all.push(&tokens[start..end]);
    all
}

/// The expression before `.method`.
fn receiver<'a, 'b>(before: &'a [Token<'b>]) -> &'a [Token<'b>] {
    let mut depth = 0;
    let start = before.iter().rposition(|token| {
        depth += i32::from(*token == Sign(')')) - i32::from(*token == Sign('('));
        depth < 0 || (depth == 0 && matches!(token, Sign('=' | ';' | ',' | ':' | '\n')))
    });
    &before[start.map_or(0, |at| at + 1)..]
}

fn tokenize(source: &str, language: Language) -> Vec<Token<'_>> {
    let comment = if language == Language::JavaScript { "//" } else { "#" };
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mut tokens, mut rest) = (Vec::new(), source);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            ' ' | '\t' | '$' => 1,
            '#' | '/' if rest.starts_with(comment) => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' | '`' => {
                let (text, length) = string(rest, language);
                // A prefix such as the `f` of `f"…"` is no variable.
                tokens.pop_if(|last| matches!(last, Name("f" | "r" | "b")));
                if first == '`' && language == Language::Perl {
                    tokens.push(Name("system"));
                }
                tokens.push(Text(unescape(text)));
                length
            }
            _ if in_name(first) => {
                let length = rest.find(|c| !in_name(c)).unwrap_or(rest.len());
                tokens.push(Name(&rest[..length]));
                length
            }
            _ => {
                tokens.push(Sign(first));
                first.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    tokens
}

/// The inside and the whole length of the string that `source` starts with.
fn string(source: &str, language: Language) -> (&str, usize) {
    let triple = language == Language::Python && (source.starts_with("'''") || source.starts_with("\"\"\""));
    let (quote, rest) = source.split_at(if triple { 3 } else { 1 });
    let mut escaped = false;
    let end = rest.char_indices().find(|(at, c)| {
        let closes = !escaped && quote.starts_with(*c) && rest[*at..].starts_with(quote);
        escaped = *c == '\\' && !escaped;
        closes
    });
    end.map_or((rest, source.len()), |(end, _)| (&rest[..end], end + 2 * quote.len()))
}
