//! Carries out `setup` for one agent, and reports what changed and what is left to do.

use std::path::PathBuf;

use serde::Serialize;

use super::{
    buzz, limits,
    wiring::{Command, Target},
};
use crate::{
    hooks::{context::LoadContext, set::HookSet},
    platform::process::is_installed,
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
    let (agent, wanted) = (target.agent, target.wanted(context));
    let changed = target.wire(&context.home, &wanted, Command::current()?)?;
    let hook_set = HookSet::in_folder(context, &std::env::current_dir()?);
    let mut report = Report {
        changed,
        events: wanted.iter().filter_map(|agent_event| agent.dialect().event_name(*agent_event)).collect(),
        ..Report::default()
    };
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
        report.steps.push("No hook runs here yet; `hookcage add` installs one.".to_owned());
    }
    report.steps.extend(target.last_step().map(str::to_owned));
    if changed {
        report.steps.push(format!("Restart {} if it is running.", agent.dialect().title()));
    }
    Ok(Report { path: target.path, ..report })
}

pub fn buzz_launcher(path: PathBuf, undo: bool) -> anyhow::Result<Report> {
    if undo {
        return Ok(Report { changed: buzz::remove(&path)?, path, ..Report::default() });
    }
    let changed = buzz::write(&path, &Command::current()?)?;
    let quoted = shell_words::quote(&path.to_string_lossy()).into_owned();
    let mut steps =
        vec![format!("Start buzz-acp with BUZZ_ACP_MCP_COMMAND={quoted} and MCP_HOOK_SERVERS='*'.")];
    if !is_installed(buzz::UPSTREAM) {
        steps.push(format!("Put {} on the agent's PATH.", buzz::UPSTREAM));
    }
    Ok(Report { path, changed, steps, ..Report::default() })
}
