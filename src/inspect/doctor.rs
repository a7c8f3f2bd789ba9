//! Checks that hooks load, and that each agent on this machine is wired in and firing.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::Path,
    time::SystemTime,
};

use serde::Serialize;

use crate::{
    adapt::session_file,
    config::{layers::workspace_of, pause},
    dialects::agent::Agent,
    history::entry::{self, Entry},
    hooks::{context::LoadContext, hook::Hook, set::HookSet},
    platform::process::is_installed,
    setup::{
        buzz, limits,
        wiring::{self, Target},
    },
    store::home::Home,
    types::keyword::keywords,
};

keywords! {
    pub enum Level {
        Ok = "ok",
        Note = "note",
        Problem = "problem",
    }
}

#[derive(Serialize)]
pub struct Finding {
    /// The subject of the finding: `hooks`, or an agent's name.
    pub about: &'static str,
    pub level: Level,
    pub text: String,
    pub fix: Option<String>,
}

struct Checker<'a> {
    context: &'a LoadContext,
    hook_set: HookSet,
    /// The time of the last call in the audit log, keyed by agent name and hook name.
    last_fired: HashMap<(String, String), String>,
    findings: Vec<Finding>,
}

/// Which agents and settings files to check.
pub struct Selection {
    /// Only this agent, whether or not it is found on this machine.
    pub agent: Option<Agent>,
    pub user: bool,
    pub project: bool,
}

pub async fn run(context: &LoadContext, selection: Selection) -> anyhow::Result<Vec<Finding>> {
    let cwd = std::env::current_dir()?;
    let (hook_set, workspace) = (HookSet::in_folder(context, &cwd), workspace_of(&context.home, &cwd));
    let mut checker =
        Checker { context, hook_set, last_fired: last_fired(&context.home), findings: Vec::new() };
    checker.check_hooks().await;
    let places = [selection.user.then_some(None), selection.project.then(|| Some(workspace.clone()))];
    for &agent in Agent::ALL.iter().filter(|agent| selection.agent.is_none_or(|only| only == **agent)) {
        let mut targets: Vec<Target> =
            places.iter().flatten().map(|project| Target::new(agent, project.clone())).collect();
        targets.dedup_by(|a, b| a.path == b.path);
        if selection.agent.is_some() || is_found(agent, &targets) {
            checker.check_agent(agent, &targets);
        }
    }
    if selection.agent.is_none() {
        checker.check_buzz(&workspace);
    }
    Ok(checker.findings)
}

fn is_found(agent: Agent, targets: &[Target]) -> bool {
    let has_folder =
        |target: &Target| target.project.is_none() && target.path.parent().is_some_and(Path::exists);
    is_installed(agent.name()) || targets.iter().any(|target| target.path.exists() || has_folder(target))
}

fn last_fired(home: &Home) -> HashMap<(String, String), String> {
    let mut reader = entry::reader(home).ok();
    let calls = std::iter::from_fn(|| reader.as_mut()?.next::<Entry>().ok()?);
    calls.map(|(call, _)| ((call.agent, call.hook), call.time)).collect()
}

