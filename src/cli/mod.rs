//! Parses the command line and runs the command. Each command has a module with its flags and its output.

mod adapt;
mod add;
mod adopt;
mod agent;
mod approve;
mod build;
mod call;
mod console;
mod doctor;
mod fuzz;
mod grant;
mod hook_flags;
mod init;
mod inspect;
mod install_flags;
mod lint;
mod list;
mod log;
mod new;
mod pause;
mod profile;
mod progress;
mod proposal;
mod remove;
mod replay;
mod runtime;
mod scan;
mod serve;
mod setup;
mod status;
mod test;
mod trace;
mod trust;
mod uninstall;
mod update;
mod watch;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::{platform::process, types::text};
use status::Status;

/// Runs coding-agent hooks in a cage, as WebAssembly or as jailed scripts, in one pipeline.
#[derive(Parser)]
#[command(name = "hookcage", version, max_term_width = 100)]
#[command(after_help = "Start with: hookcage init, in your project, or hookcage demo\n\
    Exit status: 0 go or pass; 1 held or failed; 2 a usage, config or load error.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch hooks run in a real agent turn, with no API key, network or setup
    #[command(after_help = "Example:\n  hookcage demo")]
    Demo,
    Init(init::Args),
    Add(add::Args),
    Update(update::Args),
    Remove(remove::Args),
    Setup(setup::Args),
    Scan(scan::Args),
    Adopt(adopt::Args),
    Doctor(doctor::Args),
    Uninstall(uninstall::Args),
    Agent(agent::Args),
    Acp(agent::AcpArgs),
    Serve(serve::Args),
    Adapt(adapt::Args),
    Call(call::Args),
    Inspect(inspect::Args),
    List(list::Args),
    Lint(lint::Args),
    Trust(trust::Args),
    Grant(grant::Args),
    Why(why::Args),
    Approve(approve::Args),
    Pause(pause::Args),
    Log(log::Args),
    Replay(replay::Args),
    New(new::Args),
    Build(build::Args),
    Test(test::Args),
    Fuzz(fuzz::Args),
    /// Print a shell's completion script for hookcage
    #[command(
        after_help = "Example:\n  hookcage completions bash > ~/.local/share/bash-completion/completions/hookcage"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    async fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Demo => crate::agent::demo::run().await.map(|()| Status::Success),
            Self::Init(args) => args.run().await,
            Self::Uninstall(args) => args.run().await,
            Self::Add(args) => args.run().await,
            Self::Update(args) => args.run().await,
            Self::Remove(args) => args.run().await,
            Self::Log(args) => args.run(),
            Self::Replay(args) => args.run().await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "hookcage", &mut script);
                console::say(String::from_utf8(script)?);
                Ok(Status::Success)
            }
            Self::Agent(args) => args.run().await,
            Self::Acp(args) => args.run().await,
            Self::Setup(args) => args.run().await,
            Self::Scan(args) => args.run(),
            Self::Adopt(args) => args.run().await,
            Self::Doctor(args) => args.run().await,
            Self::Serve(args) => args.run().await,
            Self::Adapt(args) => args.run(),
            Self::Call(args) => args.run().await,
            Self::Inspect(args) => args.run().await,
            Self::List(args) => args.run(),
            Self::Lint(args) => args.run().await,
            Self::Trust(args) => args.run().await,
            Self::Grant(args) => args.run().await,
            Self::Why(args) => args.run(),
            Self::Approve(args) => args.run(),
            Self::Pause(args) => args.run(),
            Self::New(args) => args.run(),
            Self::Build(args) => args.run().await,
            Self::Test(args) => args.run().await,
            Self::Fuzz(args) => args.run().await,
        }
    }

    /// Checks whether the command runs hooks concurrently for long enough to benefit from worker threads.
    fn wants_threads(&self) -> bool {
        matches!(self, Self::Demo | Self::Agent(_) | Self::Acp(_) | Self::Serve(_) | Self::Call(_))
    }

    /// Checks whether the command must clean up after a signal. The other commands block, so they would not
    /// notice one.
    fn handles_signals(&self) -> bool {
        matches!(self, Self::Demo | Self::Agent(_) | Self::Acp(_) | Self::Serve(_))
    }
}

/// Runs the `hookcage` command with the process's arguments, and returns its exit code.
pub fn main() -> ExitCode {
    trace::start();
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let words: Option<Vec<&str>> = words.iter().map(|word| word.to_str()).collect();
    match words.as_deref().and_then(adapt::Args::parse_fast) {
        Some(args) => args.run(),
        None => parse_and_run(),
    }
}

// This function's stack frame holds the future of every command. If it were inlined, each page of that frame
// would cost `adapt` a page fault.
#[inline(never)]
fn parse_and_run() -> ExitCode {
    let command = match Cli::try_parse() {
        // `adapt` builds its own runtime.
        Ok(Cli { command: Command::Adapt(args) }) => args.run(),
        Ok(cli) => cli.command,
        // `adapt` must exit with 0, because agents read any other status as "go on" or as "deny everything".
        Err(error)
            if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|word| word == "adapt") =>
        {
            adapt::answer_usage_error(&error)
        }
        Err(error) => error.exit(),
    };
    let status = run(command).unwrap_or_else(|error| {
        console::note(format!("error: {}", text::printable(&format!("{error:#}"))));
        Status::Error
    });
    process::kill_children();
    ExitCode::from(status as u8)
}

fn run(command: Command) -> anyhow::Result<Status> {
    let runtime = runtime::build(command.wants_threads())?;
    let status = runtime.block_on(async {
        let interrupted = process::interrupted();
        tokio::select! {
            () = interrupted, if command.handles_signals() => Ok(Status::Interrupted),
            status = command.run() => status,
        }
    });
    // Dropping the runtime would wait for any blocking work that a hook left behind.
    runtime.shutdown_background();
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_parser_agrees_with_clap_or_declines() {
        let words = ["claude", "Stop", "--scope", "--home", "--config", "--hook", "--", "a b", ""];
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..3000 {
            let rest: Vec<&str> =
                (0..random.usize(..6)).map(|_| words[random.usize(..words.len())]).collect();
            let line = [&["hookcage", "adapt", "claude"], &rest[..]].concat();
            let Some(short) = adapt::Args::parse_fast(&line[1..]) else { continue };
            let Command::Adapt(long) = Cli::try_parse_from(&line).unwrap().command else {
                panic!("{line:?}")
            };
            assert_eq!(format!("{short:?}"), format!("{long:?}"));
            read += usize::from(rest.len() > 1);
        }
        assert!(read > 50);
    }
}
