//! Programs whose code is not followed, but which run what is typed into them.

use super::Call;
use crate::{Args, text::among};

/// Programs that prompt when they have no operand. `repl` and `asyncio` are what `deno` and `python -m` start.
const CONSOLES: &str = "csh tcsh nu xonsh elvish pwsh irb pry ipython ipython3 IPython bpython ptpython asyncio \
    repl lua luajit julia R erl iex jshell tclsh guile racket tmux screen";

/// Programs that prompt whatever their operands are.
const ALWAYS: &str = "pdb ipdb ghci nix-shell newgrp";

/// Programs, and their subcommands that prompt.
const SUBCOMMANDS: &[(&str, &str)] = &[
    ("rails", "c console db dbconsole"),
    ("manage.py django-admin flask", "shell shell_plus dbshell"),
    ("artisan", "tinker"),
    ("poetry pipenv hatch pixi devbox nix", "shell develop"),
    ("tmux", "new new-session a attach attach-session"),
    ("vagrant", "ssh"),
];

/// Options that give the commands, detach, or only print something.
const ENDS: &str = "-c -e -d -ds -dm -dmS -h -v -ls -list -wipe --command --eval --execute --run";

pub(super) fn is_console(Call { program, args, .. }: Call) -> bool {
    let first = args.first().map_or("", String::as_str);
    let prompts = among(program, ALWAYS)
        || (among(program, CONSOLES) && Args::parse(args, "r I S").operands.is_empty())
        || SUBCOMMANDS.iter().any(|(names, subcommands)| among(program, names) && among(first, subcommands));
    prompts && !args.iter().any(|arg| among(arg.split_once('=').map_or(arg, |(option, _)| option), ENDS))
}
