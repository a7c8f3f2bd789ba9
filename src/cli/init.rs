//! Implements `hookcage init`, which shows one plan, asks once, and installs and wires the usual hooks.

use std::{path::Path, sync::Arc};

use super::{
    console::{self, Console},
    proposal,
    status::Status,
};
use crate::{
    config::pause,
    init::{
        configs::ConfigPlan,
        demonstration::{self, COMMAND},
        plan::{self, Plan},
    },
    inspect::summary::Summary,
    install::{edit, proposal::Proposal},
    pipeline::host::{Host, Options},
    types::{
        answer::AnswerKind,
        text::{ShowPath, one_line},
    },
};

/// Guard this project in one step: find its agents, tests and formatters, and install and wire the hooks
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage init\n  hookcage init --user --yes")]
pub struct Args {
    /// Accept the plan without asking
    #[arg(long, short)]
    yes: bool,
    /// Put the guards into your own config and settings, for every project, and leave this one alone
    #[arg(long)]
    user: bool,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let host = Host::new(Options { one_shot: true, ..Options::default() })?;
        let (context, cwd) = (host.context(), std::env::current_dir()?);
        let root = if self.user { None } else { plan::project_around(&context.home, &cwd) };
        let plan = Plan::new(context, root).await.map_err(|error| error.context("nothing was changed"))?;
        if plan.root.is_none() && !self.user {
            console::say("This folder is in no project, so this is `hookcage init --user`.\n");
        }
        if plan.is_empty() {
            console::say("All is set up already, so there is nothing to change.");
        } else {
            show(&plan)?;
        }
        for note in context.notices.iter().chain(&plan.notes) {
            console::say(format!("note: {}", one_line(note)));
        }
        if !plan.is_empty() && !console::confirm_change("Go ahead?", self.yes).await {
            return Ok(Status::Failure);
        }
        // A hook that cannot be compiled must fail before the first file is written.
        for planned in plan.configs.iter().flat_map(|config| &config.proposals) {
            proposal::compile(&host, &planned.hook).await?;
        }
        let steps = plan.apply(context).await?;
        if !plan.is_empty() {
            show_done(&plan);
        }
        for step in steps {
            console::say(format!("to do: {step}"));
        }
        demonstrate(&host, plan.root.as_ref().unwrap_or(&cwd)).await;
        Ok(Status::Success)
    }
}

fn show(plan: &Plan) -> anyhow::Result<()> {
    console::say(match &plan.root {
        Some(root) => format!("The plan for {}:", root.shown()),
        None => "The plan for all of your projects:".to_owned(),
    });
    let short = |path: &Path| {
        plan.root.as_ref().and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path).shown()
    };
    for config in plan.configs.iter().filter(|config| !config.proposals.is_empty()) {
        console::say(format!("\n{}", short(&config.target.layer.path)));
        config.proposals.iter().try_for_each(|planned| show_hook(config, planned))?;
    }
    let agents = &plan.agents;
    if !agents.to_wire.is_empty() || !agents.wired.is_empty() {
        console::say("\nAgents");
    }
    for (label, targets) in [("wire", &agents.to_wire), ("wired", &agents.wired)] {
        for target in targets {
            proposal::row(label, &format!("{}, in {}", target.agent.dialect().title(), short(&target.path)));
        }
    }
    console::say("");
    Ok(())
}

fn show_hook(config: &ConfigPlan, planned: &Proposal) -> anyhow::Result<()> {
    let detail = |text: &str| console::say(format!("             {}", one_line(text)));
    let is_new = config.is_new(planned);
    let description = planned.hook.backend.file().map_or("", |file| &file.manifest.description);
    proposal::row(if is_new { "add" } else { "trust" }, &format!("{}: {description}", planned.name));
    let given =
        Summary::of_hook(&planned.hook).grants.into_iter().filter(|grant| grant.granted == Some(true));
    for grant in given.filter(|grant| !grant.grant.starts_with("commands.")) {
        detail(&format!("may {}", grant.lets));
    }
    // The argv is shown as the config has it, and not with its program's path resolved.
    for command in planned.hook.backend.grants().iter().flat_map(|state| state.offer.commands.values()) {
        detail(&format!("may run `{}` in a jail", shell_words::join(command.argv())));
    }
    for pin in planned.accepted.trusted.pins.iter().filter(|pin| pin.digest.is_some()) {
        detail(&format!(
            "pins {}",
            pin.path.strip_prefix(config.target.layer.dir()).unwrap_or(&pin.path).shown()
        ));
    }
    if !is_new {
        // Someone else wrote this entry, so every key of it is shown.
        let text = edit::put("", None, &planned.accepted.entry)?;
        text.lines().skip(1).for_each(|line| detail(&format!("| {line}")));
    }
    Ok(())
}

fn show_done(plan: &Plan) {
    let mut text = "Done.".to_owned();
    if !plan.agents.to_wire.is_empty() {
        text += " Restart any agent that is running.";
    }
    let adds = |config: &ConfigPlan| config.proposals.iter().any(|planned| config.is_new(planned));
    if plan.root.is_none() {
        text += " In a project, `hookcage init` adds its tests and formatters.";
    } else if plan.configs.iter().any(adds) {
        text += " Commit the new files to share them; a teammate then runs `hookcage init`.";
    }
    console::say(text);
}

async fn demonstrate(host: &Host, dir: &Path) {
    let calls = demonstration::judge(host, dir, Arc::new(Console)).await;
    let holds = |answer| matches!(answer, Some(AnswerKind::Escalate | AnswerKind::Deny));
    let reason = |reason: &Option<String>| one_line(reason.as_deref().unwrap_or_default());
    if let Some(call) = calls.iter().find(|call| holds(call.answer)) {
        console::say(format!("\nThis call would now be held. It was judged, and not run:\n  $ {COMMAND}"));
        return console::say(format!("  {}: {}", call.hook, reason(&call.reason)));
    }
    let why = match (calls.iter().find(|call| call.failure.is_some()), pause::remaining(&host.context().home))
    {
        (Some(call), _) => format!("{} failed: {}", call.hook, reason(&call.reason)),
        (None, Some(_)) => "all hooks are paused, until `hookcage pause off`".to_owned(),
        (None, None) => "the entry of command-guard lets it pass".to_owned(),
    };
    console::say(format!("\nwarning: No guard holds `{COMMAND}` here: {why}."));
}