impl Checker<'_> {
    fn add(&mut self, about: &'static str, level: Level, text: String, fix: Option<String>) {
        self.findings.push(Finding { about, level, text, fix });
    }

    async fn check_hooks(&mut self) {
        let mut add = |level, text, fix: &str| {
            self.findings.push(Finding {
                about: "hooks",
                level,
                text,
                fix: Some(fix.to_owned()).filter(|fix| !fix.is_empty()),
            });
        };
        if pause::remaining(&self.context.home).is_some() {
            add(Level::Problem, "All hooks are paused.".to_owned(), "hookcage pause off");
        }
        for (error, _) in &self.hook_set.errors {
            add(Level::Problem, error.clone(), "mend it; `hookcage lint` checks it");
        }
        for notice in &self.hook_set.notices {
            add(Level::Problem, notice.clone(), "hookcage trust");
        }
        for hook in self.hook_set.hooks.iter().filter(|hook| !hook.origin.is_empty()) {
            match hook.ready(self.context).await {
                Ok(()) => {
                    add(Level::Ok, format!("{} loads, and is trusted ({})", hook.name, hook.origin), "")
                }
                Err(why) => add(
                    Level::Problem,
                    format!("{} cannot load: {why}", hook.name),
                    &format!("mend its entry in {}", hook.origin),
                ),
            }
        }
        if self.hook_set.hooks.is_empty() {
            add(Level::Note, "No hook runs here.".to_owned(), "hookcage add builtin:command-guard --user");
        }
    }

    fn check_agent(&mut self, agent: Agent, targets: &[Target]) {
        let (about, mut wired, mut first) = (agent.name(), BTreeMap::new(), None);
        let setup = |target: &Target| Some(format!("hookcage setup {agent} --{}", target.scope()));
        for target in targets {
            let path = target.path.display();
            let settings = match target.settings() {
                Ok(settings) => settings,
                Err(error) => {
                    self.add(
                        about,
                        Level::Problem,
                        format!("{error:#}"),
                        setup(target).map(|setup| format!("mend it, then: {setup}")),
                    );
                    continue;
                }
            };
            if settings.disables_hooks() {
                self.add(
                    about,
                    Level::Problem,
                    format!("{path} turns all hooks off."),
                    Some("remove that setting".to_owned()),
                );
            }
            let wired_here = settings.wired();
            match wired_here.values().find(|program| !Path::new(program).is_file()) {
                Some(gone) => self.add(
                    about,
                    Level::Problem,
                    format!("{path} runs {gone}, which is gone."),
                    setup(target),
                ),
                None if wired_here.is_empty() => continue,
                None => self.add(about, Level::Ok, format!("It is wired in, by {path}."), None),
            }
            wired.extend(wired_here);
            first.get_or_insert(target);
        }
        let Some(target) = first else {
            return self.add(
                about,
                Level::Problem,
                "It is not wired in, so no hook runs under it.".to_owned(),
                targets.first().and_then(setup),
            );
        };
        for agent_event in wiring::needed(&self.hook_set, agent)
            .into_iter()
            .filter(|agent_event| !wired.contains_key(agent_event))
        {
            let name = agent.dialect().event_name(agent_event).unwrap_or_default();
            self.add(
                about,
                Level::Problem,
                format!("It does not send {name}, which a hook needs."),
                setup(target),
            );
        }
        match last_event_time(&session_file::folder(&self.context.home, agent)) {
            Some(time) => self.add(
                about,
                Level::Ok,
                format!("It was last seen firing at {}.", humantime::format_rfc3339_seconds(time)),
                None,
            ),
            None => {
                let fix = target.last_step().map_or_else(
                    || format!("start {} and send a prompt", agent.dialect().title()),
                    str::to_owned,
                );
                self.add(
                    about,
                    Level::Note,
                    "It is configured, and has not been seen firing.".to_owned(),
                    Some(fix),
                );
            }
        }
        self.check_hooks_under(about, |hook| limits::of(hook, agent));
    }

    fn check_buzz(&mut self, workspace: &Path) {
        let launchers = [None, Some(workspace)].map(|project| buzz::launcher(&self.context.home, project));
        match launchers.iter().find(|launcher| launcher.exists()) {
            Some(launcher) => {
                self.add("buzz", Level::Ok, format!("Its launcher is {}.", launcher.display()), None);
                self.check_hooks_under("buzz", |_| Vec::new());
            }
            None if is_installed("buzz-acp") => {
                self.add(
                    "buzz",
                    Level::Problem,
                    "It has no launcher.".to_owned(),
                    Some("hookcage setup buzz".to_owned()),
                );
            }
            None => {}
        }
    }

    fn check_hooks_under(&mut self, about: &'static str, limits: impl Fn(&Hook) -> Vec<&'static str>) {
        for hook in self.hook_set.hooks.clone().iter().filter(|hook| hook.matcher.accepts_agent(about)) {
            let fired = self.last_fired.get(&(about.to_owned(), hook.name.to_string()));
            let text = fired.map_or("has not fired yet".to_owned(), |time| format!("last fired at {time}"));
            self.add(about, Level::Ok, format!("{} {text}.", hook.name), None);
            for limit in limits(hook) {
                let fix = "use `hookcage agent`, or an agent that can, where this matters".to_owned();
                self.add(about, Level::Note, format!("{}: {limit}.", hook.name), Some(fix));
            }
        }
    }
}

/// Returns when an agent last sent an event. Every event writes a session file in `folder`, so this is the
/// newest modification time there.
fn last_event_time(folder: &Path) -> Option<SystemTime> {
    fs::read_dir(folder).ok()?.flatten().filter_map(|entry| entry.metadata().ok()?.modified().ok()).max()
}
