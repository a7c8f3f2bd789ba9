//! Functions, and the commands that change the shell itself.

use crate::{
    Access, Args,
    budget::Result,
    shell::Shell,
    syntax::Kind,
    text::{TYPED, UNKNOWN, UNSET, among, assignment},
};

pub const DECLARATIONS: &str = "export local declare readonly typeset";

impl Shell<'_> {
    /// Runs a simple command: a function, a builtin or a program.
    pub fn call(&mut self, argv: &[String], input: &str) -> Result<String> {
        let Some((name, args)) = argv.split_first() else { return Ok(String::new()) };
        if let Some((_, body)) = self.scope.functions.iter().rfind(|(defined, _)| defined == name) {
            let body = body.clone();
            let outer = self.scope.variables.insert("@".to_owned(), args.to_vec().into());
            // A block counts its own level.
            let output = match body.kind {
                Kind::Simple { .. } => self.nested(|shell| shell.command(&body, input)),
                _ => self.command(&body, input),
            };
            self.scope.variables.insert("@".to_owned(), outer.unwrap_or_default());
            return output;
        }
        self.builtin_or_program(argv, input)
    }

    fn builtin_or_program(&mut self, argv: &[String], input: &str) -> Result<String> {
        let Some((name, args)) = argv.split_first() else { return Ok(String::new()) };
        match name.as_str() {
            "cd" => self.change_folder(Args::parse(args, "").operands.first().copied())?,
            "pushd" => self.change_folder(Some(args.first().map_or("-", String::as_str)))?,
            "popd" => self.change_folder(Some("-"))?,
            "set" => self.set_options(args),
            "unset" => args.iter().for_each(|name| self.scope.unset(name)),
            "shift" => {
                let rest = self.variable("@")?.into_iter().flatten().skip(1).collect();
                self.scope.set_list("@", rest);
            }
            "read" | "mapfile" | "readarray" => self.read(args, input)?,
            "eval" => return self.source(&args.join(" "), input),
            "trap" if let [action, _, ..] = args => {
                // The action is walked now but runs later, which the caller may need to know.
                self.report_builtin(name, args);
                return self.subshell(&|shell| shell.source(action, ""));
            }
            "source" | "." if let Some(file) = args.first() => {
                self.touch(Access::Read, file, false)?;
                self.report(name, args, input);
                let script = self.content_or_input(file, input)?;
                return self.source(&script, "");
            }
            "builtin" | "command" => {
                let (options, rest) = Args::leading(args, "");
                if options.has("v V") {
                    return Ok(rest.join("\n"));
                }
                return self.nested(|shell| shell.builtin_or_program(rest, input));
            }
            _ if among(name, DECLARATIONS) => self.declare(argv)?,
            _ => return self.start(argv, input),
        }
        Ok(String::new())
    }

    /// Makes the assignments that the parser did not see as such, as in `export "A=1"` or `command export A=1`.
    pub fn declare(&mut self, argv: &[String]) -> Result<()> {
        for (name, value) in argv.iter().filter_map(|word| assignment(word)) {
            let in_home = value.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
            let value = in_home.map_or_else(|| value.to_owned(), |rest| self.place.home.clone() + rest);
            if argv[0] == "export" { self.export(name, &value)? } else { self.scope.set(name, value) }
        }
        Ok(())
    }

    /// A detailed trace has reported every builtin already.
    fn report_builtin(&mut self, name: &str, args: &[String]) {
        if self.wrote.is_none() {
            self.report(name, args, "");
        }
    }

    fn change_folder(&mut self, target: Option<&str>) -> Result<()> {
        let target = match target {
            None => self.place.home.clone(),
            Some("-") => self.variable("OLDPWD")?.unwrap_or_else(|| vec![UNSET.into()]).concat(),
            Some(target) => target.to_owned(),
        };
        if target.contains(UNSET) {
            // The folder of the steps that follow is a guess, and nothing in it shows that.
            self.report_builtin("cd", std::slice::from_ref(&target));
        }
        let target = target.replace(UNSET, "");
        self.budget.work(8 + (self.scope.cwd.len() + target.len()) / 4)?;
        let target = self.locate(&target);
        // A folder that the command has just made is there, and so is each one above the current one.
        let is_there = self.written.contains_key(&target) || self.scope.cwd.starts_with(&target);
        let left = std::mem::replace(&mut self.scope.cwd, target);
        self.scope.set("OLDPWD", &left);
        self.scope.cwd_if_cd_failed = (!is_there && !self.scope.exits_on_error).then_some(left);
        Ok(())
    }

    fn set_options(&mut self, args: &[String]) {
        let (options, parameters) = Args::leading(args, "o");
        self.scope.exits_on_error |= options.has("e") || options.values("o").any(|name| name == "errexit");
        self.scope.exits_on_unset |= options.has("u") || options.values("o").any(|name| name == "nounset");
        if options.before_dashes.is_some() {
            self.scope.set_list("@", parameters.to_vec());
        }
    }

    fn read(&mut self, args: &[String], input: &str) -> Result<()> {
        let line =
            input.lines().next().filter(|line| *line != TYPED).map_or_else(|| UNKNOWN.into(), str::to_owned);
        for name in Args::parse(args, "d n N p u").operands {
            self.budget.bytes(line.len())?;
            self.scope.set(name, &line);
        }
        Ok(())
    }
}
