//! Walks a syntax tree as a shell would run it. Each command takes its input and gives its output as text.

use std::{collections::BTreeMap, mem, rc::Rc};

use crate::{
    Access, Mishap, Place, Step, Touch, Unreadable,
    budget::{Budget, Result},
    builtins::DECLARATIONS,
    parse::parse,
    path,
    syntax::{Assignment, Command, Kind, Part, Pipeline, Redirect, Script, Value, Word},
    temporary,
    text::{TYPED, UNKNOWN, UNSET, among},
};

pub struct Shell<'a> {
    pub place: &'a Place<'a>,
    pub budget: Budget,
    pub scope: Scope,
    /// What the command itself has put into files, so that a script is read when it is then run.
    pub written: BTreeMap<String, Rc<String>>,
    /// Whether something would run what is typed into the terminal.
    pub is_interactive: bool,
    /// What the next step touches.
    touches: Vec<Touch>,
    /// The files of the redirections that are open.
    redirections: Vec<Touch>,
    visit: &'a mut dyn FnMut(&Step),
    /// It is set if the caller asked for details.
    pub wrote: Option<Wrote<'a>>,
}

type Wrote<'a> = &'a mut dyn FnMut(&str, &str);

/// The builtins that are steps only in a detailed trace.
const BUILTINS: &str =
    "cd pushd popd set unset shift read eval trap builtin command export local declare readonly typeset";

/// What a subshell gets a copy of.
#[derive(Clone, Default)]
pub struct Scope {
    pub cwd: String,
    /// Where the shell still is if the last `cd` failed and nothing looked.
    pub cwd_if_cd_failed: Option<String>,
    /// Each is a list, for the sake of arrays. `@` holds the positional parameters.
    pub variables: BTreeMap<String, Rc<Vec<String>>>,
    /// The latest definition comes last.
    pub functions: Vec<(String, Rc<Command>)>,
    pub env: Rc<Vec<String>>,
    /// `set -e`
    pub exits_on_error: bool,
    /// `set -u`
    pub exits_on_unset: bool,
    /// In a container, paths name other files than ours.
    pub contained: bool,
    /// How many programs are running, each started by the one before.
    pub depth: usize,
}

/// The value of a variable after `unset`. The code that takes a key out of a map would add 10 KB to a guard.
const REMOVED: &str = "\u{FDE3}";

impl Scope {
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.set_list(name, vec![value.into()]);
    }

    pub fn unset(&mut self, name: &str) {
        self.set(name, REMOVED);
    }

    pub fn get(&self, name: &str) -> Option<&[String]> {
        let values = self.variables.get(name)?;
        values.first().is_none_or(|first| first != REMOVED).then_some(values)
    }

    pub fn set_list(&mut self, name: &str, values: Vec<String>) {
        self.variables.insert(name.to_owned(), Rc::new(values));
    }
}

impl<'a> Shell<'a> {
    pub fn new(place: &'a Place, budget: Budget, visit: &'a mut dyn FnMut(&Step)) -> Self {
        let mut scope = Scope { cwd: place.cwd.clone(), ..Scope::default() };
        scope.set("HOME", &place.home);
        scope.set("USER", path::file_name(&place.home));
        Self {
            place,
            budget,
            scope,
            written: BTreeMap::new(),
            is_interactive: false,
            touches: Vec::new(),
            redirections: Vec::new(),
            visit,
            wrote: None,
        }
    }

    pub fn run(&mut self, command: &str) -> Result<()> {
        self.source(command, TYPED)?;
        if self.is_interactive { Err(Unreadable::Interactive) } else { Ok(()) }
    }

    pub fn source(&mut self, source: &str, input: &str) -> Result<String> {
        if source.starts_with(TYPED) {
            self.is_interactive = true;
            return Ok(UNKNOWN.into());
        }
        let script = parse(source, &mut self.budget)?;
        self.script(&script, input)
    }

    pub fn script(&mut self, script: &Script, input: &str) -> Result<String> {
        self.nested(|shell| {
            let mut output = String::new();
            for pipeline in script {
                let more = shell.pipeline(pipeline, input)?;
                output = if output.is_empty() { more } else { output + &more };
            }
            Ok(output)
        })
    }

    /// Runs something that cannot change this shell's variables or folder.
    pub fn subshell(&mut self, run: &dyn Fn(&mut Self) -> Result<String>) -> Result<String> {
        let Scope { variables, functions, cwd, .. } = &self.scope;
        self.budget.work(4 + variables.len() + functions.len() + cwd.len() / 256)?;
        let saved = self.scope.clone();
        let result = run(self);
        self.scope = saved;
        result
    }

