//! What well-known programs do: which files they touch, what they start, and what they print.

mod code;
mod consoles;
mod files;
mod find;
mod interpreters;
mod launchers;
mod output;
mod wrappers;

use crate::{
    Args, CODE_LIMIT,
    budget::Result,
    path,
    shell::Shell,
    text::{FOREIGN, TYPED, UNSET, among},
};

/// A program as it is started.
#[derive(Clone, Copy)]
struct Call<'a> {
    program: &'a str,
    args: &'a [String],
    input: &'a str,
}

impl Shell<'_> {
    /// Starts a program from within another, which is one level of nesting.
    pub fn launch(&mut self, argv: &[String], input: &str) -> Result<String> {
        self.nested(|shell| shell.start(argv, input))
    }

    /// Starts a program, and gives what it prints.
    pub fn start(&mut self, argv: &[String], input: &str) -> Result<String> {
        // `$SUDO rm …` starts `rm` either way.
        let unset = argv.iter().take_while(|word| word.chars().eq([UNSET])).count();
        let Some((file, args)) = argv[unset..].split_first() else { return Ok(String::new()) };
        let only_informs = || args.iter().take(3).any(|arg| among(arg, "--help --version -help -version -V"));
        let input = if input == TYPED && only_informs() { "" } else { input };
        let call = Call { program: program_name(file), args, input };
        let script = self.sql_file(call)?;
        let call = Call { input: script.as_deref().unwrap_or(input), ..call };
        self.pay_for(call)?;
        self.subshell(&|shell| {
            shell.note_files(call)?;
            shell.report_start(file, call.program, args, call.input);
            if file.contains('/') && shell.written.contains_key(&shell.locate(file)) {
                return shell.run_file(file, call);
            }
            shell.is_interactive |= call.input == TYPED && consoles::is_console(call);
            shell.launch_lines(call)?;
            if let Some(output) = shell.unwrap(call)? {
                return Ok(output);
            }
            if let Some(output) = shell.interpret(call)? {
                return Ok(output);
            }
            let output = shell.output(call)?;
            shell.budget.bytes(output.len()).map(|()| output)
        })
    }

    /// What a file holds, where `-` and its like name the standard input.
    pub fn content_or_input(&mut self, file: &str, input: &str) -> Result<String> {
        if !matches!(file, "-" | "/dev/stdin" | "/dev/fd/0") {
            return self.content(file);
        }
        self.budget.bytes(input.len()).map(|()| input.to_owned())
    }

    /// `psql -f FILE` is as good as `psql < FILE`.
    fn sql_file(&mut self, Call { program, args, input }: Call) -> Result<Option<String>> {
        let file = (program == "psql").then(|| Args::parse(args, "c f file").value("f file")).flatten();
        file.map(|file| self.content_or_input(file, input)).transpose()
    }

    /// Pays for a close look at a call's texts, here and by the caller.
    fn pay_for(&mut self, Call { program, args, input }: Call) -> Result<()> {
        let copies = matches!(program, "cat" | "tee");
        let length = args.iter().map(String::len).sum::<usize>() + if copies { 0 } else { input.len() };
        self.budget.bytes(length)?;
        self.budget.program()?;
        self.budget.work(3 * (args.len() + self.scope.env.len()) + length.min(CODE_LIMIT) / 8)
    }

    fn report_foreign_code(&mut self) {
        self.report(&FOREIGN.to_string(), &[], "");
    }
}

/// The name that a program goes by: `/usr/bin/python3.12` is `python`, and `prisma@6` is `prisma`.
fn program_name(file: &str) -> &str {
    let file = file.strip_prefix("npm:").unwrap_or(file);
    let name = match file.strip_prefix('@').and_then(|package| package.split_once("/cli")) {
        // The package `@railway/cli` has the program `railway`.
        Some((scope, version)) if version.is_empty() || version.starts_with('@') => scope,
        _ => path::file_name(file),
    };
    match name.split_once('@') {
        Some((package, _)) if !package.is_empty() => package,
        _ if name.starts_with("python") || name.starts_with("pypy") => "python",
        _ => name,
    }
}
