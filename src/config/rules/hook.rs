//! Makes the entry of the bundled hook that applies a config's rules, with the least that those rules need.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Map, Value};

use super::table::Rule;
use crate::{
    config::entry::HookEntry,
    types::{
        action::ActionKind,
        failure_rule::OnFailure,
        grant::Offer,
        manifest::{EscalateOnly, Name},
        matcher::Match,
        text::ShowPath,
    },
};

pub const SOURCE: &str = "builtin:rules";

/// What a config's rules may do.
#[derive(Clone, Copy, PartialEq)]
pub enum Authority {
    /// They can only ask, and have no grants.
    Untrusted,
    /// They can do anything but permit.
    Project,
    /// The same, and nobody can approve a call that they fail to judge.
    Managed,
    Own,
}

/// Returns a name that none of the config's own entries has, since the trust record knows an entry by its name.
pub fn name_beside(hooks: &[HookEntry]) -> Name {
    let (mut name, mut number) = (Name::lossy("rules"), 1);
    while hooks.iter().any(|hook| hook.name() == name) {
        number += 1;
        name = Name::lossy(&format!("rules-{number}"));
    }
    name
}

/// Returns the part of the entry that says which events it takes. `hooks` are the config's own entries.
pub fn scope(rules: &[Rule], hooks: &[HookEntry]) -> HookEntry {
    let events = BTreeSet::from_iter(rules.iter().flat_map(Rule::events).copied());
    let mut actions = Some(BTreeSet::new());
    for rule in rules.iter().filter(|rule| rule.events().iter().any(|event| event.is_tool_call())) {
        actions = actions.zip(actions_of(rule)).map(|(mut all, more)| {
            all.extend(more);
            all
        });
    }
    HookEntry {
        name: Some(name_beside(hooks)),
        source: Some(SOURCE.to_owned()),
        events: Some(events.into_iter().collect()),
        matcher: actions
            .filter(|actions| !actions.is_empty())
            .map(|actions| Match { actions: Some(actions.into_iter().collect()), ..Match::default() }),
        ..HookEntry::default()
    }
}

/// Returns the kinds of action of which a call must have one for the rule to match, or `None` for any call.
fn actions_of(rule: &Rule) -> Option<&'static [ActionKind]> {
    use ActionKind::*;
    match rule {
        _ if rule.command.is_some() || rule.flag.is_some() => Some(&[Shell]),
        _ if rule.write.is_some() || rule.content.is_some() => Some(&[Shell, Write, Edit, Delete]),
        _ if rule.read.is_some() => Some(&[Shell, Read]),
        _ => rule.url.is_some().then_some(&[Shell, Fetch]),
    }
}

/// Returns the whole entry, but for the `read` grant, which depends on the workspace.
pub fn entry(rules: &[Rule], hooks: &[HookEntry], config: &Path, authority: Authority) -> HookEntry {
    let (may_permit, is_untrusted) = (authority == Authority::Own, authority == Authority::Untrusted);
    let grant = Offer {
        state: rules.iter().any(|rule| rule.awaited().next().is_some()),
        permit: may_permit && rules.iter().any(Rule::is_permit),
        ..Offer::default()
    };
    let settings = [
        ("file", config.shown().into()),
        ("folders", folders(rules).into_iter().collect()),
        ("rules", rules.iter().map(|rule| Value::Object(rule.to_json(may_permit))).collect()),
    ];
    HookEntry {
        // Rules that only advise or permit must not stand in the agent's way if they fail.
        on_timeout: Some(match rules.iter().any(Rule::can_hold) {
            true if authority == Authority::Managed => OnFailure::Deny,
            true => OnFailure::Escalate,
            false => OnFailure::Allow,
        }),
        decisions: is_untrusted.then_some(EscalateOnly),
        grant: (!is_untrusted).then_some(grant),
        config: Some(Map::from_iter(settings.map(|(key, value)| (key.to_owned(), value))).into()),
        ..scope(rules, hooks)
    }
}

/// Returns what the rules' paths start with, before their first wildcard. The pipeline looks for links in the paths
/// that a hook's settings name, so that a call cannot reach a protected folder under its other name.
fn folders(rules: &[Rule]) -> BTreeSet<&str> {
    let patterns =
        rules.iter().flat_map(|rule| [&rule.read, &rule.write]).flatten().flat_map(|list| list.iter());
    let starts = patterns.filter_map(|pattern| match pattern.find(['*', '?', '[', '{']) {
        Some(wildcard) => Some(pattern[..wildcard].rsplit_once('/')?.0),
        None => Some(pattern),
    });
    starts.collect()
}
