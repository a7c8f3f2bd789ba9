//! Wrappers that do not simply put a command after their options: most take it as a line for a shell.

use super::Call;
use crate::{
    Args,
    budget::{Result, Unreadable},
    shell::Shell,
    text::{TYPED, among},
};

/// Programs, and their options whose value is a line for a shell.
const LINE_OPTIONS: &[(&str, &str)] = &[
    ("nix-shell", "run command"),
    ("npx npm sg vagrant chokidar tmux", "c call command"),
    ("nodemon", "x exec"),
    ("cargo-watch", "s shell"),
    ("hyperfine", "p s c prepare setup cleanup conclude"),
    ("gcloud", "command"),
    ("fly flyctl", "C command"),
];

/// Programs whose operands are each a line for a shell, and their options that take a value.
const LINE_OPERANDS: &[(&str, &str)] = &[
    ("concurrently conc", "n c p m s names prefix prefix-colors max-processes success"),
    ("hyperfine", "p s c w r m M n prepare setup cleanup conclude warmup runs command-name"),
];

/// Programs that start what follows `--`.
const AFTER_DASHES: &str = "op aws-vault infisical dotenvx chamber envchain teller berglas devbox multipass lxc \
    incus distrobox toolbox zellij pueue onchange bwrap perf retry start-stop-daemon cargo-watch";

/// Subcommands of `tmux` that start a command.
const TMUX_STARTS: &str = "new-session new new-window neww split-window splitw respawn-pane respawnp \
    respawn-window respawnw run-shell run display-popup popup if-shell if pipe-pane";

impl Shell<'_> {
    /// Runs what the program would start. What that prints is not followed.
    pub(super) fn launch_lines(&mut self, Call { program, args, input }: Call) -> Result<()> {
        let (program, args) = match args {
            [] if program != "batch" => return Ok(()),
            [first, rest @ ..] if program == "cargo" && first == "watch" => ("cargo-watch", rest),
            _ => (program, args),
        };
        if let Some((_, options)) = LINE_OPTIONS.iter().find(|(names, _)| among(program, names)) {
            let given = match program {
                // Later options belong to the program or subcommand.
                "npx" | "tmux" => Args::leading(args, "c p call package").0,
                _ => Args::parse(args, options),
            };
            given.values(options).try_for_each(|line| self.line(line))?;
        }
        if let Some((_, valued)) = LINE_OPERANDS.iter().find(|(names, _)| among(program, names)) {
            Args::parse(args, valued).operands.iter().try_for_each(|line| self.line(line))?;
        }
        match program {
            "tmux" => {
                Args::leading(args, "c f L S T").1.split(|word| word == ";").try_for_each(|c| self.tmux(c))
            }
            "screen" => self.screen(args),
            "at" | "batch" if input != TYPED => self.line(input),
            "entr" => self.line_or_program(Args::leading(args, "").1),
            "watchexec" => {
                self.line_or_program(Args::leading(args, "e w i f d s exts watch ignore filter shell").1)
            }
            "sem" => self.line_or_program(Args::leading(args, "j id jobs").1),
            "gdb" => self.after(args, "--args"),
            "nix" => self.after(args, "-c --command"),
            "mise" | "lerna" | "nx" if among(&args[0], "exec x") => self.after(args, "--"),
            "git" => self.git_lines(args),
            _ if among(program, AFTER_DASHES) => self.after(args, "--"),
            _ => Ok(()),
        }
    }

    fn line(&mut self, line: &str) -> Result<()> {
        self.subshell(&|shell| shell.source(line, "")).map(drop)
    }

    /// One word is a line for a shell, and several are a program and its arguments.
    fn line_or_program(&mut self, words: &[String]) -> Result<()> {
        match words {
            [line] => self.line(line),
            _ => self.launch(words, "").map(drop),
        }
    }

    fn after(&mut self, args: &[String], marks: &str) -> Result<()> {
        let start = args.iter().position(|word| among(word, marks));
        start.map_or(Ok(()), |at| self.launch(&args[at + 1..], "").map(drop))
    }

    /// Keys may go to any program, so they need not parse.
    fn typed(&mut self, keys: &str) -> Result<()> {
        match self.line(keys) {
            Err(Unreadable::Syntax(_)) => Ok(()),
            result => result,
        }
    }

    fn tmux(&mut self, words: &[String]) -> Result<()> {
        let Some((subcommand, rest)) = words.split_first() else { return Ok(()) };
        if among(subcommand, "send-keys send") {
            let keys = Args::leading(rest, "t N c").1.iter().map(|key| match key.as_str() {
                "Enter" | "ENTER" | "KPEnter" | "C-m" | "C-j" | "C-c" | "C-u" => "\n",
                "Space" => " ",
                text => text,
            });
            return self.typed(&keys.collect::<String>());
        }
        if !among(subcommand, TMUX_STARTS) {
            return Ok(());
        }
        let valued = if subcommand.contains("popup") { "d e h t T w x y" } else { "c e F l n p s t x y" };
        let (options, command) = Args::leading(rest, valued);
        self.subshell(&|shell| {
            if let Some(folder) = options.value("c") {
                shell.scope.cwd = shell.locate(folder);
            }
            shell.line_or_program(command).map(|()| String::new())
        })
        .map(drop)
    }

    fn screen(&mut self, args: &[String]) -> Result<()> {
        match Args::leading(args, "c e h p s S t T") {
            (options, [stuff, keys]) if options.has("X") && stuff == "stuff" => {
                self.typed(&keys.replace("^M", "\n").replace("\\n", "\n").replace("\\r", "\n"))
            }
            (options, _) if options.has("X r x") => Ok(()),
            (_, command) => self.launch(command, "").map(drop),
        }
    }

    fn git_lines(&mut self, args: &[String]) -> Result<()> {
        let (global, words) = Args::of_git(args);
        // `git -c alias.tidy='!…' tidy`
        let mut aliases = global.values("c").filter_map(|pair| pair.strip_prefix("alias.")?.split_once("=!"));
        if let Some((_, line)) = aliases.find(|(name, _)| words.first().is_some_and(|first| first == name)) {
            return self.line(line);
        }
        match words {
            [rebase, rest @ ..] if rebase == "rebase" => {
                Args::parse(rest, "x s X exec").values("x exec").try_for_each(|line| self.line(line))
            }
            [bisect, run, rest @ ..] if bisect == "bisect" && run == "run" => self.launch(rest, "").map(drop),
            _ => Ok(()),
        }
    }
}
