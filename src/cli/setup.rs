//! Implements `hookcage setup`, which adds hookcage to an agent's settings or removes it.

use anyhow::Context;

use super::{console, status::Status};
use crate::{
    adopt,
    config::project::workspace_of,
    dialects::agent::Agent,
    install::managed,
    pipeline::host::{Host, Options},
    setup::{
        buzz,
        report::{self, Report},
        wiring::Target,
    },
    types::{keyword, text::one_line},
};

/// Add hookcage to an agent's settings, and leave the rest of them unchanged
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hookcage setup claude\n  hookcage setup codex --project\n  hookcage setup claude --undo\n  sudo hookcage setup claude --managed"
)]
pub struct Args {
    #[arg(value_name = "AGENT", value_parser = parse_agent, help = keyword::alternatives(agent_names()))]
    agent: Choice,
    #[command(flatten)]
    scope: Scope,
    /// Remove hookcage's entries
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
    /// Your own settings, which apply in every project [the default for setup]
    #[arg(long)]
    pub user: bool,
    /// The machine's managed settings, which apply to every user and which only root can change
    #[arg(long)]
    pub managed: bool,
}

#[derive(Clone, Copy)]
enum Choice {
    Agent(Agent),
    Buzz,
}

impl Choice {
    fn managed_target(self) -> anyhow::Result<Target> {
        let (name, target) = match self {
            Self::Agent(agent) => (agent.name(), Target::managed(agent)),
            Self::Buzz => ("buzz", None),
        };
        target.with_context(|| {
            format!("{name} has no managed settings, so each user must run `hookcage setup {name}`")
        })
    }
}

fn agent_names() -> Vec<&'static str> {
    Agent::ALL.iter().map(|agent| agent.name()).chain(["buzz"]).collect()
}

fn parse_agent(word: &str) -> Result<Choice, String> {
    match word.parse() {
        Ok(agent) => Ok(Choice::Agent(agent)),
        Err(_) if keyword::same_word(word, "buzz") => Ok(Choice::Buzz),
        Err(_) => Err(keyword::unknown("agent", word, &agent_names())),
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let managed = self.scope.managed.then(|| self.agent.managed_target()).transpose()?;
        let host = match managed {
            Some(_) => managed::host()?,
            None => Host::new(Options { one_shot: true, ..Options::default() })?,
        };
        let home = &host.context().home;
        let project = self
            .scope
            .project
            .then(|| anyhow::Ok(workspace_of(home, &std::env::current_dir()?)))
            .transpose()?;
        let report = match self.agent {
            Choice::Agent(agent) if self.undo => {
                let target = managed.unwrap_or_else(|| Target::new(agent, project));
                let changed = target.unwire(home).await?;
                let step = "Your adopted hooks are now off too. `hookcage adopt --undo` gives them back to the agent.";
                let steps = Vec::from_iter(adopt::undo::relies_on(home, &target).then(|| step.to_owned()));
                Report { changed, steps, path: target.path, ..Report::default() }
            }
            Choice::Agent(agent) => {
                let report =
                    report::wire(host.context(), managed.unwrap_or_else(|| Target::new(agent, project)))
                        .await?;
                // The report has the same errors.
                managed::prepare(host.context()).await?;
                report
            }
            Choice::Buzz => report::buzz_launcher(
                home,
                buzz::launcher(home, project.as_deref()),
                project.is_some(),
                self.undo,
            )?,
        };
        if self.json {
            return console::say_json(&report).map(|()| Status::Success);
        }
        let path = one_line(&report.path.to_string_lossy());
        console::say(match (self.undo, report.changed) {
            (true, true) => format!("Took hookcage out of {path}."),
            (true, false) => {
                format!(
                    "hookcage is not in {path}; `--project`, `--user` or `--managed` picks another place."
                )
            }
            (false, true) => format!("Wrote {path}."),
            (false, false) => format!("{path} is up to date."),
        });
        if !report.events.is_empty() {
            console::say(format!("Events: {}.", report.events.join(", ")));
        }
        for limit in &report.limits {
            console::say(format!("note: {}", one_line(limit)));
        }
        for step in &report.steps {
            console::say(format!("to do: {}", step.replace('\n', "\n       ")));
        }
        Ok(Status::Success)
    }
}
