//! `hookcage setup`.

use std::path::PathBuf;

use serde::Serialize;

use super::{console, status::Status};
use crate::{
    config::layers::workspace_of,
    dialects::agent::Agent,
    hooks::set::HookSet,
    pipeline::host::{Host, Options},
    platform::process::is_installed,
    setup::{
        buzz, limits,
        wiring::{Command, Target},
    },
    types::keyword,
};

/// Wire hookcage into an agent's settings, keeping all else in them
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hookcage setup claude\n  hookcage setup codex --project\n  hookcage setup claude --undo"
)]
pub struct Args {
    #[arg(value_name = "AGENT", value_parser = agent, help = keyword::alternatives(agent_names()))]
    agent: Choice,
    #[command(flatten)]
    scope: Scope,
    /// Take our entries out again
    #[arg(long)]
    undo: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Scope {
    /// This project's settings
    #[arg(long)]
    pub project: bool,
    /// Your own settings, which hold in every project [the default for setup]
    #[arg(long)]
    pub user: bool,
}

#[derive(Clone, Copy)]
enum Choice {
    Agent(Agent),
    Buzz,
}

fn agent_names() -> Vec<&'static str> {
    Agent::ALL.iter().map(|agent| agent.name()).chain(["buzz"]).collect()
}

fn agent(word: &str) -> Result<Choice, String> {
    match word.parse() {
        Ok(agent) => Ok(Choice::Agent(agent)),
        Err(_) if keyword::same_word(word, "buzz") => Ok(Choice::Buzz),
        Err(_) => Err(keyword::unknown("agent", word, &agent_names())),
    }
}

#[derive(Default, Serialize)]
struct Report {
    path: PathBuf,
    changed: bool,
    events: Vec<&'static str>,
    /// What the agent cannot honour.
    limits: Vec<String>,
    /// What is left for the person to do.
    steps: Vec<String>,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let host = Host::new(Options { one_shot: true, ..Options::default() })?;
        let home = &host.context().home;
        let project = self
            .scope
            .project
            .then(|| anyhow::Ok(workspace_of(home, &std::env::current_dir()?)))
            .transpose()?;
        let report = match self.agent {
            Choice::Agent(agent) if self.undo => {
                let target = Target::new(agent, project);
                Report { changed: target.unwire(home)?, path: target.path, ..Report::default() }
            }
            Choice::Agent(agent) => wire(&host, Target::new(agent, project)).await?,
            Choice::Buzz => launcher(buzz::launcher(home, project.as_deref()), self.undo)?,
        };
        if self.json {
            return console::say_json(&report).map(|()| Status::Success);
        }
        let path = report.path.display();
        console::say(match (self.undo, report.changed) {
            (true, true) => format!("Took hookcage out of {path}."),
            (true, false) => {
                format!("hookcage is not in {path}; `--project` or `--user` picks the other place.")
            }
            (false, true) => format!("Wrote {path}."),
            (false, false) => format!("{path} is up to date."),
        });
        report.events.first().inspect(|_| console::say(format!("Events: {}.", report.events.join(", "))));
        report.limits.iter().for_each(|limit| console::say(format!("note: {limit}")));
        report.steps.iter().for_each(|step| console::say(format!("to do: {step}")));
        Ok(Status::Success)
    }
}

async fn wire(host: &Host, target: Target) -> anyhow::Result<Report> {
    let (agent, wanted) = (target.agent, target.wanted(host.context()));
    let changed = target.wire(&host.context().home, &wanted, Command::current()?)?;
    let hook_set = HookSet::in_folder(host.context(), &std::env::current_dir()?);
    let mut report = Report {
        changed,
        events: wanted.iter().filter_map(|agent_event| agent.dialect().event_name(*agent_event)).collect(),
        ..Report::default()
    };
    report.steps.extend(hook_set.notices.iter().cloned().chain(hook_set.load_errors()));
    for hook in &hook_set.hooks {
        // Compiled now, so that the first event does not wait.
        report.steps.extend(hook.backend.compile(host.context()).await.err());
        let limits = limits::of(hook, agent).into_iter();
        report.limits.extend(
            limits.map(|limit| format!("hook {}, under {}: {limit}.", hook.name, agent.dialect().title())),
        );
    }
    if hook_set.hooks.is_empty() {
        report.steps.push("No hook runs here yet; `hookcage add` installs one.".to_owned());
    }
    report.steps.extend(target.last_step().map(str::to_owned));
    report.steps.extend(changed.then(|| format!("Restart {} if it is running.", agent.dialect().title())));
    Ok(Report { path: target.path, ..report })
}

fn launcher(path: PathBuf, undo: bool) -> anyhow::Result<Report> {
    if undo {
        return Ok(Report { changed: buzz::remove(&path)?, path, ..Report::default() });
    }
    let changed = buzz::write(&path, &Command::current()?)?;
    let quoted = shell_words::quote(&path.to_string_lossy()).into_owned();
    let mut steps =
        vec![format!("Start buzz-acp with BUZZ_ACP_MCP_COMMAND={quoted} and MCP_HOOK_SERVERS='*'.")];
    steps.extend(
        (!is_installed(buzz::UPSTREAM)).then(|| format!("Put {} on the agent's PATH.", buzz::UPSTREAM)),
    );
    Ok(Report { path, changed, steps, ..Report::default() })
}
