//! Reports whether the machine's managed config is in force, for `doctor`. Fleets read these fields, so a change of
//! their names or meanings needs a new version of the report.

use std::path::PathBuf;

use serde::Serialize;

use super::{
    finding::{Brief, Finding, Level},
    lint,
};
use crate::{
    config::{managed, policy::PolicyTable},
    dialects::agent::Agent,
    hooks::{context::LoadContext, hook::Hook, set::HookSet},
    install, jail,
    setup::{
        health::{self, Site},
        report,
        wiring::{self, Target},
    },
    types::{
        digest::Digest,
        text::{self, ShowPath, one_line},
    },
};

#[derive(Serialize)]
pub struct Compliance {
    /// Whether the config is usable, each of its hooks is ready, and each agent that was checked is required to run them.
    compliant: bool,
    present: bool,
    config: PathBuf,
    digest: Option<Digest>,
    error: Option<String>,
    policy: PolicyTable,
    denied_tools: Vec<String>,
    hooks: Vec<ManagedHook>,
    agents: Vec<ManagedAgent>,
}

#[derive(Serialize)]
struct ManagedHook {
    name: String,
    digest: Option<Digest>,
    mode: &'static str,
    error: Option<String>,
    /// Whether a Wasm hook runs from code that root has compiled, and not from the user's cache.
    precompiled: Option<bool>,
}

#[derive(Serialize)]
struct ManagedAgent {
    name: &'static str,
    settings: Option<PathBuf>,
    required: bool,
    problems: Vec<String>,
    #[serde(skip)]
    setup: Option<String>,
}

impl Compliance {
    /// `agents` are those that were found on the machine or asked for.
    pub async fn check(context: &LoadContext, hook_set: &HookSet, site: &Site, agents: &[Agent]) -> Self {
        let (configs, mut hooks) = (&hook_set.configs, Vec::new());
        for hook in hook_set.hooks.iter().filter(|hook| hook.is_managed && !hook.origin.is_empty()) {
            hooks.push(ManagedHook::check(context, hook).await);
        }
        let agents = Vec::from_iter(agents.iter().map(|agent| ManagedAgent::check(*agent, site)));
        let layer = configs.managed_layer();
        let denied = layer.iter().flat_map(|layer| &layer.file.tools.deny);
        Self {
            compliant: layer.is_some()
                && hooks.iter().all(|hook| hook.error.is_none())
                && agents.iter().all(|agent| agent.required),
            present: configs.is_managed(),
            config: managed::config_file(),
            digest: layer.and_then(|layer| std::fs::read(&layer.path).ok()).map(Digest::of),
            error: configs.managed_error.clone(),
            policy: configs.policy.clone(),
            denied_tools: denied.map(|pattern| pattern.0.clone()).collect(),
            hooks,
            agents,
        }
    }

    /// Words the report. With `is_alone` it is all that `doctor` shows, and whatever is not compliant is a problem.
    pub fn findings(&self, is_alone: bool) -> Vec<Finding> {
        let (mut findings, config) = (Vec::new(), self.config.shown());
        let mut add = |level, text: String, fix: Option<&str>| {
            let brief = if level == Level::Ok { Brief::Phrase(text.clone()) } else { Brief::Whole };
            findings.push(Finding { about: "managed", level, text, fix: fix.map(str::to_owned), brief });
        };
        match &self.error {
            _ if !self.present && !is_alone => return Vec::new(),
            _ if !self.present => add(
                Level::Problem,
                format!("There is no {config}."),
                Some("sudo hookcage add SOURCE --managed"),
            ),
            Some(error) if is_alone => add(Level::Problem, error.clone(), Some("mend it, as root")),
            Some(_) => {}
            None => {
                let names = Vec::from_iter(self.hooks.iter().map(|hook| &*hook.name));
                let hooks = if names.is_empty() { text::count(0, "hook") } else { names.join(", ") };
                add(Level::Ok, format!("{config} requires {hooks}"), None);
                self.policy.summary().into_iter().for_each(|rule| add(Level::Ok, rule, None));
            }
        }
        for ManagedHook { name, error, precompiled, .. } in &self.hooks {
            match error {
                Some(why) if is_alone => add(Level::Problem, format!("{name} cannot run: {why}"), None),
                None if *precompiled == Some(false) => {
                    add(
                        Level::Note,
                        format!("{name} is compiled in each user's own cache."),
                        Some("sudo hookcage trust --managed"),
                    );
                }
                _ => {}
            }
        }
        for agent in &self.agents {
            if agent.required {
                add(Level::Ok, format!("required under {}", agent.name), None);
            }
            for problem in &agent.problems {
                let level = if is_alone { Level::Problem } else { Level::Note };
                add(level, format!("{}: {problem}", agent.name), agent.setup.as_deref());
            }
        }
        findings
    }
}

impl ManagedHook {
    async fn check(context: &LoadContext, hook: &Hook) -> Self {
        let unmet = install::requirements::unmet(hook).into_iter().map(|unmet| unmet.text);
        let no_jail = lint::needs_jail(hook).then(jail::check).and_then(Result::err);
        let mut errors = hook
            .ready(context)
            .await
            .err()
            .into_iter()
            .chain(unmet)
            .chain(lint::missing_programs(hook))
            .chain(no_jail);
        Self {
            name: hook.name.to_string(),
            digest: hook.digest(),
            mode: if hook.monitor { "monitor" } else { "enforce" },
            error: errors.next(),
            precompiled: hook
                .backend
                .file()
                .map(|file| context.runtime().is_ok_and(|runtime| runtime.has_shared_code(file))),
        }
    }
}

impl ManagedAgent {
    fn check(agent: Agent, site: &Site) -> Self {
        let (target, mut setup) = (Target::managed(agent), None);
        let problems = match target.as_ref().map(|target| (target, health::check(target, site))) {
            None => vec!["It has no managed settings, so a user can run it without hookcage.".to_owned()],
            Some((_, Err(error))) => vec![one_line(&format!("{error:#}"))],
            Some((target, Ok(health))) => {
                let lacking = wiring::events_of(agent).filter(|event| !health.events.contains(event));
                let lacking = Vec::from_iter(lacking.filter_map(|event| agent.dialect().event_name(event)));
                let mut problems = report::obstacles(health.no_binary.iter().chain(&health.obstacles));
                if !lacking.is_empty() {
                    let what =
                        if health.events.is_empty() { "hookcage".to_owned() } else { lacking.join(", ") };
                    problems.push(format!(
                        "{} has no entry for {what}, so a user can run it without.",
                        target.path.shown()
                    ));
                    setup = Some(target.setup_command());
                }
                problems
            }
        };
        Self {
            name: agent.name(),
            settings: target.map(|target| target.path),
            required: problems.is_empty(),
            problems,
            setup,
        }
    }
}
