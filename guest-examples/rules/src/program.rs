//! Matches the patterns of `command` and `flag` against one program that would run.

use std::cell::OnceCell;

use shell_effects::{
    Step, path,
    text::{FOREIGN, UNKNOWN, UNSET, among, is_known},
};

use crate::{
    fit::Fit,
    glob::{self, Case, is_glob},
    options::{Arguments, global_options},
};

pub struct Program {
    /// The name that it goes by: `python` for `/usr/bin/python3.12`.
    pub name: String,
    /// The word that starts it. It is empty for what a program does by itself, such as the `-delete` of `find`.
    pub word: String,
    pub args: Vec<String>,
    /// It is 1 for a program that the shell itself starts.
    pub depth: usize,
    /// Its path, its name as written, and that without the version: `bin/pip3.12`, `pip3.12` and `pip3`.
    other_names: Vec<String>,
    is_known: bool,
    has_known_args: bool,
    arguments: OnceCell<Arguments>,
}

impl Program {
    pub fn of(step: &Step) -> Self {
        let file = path::file_name(step.word);
        let is_version = |text: &str| text.starts_with(|c: char| c.is_ascii_digit()) || text == "exe";
        let stem = file.split_once('.').filter(|(_, rest)| is_version(rest)).map_or(file, |(stem, _)| stem);
        let other_names = [step.word.trim_start_matches("./"), file, stem]
            .into_iter()
            .filter(|name| !name.is_empty() && *name != step.program);
        Self {
            name: step.program.to_owned(),
            word: step.word.to_owned(),
            args: step.args.to_vec(),
            depth: step.depth,
            other_names: other_names.map(str::to_owned).collect(),
            is_known: is_known(step.program),
            has_known_args: step.args.iter().all(|arg| is_known(arg)),
            arguments: OnceCell::new(),
        }
    }

    pub fn arguments(&self) -> &Arguments {
        self.arguments.get_or_init(|| Arguments::parse(&self.name, &self.args))
    }

    pub fn has_flag(&self, pattern: &str) -> Fit {
        self.arguments().has_flag(pattern).max(Fit::maybe_if(!self.is_known && self.args.is_empty()))
    }

    /// Matches the program by any of its names, and its subcommands wherever options stand among them.
    pub fn fit(&self, pattern: &CommandPattern) -> Fit {
        // Some file systems ignore letter case.
        let is_named = |name: &String| glob::matches(pattern.name, name, Case::Any);
        let program = if is_named(&self.name) || self.other_names.iter().any(is_named) {
            Fit::Yes
        } else if self.is_known || !could_be(pattern.name, &self.name) {
            return Fit::No;
        } else if self.args.is_empty() {
            // The word may stand for a whole command.
            return Fit::Maybe;
        } else {
            Fit::Maybe
        };
        if pattern.subcommand.is_some_and(|word| self.lacks(word)) {
            return Fit::No;
        }
        let (flags, subcommands): (Vec<&str>, Vec<&str>) =
            pattern.words().into_iter().partition(|word| word.starts_with('-'));
        let has_flags = || flags.iter().map(|flag| self.has_flag(flag)).min().unwrap_or(Fit::Yes);
        // In `git -C api status` the pattern itself names an option's value.
        let is_spelled_out = !flags.is_empty() && self.starts_with(&pattern.words());
        program
            .and(|| if is_spelled_out { Fit::Yes } else { self.has_subcommands(&subcommands).and(has_flags) })
    }

    /// Checks quickly whether no argument can be this word. Many rules are about the same program.
    fn lacks(&self, word: &str) -> bool {
        self.has_known_args && !self.args.iter().any(|arg| glob::matches(word, arg, Case::Exact))
    }

    fn has_subcommands(&self, words: &[&str]) -> Fit {
        // Each item says whether the operands so far can be that many of the words.
        let mut reached = vec![Fit::No; words.len() + 1];
        reached[0] = Fit::Yes;
        for operand in &self.arguments().operands {
            for (at, word) in words.iter().enumerate().rev() {
                let fit = reached[at].and(|| {
                    let is_match = glob::matches(word, &operand.text, Case::Exact);
                    if is_match { Fit::Yes } else { Fit::maybe_if(could_be(word, &operand.text)) }
                });
                reached[at + 1] = reached[at + 1].max(fit);
                if !operand.may_be_value {
                    reached[at] = Fit::No;
                }
            }
            if reached[..words.len()].iter().all(|fit| *fit == Fit::No) {
                break;
            }
        }
        reached[words.len()]
    }

    /// Checks whether the arguments start with these words. Only a word with a dash matches an option.
    fn starts_with(&self, words: &[&str]) -> bool {
        let is_match = |(word, arg): (&&str, &String)| {
            word.starts_with('-') == arg.starts_with('-') && glob::matches(word, arg, Case::Exact)
        };
        words.len() <= self.args.len() && words.iter().zip(&self.args).all(is_match)
    }

    /// Matches the program as a permit does: by its bare name, and with no global option that the pattern lacks.
    ///
    /// Returns the pattern's words after the program.
    pub fn bare_match<'a>(&self, pattern: &CommandPattern<'a>) -> Option<Vec<&'a str>> {
        let is_named = pattern.word == self.word
            || !self.word.contains('/') && glob::matches(pattern.word, &self.word, Case::Exact);
        let words = is_named.then(|| pattern.words()).filter(|words| self.starts_with(words))?;
        let (Some(global), rest) = (global_options(&self.name), &self.args[words.len()..]) else {
            return Some(words);
        };
        let is_global = |arg: &String| match arg.strip_prefix("--") {
            Some(long) => among(long.split('=').next().unwrap_or(long), global),
            None => arg.starts_with('-') && arg.get(1..2).is_some_and(|letter| among(letter, global)),
        };
        // Git takes its global options only before the subcommand, and the others take them anywhere.
        let has_global = words.is_empty() && rest.first().is_some_and(|arg| arg.starts_with(['-', '+']))
            || self.name != "git" && rest.iter().take_while(|arg| *arg != "--").any(is_global);
        (!has_global).then_some(words)
    }
}

/// Checks whether a text with unknown pieces could turn out to match.
fn could_be(pattern: &str, text: &str) -> bool {
    !is_known(text)
        && (is_glob(pattern) || path::matches(&text.replace([UNKNOWN, UNSET, FOREIGN], "*"), pattern))
}

pub struct CommandPattern<'a> {
    /// The program as it is written, such as `./gradlew`.
    word: &'a str,
    /// That without its folder.
    name: &'a str,
    rest: &'a str,
    /// The word after the program, if that is no option and no wildcard.
    subcommand: Option<&'a str>,
}

impl<'a> CommandPattern<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.trim_ascii();
        let (word, rest) = text.split_at(text.bytes().position(|byte| byte <= b' ').unwrap_or(text.len()));
        let name = &word[word.bytes().rposition(|byte| byte == b'/').map_or(0, |at| at + 1)..];
        let subcommand = rest.split_ascii_whitespace().next().filter(|word| !word.starts_with(['-', '*']));
        // `scripts/*` names the programs of one folder, and not every program.
        Self {
            word,
            name: if name.starts_with('*') { word.trim_start_matches("./") } else { name },
            rest,
            subcommand,
        }
    }

    /// Returns the words after the program. Any arguments may follow them, so a last `*` adds nothing.
    fn words(&self) -> Vec<&'a str> {
        let mut words = Vec::from_iter(self.rest.split_ascii_whitespace());
        words.pop_if(|last| *last == "*");
        words
    }
}
