//! `hookcage adapt`.

use std::path::PathBuf;

use serde_json::json;

use super::{Status, console, hook_flags::HookFlags};
use crate::{
    adapt::{self, Invocation, dialect::Agent},
    types::quantity::Period,
};

/// Be another agent's command hook: its payload on standard input, and its answer on standard output
#[derive(clap::Args)]
#[command(
    after_help = "`hookcage setup AGENT` puts this command into the agent's settings. It always exits with 0.\n\n\
    Example:\n  hookcage adapt claude < payload.json"
)]
pub struct Args {
    /// claude, codex, gemini, copilot or cursor
    agent: Agent,
    /// The agent's name for the event, for payloads that do not say
    event: Option<String>,
    /// A name for the settings file that runs this. An event that comes through two counts once
    #[arg(long, value_name = "NAME", default_value = "")]
    scope: String,
    /// In place of HOOKCAGE_HOME
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// Answer within this time, for an agent whose timeout is lower than the one that `setup` gives it
    #[arg(long, value_name = "TIME")]
    deadline: Option<Period>,
    #[command(flatten)]
    hooks: HookFlags,
}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<Status> {
        let Self { agent, event, scope, home, deadline, hooks } = self;
        let (options, deadline) =
            (hooks.options().map_err(|error| format!("{error:#}")), deadline.map(|deadline| deadline.0));
        // If the answer cannot be written, there is nobody to tell.
        let _ = console::say_json(
            &adapt::answer(Invocation { agent, event, scope, home, deadline, options }).await,
        );
        Ok(Status::Go)
    }
}

/// Answers for a command line that makes no sense: a tool call is held, in the agent's dialect if that is known.
pub fn despite(error: &clap::Error) {
    let why = format!("its command line is wrong: {}", error.to_string().lines().next().unwrap_or_default());
    let mut words = std::env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned());
    let (agent, event) =
        (words.next().and_then(|word| word.parse().ok()), words.next().filter(|word| !word.starts_with('-')));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok();
    let answer = agent.zip(runtime).map(|(agent, runtime)| {
        let (scope, options) = (String::new(), Err(why.clone()));
        runtime.block_on(adapt::answer(Invocation {
            agent,
            event,
            scope,
            home: None,
            deadline: None,
            options,
        }))
    });
    console::note(error.to_string());
    let _ = console::say_json(
        &answer.unwrap_or_else(|| json!({ "systemMessage": format!("hookcage: no hook was run: {why}") })),
    );
}
