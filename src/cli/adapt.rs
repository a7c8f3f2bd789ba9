//! Implements `hookcage adapt`, which another agent runs as its command hook.

use std::path::PathBuf;

use serde_json::json;

use super::{console, hook_flags::HookFlags, runtime};
use crate::{
    adapt::{self, run::Invocation},
    dialects::agent::Agent,
    platform::{process, stdio},
    types::{keyword, quantity::Period, text},
};

/// Run as another agent's command hook: read its payload on standard input and answer on standard output
#[derive(clap::Args, Debug)]
#[command(
    after_help = "`hookcage setup AGENT` puts this command into the agent's settings. It always exits with 0.\n\n\
    Example:\n  hookcage adapt claude < payload.json"
)]
pub struct Args {
    #[arg(help = keyword::alternatives(Agent::ALL))]
    agent: Agent,
    /// The agent's name for the event, or hookcage's, for payloads that do not name it
    event: Option<String>,
    /// A name for the settings file that runs this command. An event that arrives through two files counts
    /// once
    #[arg(long, value_name = "NAME", default_value = "")]
    scope: String,
    /// Use this folder instead of HOOKCAGE_HOME
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// Answer within this time, for an agent whose timeout is lower than the one that `setup` gives it
    #[arg(long, value_name = "TIME")]
    deadline: Option<Period>,
    #[command(flatten)]
    hooks: HookFlags,
}

impl Args {
    /// Parses a command line of the form that `setup` writes, or returns `None` to leave it to clap. This
    /// fast path exists because setting up clap takes as long as the hook call.
    pub fn parse_fast(words: &[&str]) -> Option<Self> {
        let is_value = |word: &&str| !word.is_empty() && !word.starts_with('-');
        let ["adapt", agent, rest @ ..] = words else { return None };
        let event = rest.first().copied().filter(is_value);
        let (mut scope, mut home, mut config) = (None, None, None);
        for pair in rest[usize::from(event.is_some())..].chunks(2) {
            let slot = match pair[0] {
                "--scope" => &mut scope,
                "--home" => &mut home,
                "--config" => &mut config,
                _ => return None,
            };
            if slot.replace(pair.get(1).copied().filter(is_value)?).is_some() {
                return None;
            }
        }
        Some(Self {
            agent: agent.parse().ok()?,
            event: event.map(str::to_owned),
            scope: scope.unwrap_or_default().to_owned(),
            home: home.map(PathBuf::from),
            deadline: None,
            hooks: HookFlags::from_config(config.map(PathBuf::from)),
        })
    }

    pub fn run(self) -> ! {
        let Self { agent, event, scope, home, deadline, hooks } = self;
        let (options, deadline) =
            (hooks.options().map_err(|error| format!("{error:#}")), deadline.map(|deadline| deadline.0));
        answer_and_exit(Invocation { agent, event, scope, home, deadline, options })
    }
}

/// Prints the answer and exits at once, because running destructors would slow down every hook call.
fn answer_and_exit(invocation: Invocation) -> ! {
    adapt::respond(invocation, || runtime::build(false));
    process::kill_children();
    std::process::exit(0)
}

/// Answers the agent even though the command line is invalid. If the agent is known, a tool call is held in
/// its dialect.
pub fn answer_usage_error(error: &clap::Error) -> ! {
    let why = format!("its command line is wrong: {}", error.to_string().lines().next().unwrap_or_default());
    let mut words = std::env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned());
    let (agent, event) =
        (words.next().and_then(|word| word.parse().ok()), words.next().filter(|word| !word.starts_with('-')));
    // The pause is in this folder, and must work even now.
    let home = std::env::args_os().skip_while(|word| word != "--home").nth(1).map(PathBuf::from);
    stdio::write_error_or_drop(&text::printable(&error.to_string()));
    if let Some(agent) = agent {
        answer_and_exit(Invocation {
            agent,
            event,
            scope: String::new(),
            home,
            deadline: None,
            options: Err(why),
        })
    }
    let _ = console::say_json(&json!({ "systemMessage": format!("hookcage: no hook was run: {why}") }));
    std::process::exit(0)
}
