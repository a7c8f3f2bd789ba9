//! Carries out `setup` for one agent, and reports what changed and what is left to do.

use std::path::PathBuf;

use serde::Serialize;

use super::{
    buzz,
    command::Launch,
    health::{self, Site},
    limits,
    wiring::Target,
};
use crate::{
    config::variables,
    dialects::{
        event::AgentEvent,
        obstacle::{Certainty, Obstacle},
    },
    hooks::{context::LoadContext, set::HookSet},
    platform::process::is_installed,
    store::home::Home,
    types::text::one_line,
};

#[derive(Default, Serialize)]
pub struct Report {
    pub path: PathBuf,
    pub changed: bool,
    pub events: Vec<&'static str>,
    /// The features of the hooks that the agent cannot honour.
    pub limits: Vec<String>,
    /// What is left for the person to do.
    pub steps: Vec<String>,
}

pub async fn wire(context: &LoadContext, target: Target) -> anyhow::Result<Report> {
    let (agent, had_entries) = (target.agent, !target.entries().is_empty());
    let changed = target.wire(&context.home).await?;
    let site = Site::here(&context.home)?;
    let hook_set = match target.is_managed() {
        true => HookSet::managed(context),
        false => HookSet::in_folder(context, &site.cwd),
    };
    let events = AgentEvent::ALL.into_iter().filter_map(|event| agent.dialect().event_name(event));
    let mut report = Report { changed, events: events.collect(), ..Report::default() };
    report.steps.extend(hook_set.notices.iter().cloned().chain(hook_set.load_errors()));
    for hook in &hook_set.hooks {
        // Compile the hook now, so that the first event does not have to wait.
        report.steps.extend(hook.backend.compile(context).await.err());
        let limits = limits::of(hook, agent).into_iter();
        report.limits.extend(
            limits.map(|limit| format!("hook {}, under {}: {limit}.", hook.name, agent.dialect().title())),
        );
    }
    if hook_set.hooks.is_empty() {
        let add = if target.is_managed() { "sudo hookcage add SOURCE --managed" } else { "hookcage add" };
        report.steps.push(format!("No hook runs here yet; `{add}` installs one."));
    }
    report.limits.extend(target.as_managed().and_then(|settings| settings.gap).map(str::to_owned));
    let health = health::check(&target, &site)?;
    report.steps.extend(obstacles(health.no_binary.iter().chain(&health.obstacles)));
    report.steps.extend(home_step(target.project.is_some()));
    report.steps.extend(step_in_agent(&target, changed && had_entries).map(str::to_owned));
    if changed {
        report.steps.push(format!("Restart {} if it is running.", agent.dialect().title()));
    }
    Ok(Report { path: target.path, ..report })
}

/// Returns a step for each obstacle that is certain.
pub fn obstacles<'a>(all: impl IntoIterator<Item = &'a Obstacle>) -> Vec<String> {
    let certain = all.into_iter().filter(|obstacle| obstacle.certainty == Certainty::Certain);
    certain.map(|obstacle| one_line(&format!("{} Fix: {}.", obstacle.cause, obstacle.fix))).collect()
}

/// Returns what the person must do in the agent before it runs these settings' entries.
pub fn step_in_agent(target: &Target, were_replaced: bool) -> Option<&'static str> {
    target
        .agent
        .dialect()
        .step_after_change()
        .filter(|_| were_replaced && !target.is_managed())
        .or(target.last_step())
}

/// Returns a step if a project's settings leave out the `HOOKCAGE_HOME` that is in use.
pub fn home_step(is_project: bool) -> Option<String> {
    let step =
        "A project's settings hold no path of this machine, so start the agent with HOOKCAGE_HOME set.";
    variables::plain("HOOKCAGE_HOME").filter(|_| is_project).map(|_| step.to_owned())
}

pub fn buzz_launcher(home: &Home, path: PathBuf, is_project: bool, undo: bool) -> anyhow::Result<Report> {
    if undo {
        return Ok(Report { changed: buzz::remove(home, &path)?, path, ..Report::default() });
    }
    let changed = buzz::write(home, &path, &Launch::new(is_project)?)?;
    let quoted = one_line(&shell_words::quote(&path.to_string_lossy()));
    let mut steps =
        vec![format!("Start buzz-acp with BUZZ_ACP_MCP_COMMAND={quoted} and MCP_HOOK_SERVERS='*'.")];
    steps.extend(
        buzz::obstacle(&path, is_project)
            .map(|obstacle| one_line(&obstacle.cause))
            .into_iter()
            .chain(home_step(is_project)),
    );
    if !is_installed(buzz::UPSTREAM) {
        steps.push(format!("Put {} on the agent's PATH.", buzz::UPSTREAM));
    }
    Ok(Report { path, changed, steps, ..Report::default() })
}
