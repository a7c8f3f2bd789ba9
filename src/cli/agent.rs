//! Implements `hookcage agent` and `hookcage acp`, which run the built-in agent over ACP or at the terminal.

use std::path::PathBuf;

use anyhow::ensure;

use super::{hook_flags::HookFlags, status::Status};
use crate::{
    agent::{
        acp,
        settings::Settings,
        terminal::{self, TerminalJob},
    },
    pipeline::host::Host,
};

/// Run the agent: serve ACP on standard input and output, or run one job with -p
#[derive(clap::Args)]
#[command(
    after_help = "The model comes from HOOKCAGE_PROVIDER (anthropic or openai), with ANTHROPIC_API_KEY and \
    ANTHROPIC_MODEL, or OPENAI_COMPAT_API_KEY and OPENAI_COMPAT_MODEL.\n\n\
    Example:\n  hookcage agent -p 'Finish TODO.md' --mcp dev=buzz-dev-mcp --hook builtin:todo-gate --accept-grants"
)]
pub struct Args {
    /// Run this prompt as one job at the terminal
    #[arg(short, long)]
    prompt: Option<String>,
    /// With -p, start an MCP server and give its tools to the model
    #[arg(long, value_name = "NAME=COMMAND", value_parser = parse_server, requires = "prompt")]
    mcp: Vec<(String, Vec<String>)>,
    /// With -p, permit each tool call without asking. You are still asked when a hook escalates
    #[arg(long, requires = "prompt")]
    yes: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

/// Serve ACP on standard input and output, as `agent` does without -p. Buzz starts an agent this way
#[derive(clap::Args)]
#[command(
    after_help = "The model is chosen as for `hookcage agent`.\n\nExample:\n  hookcage acp --hook builtin:todo-gate --accept-grants"
)]
pub struct AcpArgs {
    #[command(flatten)]
    agent: AgentFlags,
}

#[derive(clap::Args)]
struct AgentFlags {
    /// Play this JSON list of steps instead of calling a model
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    #[command(flatten)]
    hooks: HookFlags,
}

impl AgentFlags {
    fn resolve(self) -> anyhow::Result<(Host, Settings)> {
        let settings = Settings::from_env(self.script.as_deref())?;
        Ok((Host::new(self.hooks.options()?)?, settings))
    }
}

impl AcpArgs {
    pub async fn run(self) -> anyhow::Result<Status> {
        let (host, settings) = self.agent.resolve()?;
        acp::serve(host, settings).await.map(|()| Status::Success)
    }
}

fn parse_server(text: &str) -> Result<(String, Vec<String>), String> {
    let (name, command) = text.split_once('=').unwrap_or_default();
    match shell_words::split(command) {
        Ok(argv) if !name.is_empty() && !argv.is_empty() => Ok((name.to_owned(), argv)),
        _ => Err("write it like 'files=mcp-server --root .'".to_owned()),
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let Some(prompt) = self.prompt else { return AcpArgs { agent: self.agent }.run().await };
        let (host, settings) = self.agent.resolve()?;
        ensure!(!prompt.trim().is_empty(), "the prompt is empty; say what the agent should do");
        for (index, (name, _)) in self.mcp.iter().enumerate() {
            let is_new = self.mcp[..index].iter().all(|(earlier, _)| earlier != name);
            ensure!(is_new, "two MCP servers are named {name}; rename one");
        }
        let job =
            TerminalJob { prompt, cwd: &std::env::current_dir()?, servers: self.mcp, permit_all: self.yes };
        Ok(Status::passing(terminal::run(&host, settings, job).await))
    }
}
