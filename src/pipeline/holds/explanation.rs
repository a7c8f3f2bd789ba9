//! Works out what `hookcage why` says about a hold: where each cause is written now, and the ways to lift it.

use std::path::Path;

use serde::Serialize;

use super::{
    call_scope::Part,
    exceptions,
    record::{Cause, CauseKind, Hold, MatchedRule, Owner},
};
use crate::{
    config::{layer::Layer, managed, pause::HookPause, project::workspace_of, source::Source},
    pipeline::audit_trail::Effect,
    store::{file, home::Home},
    types::{
        answer::{AnswerKind, Failure},
        event::EventKind,
        manifest::Name,
        text::ShowPath,
        toml_places,
    },
};

#[derive(Serialize)]
pub struct Explanation<'a> {
    pub id: &'a str,
    pub time: &'a str,
    pub agent: &'a str,
    pub session: &'a str,
    pub workspace: &'a str,
    pub event: EventKind,
    pub tool: Option<&'a str>,
    pub effect: Effect,
    /// Whether an approval waits for `hookcage approve`.
    pub pending: bool,
    pub hooks: Vec<ExplainedCause<'a>>,
}

#[derive(Serialize)]
pub struct ExplainedCause<'a> {
    pub kind: CauseKind,
    pub hook: &'a str,
    pub answer: Option<AnswerKind>,
    pub failure: Option<Failure>,
    pub reason: &'a str,
    pub call: &'a [Part],
    pub config: Option<&'a str>,
    pub owner: Owner,
    /// The line in the file as it is now: of the first rule, or else of the entry or the pattern.
    pub line: Option<usize>,
    pub rules: Vec<RulePlace<'a>>,
    pub ways: Vec<Way>,
}

#[derive(Serialize)]
pub struct RulePlace<'a> {
    pub name: Option<&'a str>,
    pub line: Option<usize>,
}

/// A way to lift a cause, or a reason why there is none.
#[derive(Serialize)]
pub struct Way {
    pub command: Option<String>,
    pub text: String,
}

fn run(command: impl Into<String>, text: &str) -> Way {
    Way { command: Some(command.into()), text: text.to_owned() }
}

fn note(text: impl Into<String>) -> Way {
    Way { command: None, text: text.into() }
}

impl<'a> Explanation<'a> {
    pub fn of(home: &Home, hold: &'a Hold, pending: bool) -> Self {
        let explain = |cause: &'a Cause| {
            // The person will edit the file on the disk, which may differ from the copy that ran.
            let path = cause.config.as_deref().map(Path::new);
            let layer = path.and_then(|path| Layer::parse(path, file::require_text(path).ok()?).ok());
            let place = |rule: &'a MatchedRule| RulePlace {
                name: rule.name.as_deref(),
                line: layer.as_ref().and_then(|layer| line_of_rule(layer, rule)),
            };
            let rules = Vec::from_iter(cause.rules.iter().map(place));
            let line = match rules.first() {
                Some(rule) => rule.line,
                None => layer.as_ref().and_then(|layer| line_of_entry(layer, cause)),
            };
            ExplainedCause {
                kind: cause.kind,
                hook: &cause.hook,
                answer: cause.answer,
                failure: cause.failure,
                reason: &cause.reason,
                call: &cause.call,
                config: cause.config.as_deref(),
                owner: cause.owner,
                ways: ways(home, hold, cause, pending, line),
                line,
                rules,
            }
        };
        Self {
            id: &hold.id,
            time: &hold.time,
            agent: &hold.agent,
            session: &hold.session,
            workspace: &hold.workspace,
            event: hold.event,
            tool: hold.tool.as_deref(),
            effect: hold.effect,
            pending,
            hooks: hold.causes.iter().map(explain).collect(),
        }
    }
}

fn line_of_rule(layer: &Layer, matched: &MatchedRule) -> Option<usize> {
    let same = layer.file.rules.iter().filter(|rule| MatchedRule::digest_of(rule) == matched.digest);
    same.map(|rule| rule.line).min_by_key(|line| line.abs_diff(matched.line))
}