    pub fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.budget.descend()?;
        let result = run(self);
        self.budget.ascend();
        result
    }

    fn pipeline(&mut self, pipeline: &Pipeline, input: &str) -> Result<String> {
        let [command] = &pipeline.commands[..] else {
            let mut piped = None;
            for command in &pipeline.commands {
                piped =
                    Some(self.subshell(&|shell| shell.command(command, piped.as_deref().unwrap_or(input)))?);
            }
            return Ok(piped.unwrap_or_default());
        };
        let output = self.command(command, input)?;
        if pipeline.checked && program_of(command) == "cd" {
            self.scope.cwd_if_cd_failed = None;
        }
        Ok(output)
    }

    pub fn command(&mut self, command: &Command, input: &str) -> Result<String> {
        self.budget.work(12 + self.scope.functions.len() / 8)?;
        let (mut redirected, mut sink, already_open) = (None, None, self.redirections.len());
        for redirect in &command.redirects {
            match redirect {
                Redirect::Text(text) => redirected = text.get().map(|text| self.text(text)).transpose()?,
                Redirect::Read(source) => {
                    let file = self.redirect("<", Access::Read, source)?;
                    redirected = Some(self.content(&file)?);
                }
                Redirect::Write { target, appends, stdout } => {
                    let access = if *appends { Access::Change } else { Access::Overwrite };
                    let file = self.redirect(">", access, target)?;
                    sink = stdout.then_some((file, *appends)).or(sink);
                }
            }
        }
        let output = self.construct(&command.kind, redirected.as_deref().unwrap_or(input));
        self.redirections.truncate(already_open);
        let output = output?;
        let Some((file, appends)) = sink else { return Ok(output) };
        let content = if appends { self.content(&file)? + &output } else { output };
        self.write(&file, content);
        Ok(String::new())
    }

    fn redirect(&mut self, operator: &str, access: Access, target: &Word) -> Result<String> {
        let file = self.text(target)?;
        if !file.is_empty() {
            self.touch(access, &file, false)?;
            if self.wrote.is_some() {
                self.redirections.extend_from_slice(&self.touches);
            }
            self.report(operator, std::slice::from_ref(&file), "");
        }
        Ok(file)
    }

    fn construct(&mut self, kind: &Kind, input: &str) -> Result<String> {
        let mut output = String::new();
        match kind {
            Kind::Simple { assignments, words } => return self.simple(assignments, words, input),
            Kind::Subshell(script) => return self.subshell(&|shell| shell.script(script, input)),
            Kind::Group(script) => return self.script(script, input),
            Kind::Function { name, body } => self.scope.functions.push((name.clone(), Rc::clone(body))),
            Kind::For { name, words, body } => {
                for item in self.fields(words)? {
                    self.scope.set(name, item);
                    output += &self.script(body, input)?;
                }
            }
            Kind::While { condition, body } => {
                let mut commands = condition.iter().flat_map(|pipeline| &pipeline.commands);
                let reads = commands.any(|command| program_of(command) == "read") && !input.is_empty();
                // Any other loop is walked once.
                for turn in
                    input.split_terminator(|c| reads && c == '\n').chain(input.is_empty().then_some(""))
                {
                    self.script(condition, turn)?;
                    output += &self.script(body, if turn == TYPED { turn } else { "" })?;
                }
            }
        }
        Ok(output)
    }

    fn simple(&mut self, assignments: &[Assignment], words: &[Word], input: &str) -> Result<String> {
        let argv = self.fields(words)?;
        let program = argv.first().map_or("", String::as_str);
        if matches!(program, "test" | "[") {
            self.note_tested(words);
        }
        if self.wrote.is_some() && (among(program, BUILTINS) || program.chars().eq([UNSET])) {
            self.subshell(&|shell| {
                shell.report_start(program, program, &argv[1..], "");
                Ok(String::new())
            })?;
        }
        if argv.is_empty() || among(program, DECLARATIONS) {
            assignments.iter().try_for_each(|assignment| self.assign(assignment, program == "export"))?;
            self.declare(&argv).map(|()| String::new())
        } else if assignments.is_empty() || program == "read" {
            self.call(&argv, input)
        } else {
            self.subshell(&|shell| {
                assignments.iter().try_for_each(|assignment| shell.assign(assignment, true))?;
                shell.call(&argv, input)
            })
        }
    }

    fn assign(&mut self, Assignment { name, appends, value }: &Assignment, exports: bool) -> Result<()> {
        let old = if *appends { self.variable(name)? } else { None }.unwrap_or_default();
        match value {
            Value::Array(words) => {
                let items = [old, self.fields(words)?].concat();
                self.scope.set_list(name, items);
            }
            Value::Scalar(word) => {
                let text = old.concat() + &self.text(word)?;
                if exports { self.export(name, &text)? } else { self.scope.set(name, text) }
            }
        }
        Ok(())
    }

    pub fn export(&mut self, name: &str, value: &str) -> Result<()> {
        self.budget.work(self.scope.env.len())?;
        let start = &value[..value.floor_char_boundary(256)];
        Rc::make_mut(&mut self.scope.env).push(format!("{name}={start}"));
        self.scope.set(name, value);
        Ok(())
    }

    /// Notes that the next step touches `file`, which is named as the command names it.
    pub fn touch(&mut self, access: Access, file: &str, recursive: bool) -> Result<()> {
        if self.scope.contained || file.len() > path::LIMIT {
            return Ok(());
        }
        let file = &*temporary::settle(file);
        // Of all that a program may print, only nothing turns `$(program)/*` into a disaster.
        let bare = file.strip_prefix(UNKNOWN).filter(|rest| matches!(*rest, "/" | "/*"));
        let name = bare.map_or_else(|| file.replace(UNSET, ""), str::to_owned);
        if name.is_empty() {
            return Ok(());
        }
        let mishap = (name != file).then_some(Mishap::EmptyVariable);
        let sweeps = path::parts(&name).all(path::is_wildcard) && access == Access::Delete;
        let fallback = self.scope.cwd_if_cd_failed.iter().filter(|_| sweeps);
        let fallback = fallback.map(|cwd| (cwd, Some(Mishap::FailedCd)));
        for (cwd, mishap) in [(&self.scope.cwd, mishap)].into_iter().chain(fallback) {
            self.budget.file(name.len() + if name.starts_with('/') { 0 } else { cwd.len() })?;
            let follows_link = !matches!(access, Access::Delete | Access::Move)
                || name.ends_with('/')
                || name.ends_with('.');
            let written = path::resolve(cwd, &name);
            let through_link = self.place.resolve_through_links(cwd, &name).filter(|real| *real != written);
            let mut note = |path| self.touches.push(Touch { access, path, recursive, follows_link, mishap });
            note(written);
            if let Some(real) = through_link {
                note(real);
            }
        }
        Ok(())
    }

    /// Hands a step to the caller, with the files that were noted since the last one.
    pub fn report(&mut self, program: &str, args: &[String], input: &str) {
        self.hand_over("", program, args, input);
    }

    /// As [`Self::report`], for a program that `word` starts. It runs until the current subshell ends.
    pub fn report_start(&mut self, word: &str, program: &str, args: &[String], input: &str) {
        self.scope.depth += 1;
        self.hand_over(word, program, args, input);
    }

    fn hand_over(&mut self, word: &str, program: &str, args: &[String], input: &str) {
        let (Scope { env, cwd, depth, .. }, redirections) = (&self.scope, &self.redirections);
        let files = &mem::take(&mut self.touches);
        (self.visit)(&Step { program, word, depth: *depth, args, env, input, cwd, files, redirections });
    }

    /// A file's absolute path. One that no system would take is unknown.
    pub fn locate(&self, file: &str) -> String {
        match self.scope.cwd.len() + file.len() {
            0..=path::LIMIT => path::resolve(&self.scope.cwd, file),
            _ => format!("/{UNKNOWN}"),
        }
    }

    pub fn write(&mut self, file: &str, content: String) {
        if file != "/dev/null" {
            let file = self.locate(file);
            if let Some(wrote) = &mut self.wrote {
                wrote(&file, &content);
            }
            self.written.insert(file, Rc::new(content));
        }
    }

    /// What a file holds, as far as the command itself tells.
    pub fn content(&mut self, file: &str) -> Result<String> {
        if file == "/dev/tty" {
            return Ok(TYPED.to_owned());
        }
        let content = self.written.get(&self.locate(file));
        self.budget.bytes(content.map_or(0, |content| content.len()))?;
        Ok(content.map_or_else(|| format!("{UNKNOWN}\n"), |content| content.to_string()))
    }
}

/// The name of a simple command, if it is spelled out.
fn program_of(command: &Command) -> &str {
    match &command.kind {
        Kind::Simple { words, .. } if let Some([Part::Bare(name)]) = words.first().map(Vec::as_slice) => name,
        _ => "",
    }
}
