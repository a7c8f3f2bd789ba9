//! Shells and interpreters: where each gets its code from.

use super::{Call, code::Language, program_name};
use crate::{
    Access, Args,
    budget::Result,
    shell::Shell,
    text::{FOREIGN, TYPED, UNKNOWN, among},
};

const SHELLS: &str = "sh bash zsh dash ksh ash mksh rbash yash fish";

/// Programs, their language, the options that give code, and their other options that take a value.
const INTERPRETERS: &[(&str, Language, &str, &str)] = &[
    ("python", Language::Python, "c", "m W X"),
    ("node nodejs bun deno tsx ts-node", Language::JavaScript, "e eval print", "r require import"),
    ("perl", Language::Perl, "e E", "I M"),
    ("ruby", Language::Perl, "e", "I r"),
    ("php", Language::Perl, "r", "d"),
];

/// The options with which an interpreter that has no script ends without reading one.
const PYTHON_ENDS: &str = "V h ? help-all help-env help-xoptions";
const OTHERS_END: &str = "v V h c i m test run check ini info modules revision v8-options";

impl Shell<'_> {
    /// If the program runs code, follows that code.
    pub(super) fn interpret(&mut self, call: Call) -> Result<Option<String>> {
        let Call { program, args, input } = call;
        if among(program, SHELLS) {
            return self.child_shell(call).map(Some);
        }
        if among(program, "awk gawk") {
            let script = Args::parse(args, "F v f").operands.first().copied().unwrap_or_default();
            return self.follow(Language::Python, script, call).map(|()| None);
        }
        let Some((_, language, inline, valued)) =
            INTERPRETERS.iter().find(|(names, ..)| among(program, names))
        else {
            return Ok(None);
        };
        let (options, rest) = Args::leading(args, &format!("{inline} {valued}"));
        if input == TYPED {
            let prompts_after = *language != Language::Perl && options.has("i interactive");
            self.is_interactive |= prompts_after || options.value("m") == Some("code");
            let ends = options.has(if *language == Language::Python { PYTHON_ENDS } else { OTHERS_END });
            if rest.is_empty() && !options.has(inline) && (ends || program == "bun") {
                return Ok(None);
            }
        }
        let code = match rest {
            _ if options.has(inline) => options.values(inline).collect::<Vec<_>>().join("\n"),
            _ if let Some(module) = options.value("m") => {
                return self.launch(&[&[module.to_owned()], rest].concat(), input).map(Some);
            }
            [code, ..] if *language == Language::JavaScript && options.has("p") => code.clone(),
            [subcommand, code, ..] if subcommand == "eval" => code.clone(),
            [option, ..] if option.starts_with('-') => self.content_or_input("-", input)?,
            // A script such as `manage.py` or `artisan` is a program in its own right.
            [file, ..] if file != "/dev/stdin" && !self.written.contains_key(&self.locate(file)) => {
                return self.launch(rest, input).map(Some);
            }
            _ => self.content_or_input(rest.first().map_or("-", String::as_str), input)?,
        };
        if *language == Language::Perl && options.has("i") {
            rest.iter().try_for_each(|file| self.touch(Access::Change, file, false))?;
            self.report(program, args, input);
        }
        self.follow(*language, &code, call)?;
        Ok(Some(format!("{}\n", if input.contains(FOREIGN) { FOREIGN } else { UNKNOWN })))
    }

    /// Runs a file that the command itself wrote, by its `#!` line.
    pub(super) fn run_file(&mut self, file: &str, Call { args, input, .. }: Call) -> Result<String> {
        let content = self.content(file)?;
        let shebang = content.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("sh");
        let mut names = shebang.split_whitespace().map(program_name);
        let interpreter = names.find(|name| *name != "env" && !name.starts_with('-')).unwrap_or("sh");
        self.launch(&[&[interpreter.to_owned(), file.to_owned()], args].concat(), input)
    }

    fn child_shell(&mut self, Call { args, input, .. }: Call) -> Result<String> {
        let (mut options, mut rest) = Args::leading(args, "o O rcfile init-file");
        if options.has("n version") {
            return Ok(String::new());
        }
        // `+x` and `+o name` turn options off.
        while let [word, more @ ..] = rest
            && word.starts_with('+')
            && !options.has("c")
        {
            let more = more.get(usize::from(word.ends_with(['o', 'O']))..).unwrap_or_default();
            (options, rest) = Args::leading(more, "o O");
        }
        let (script, parameters, input) = match rest {
            // The word after the line is `$0`.
            [line, more @ ..] if options.has("c") => (line.clone(), more.get(1..).unwrap_or_default(), input),
            [file, more @ ..] if !options.has("s") => (self.content_or_input(file, input)?, more, ""),
            _ => (self.content_or_input("-", input)?, rest, ""),
        };
        self.scope.set_list("@", parameters.to_vec());
        self.scope.exits_on_error = options.has("e");
        self.scope.exits_on_unset = options.has("u");
        self.source(&script, input)
    }
}