fn line_of_entry(layer: &Layer, cause: &Cause) -> Option<usize> {
    let line = |keys: &[&str]| {
        toml_places::find(&layer.text, &Vec::from_iter(keys.iter().map(|key| (*key).to_owned()))).1
    };
    if let Some(pattern) = &cause.pattern {
        let index = layer.file.tools.deny.iter().position(|listed| listed.0.as_str() == pattern)?;
        return Some(line(&["tools", "deny", &index.to_string()]));
    }
    let (name, hooks) = (Name::lossy(&cause.hook_id.name), &layer.file.hooks);
    // An untrusted config's guard runs under the name of its bundled hook, whatever the entry is called.
    let is_guard =
        |entry| matches!(layer.source_of(entry), Some(Source::Builtin(bundled)) if *bundled == *name);
    let index = match cause.owner {
        Owner::Untrusted => hooks.iter().position(is_guard),
        _ => hooks.iter().position(|entry| entry.name() == name),
    };
    match index {
        Some(index) => Some(line(&["hook", &index.to_string()])),
        None if layer.rules_scope()?.name() == name => Some(layer.file.rules.first()?.line),
        None => None,
    }
}

/// Says that a managed cause cannot be lifted, and whom to ask.
pub fn managed_note(hook: &str) -> String {
    format!(
        "`{hook}` is managed, so no pause, approval or exception lifts it. Ask the administrator who maintains {}.",
        managed::config_file().shown()
    )
}

fn ways(home: &Home, hold: &Hold, cause: &Cause, pending: bool, line: Option<usize>) -> Vec<Way> {
    let (id, hook, mut ways) = (&hold.id, &cause.hook, Vec::new());
    if pending {
        ways.push(run(format!("hookcage approve {id}"), "lets this call through once"));
    }
    if cause.owner == Owner::Managed {
        if hold.effect == Effect::Asked {
            ways.push(note("Its question can be answered, once each time that it asks."));
        }
        ways.push(note(managed_note(hook)));
        return ways;
    }
    match exceptions::lifting(home, cause) {
        Some(exception) => {
            ways.push(note(format!(
                "Exception {0} lifts it now; `hookcage approve {0} --revoke` ends that.",
                exception.id
            )));
        }
        None if cause.exception.is_some() => {
            ways.push(run(
                format!("hookcage approve {id} --always"),
                "lets exactly this pass the hook in this repository",
            ));
        }
        None => {}
    }
    match cause.kind {
        CauseKind::Hook => match HookPause::current(home).iter().find(|pause| pause.hook_id == cause.hook_id)
        {
            Some(pause) => ways.push(note(pause.notice())),
            None => ways.push(run(format!("hookcage pause --hook {hook}"), &pause_text(home, hold))),
        },
        CauseKind::UnreadableConfig => {
            ways.push(run("hookcage lint", "shows what to mend in the config"));
            ways.push(run("hookcage pause 10m", "turns hooks off meanwhile"));
        }
        CauseKind::DeniedTool => ways.push(note("No pause or exception lifts [tools] deny.")),
        CauseKind::Placeholder => {
            ways.push(note("Have the model use the secret's variable, and not its placeholder."))
        }
    }
    if cause.failure.is_some() && cause.kind == CauseKind::Hook {
        ways.push(run("hookcage doctor", "checks that the hook can run"));
    }
    if cause.owner == Owner::Untrusted {
        ways.push(run("hookcage trust --ignore", "turns that config off"));
    }
    let Some(config) = cause.config.as_deref().map(|config| Path::new(config).shown()) else { return ways };
    let then_trust = if cause.owner == Owner::Project { ", and run `hookcage trust`" } else { "" };
    ways.push(note(match line {
        Some(line) => format!("Edit {config}:{line}{then_trust}."),
        None => format!("{config} has changed since, or cannot be read. Check it{then_trust}."),
    }));
    ways
}

/// In another project, the hook's name may be that of another hook.
fn pause_text(home: &Home, hold: &Hold) -> String {
    let here = workspace_of(home, &std::env::current_dir().unwrap_or_default());
    match exceptions::repository_of(&here) == hold.repository {
        true => "turns the hook off for an hour".to_owned(),
        false => {
            format!("turns the hook off for an hour, if you run it in {}", Path::new(&hold.workspace).shown())
        }
    }
}

/// Says why a cause can have no lasting exception.
pub fn exception_obstacle(hold: &Hold, cause: &Cause) -> String {
    match cause.kind {
        _ if cause.owner == Owner::Managed => managed_note(&cause.hook),
        CauseKind::Hook if !hold.event.is_pending_call() => {
            format!("An exception is for a command or a path, and this was a hold at {}.", hold.event)
        }
        CauseKind::Hook => format!("Hook {} changed the call, and did not deny it or ask.", cause.hook),
        CauseKind::DeniedTool => "No exception lifts [tools] deny.".to_owned(),
        CauseKind::Placeholder => "No exception lets a placeholder take a secret's place.".to_owned(),
        CauseKind::UnreadableConfig => "No exception stands in for a config that cannot be read.".to_owned(),
    }
}
