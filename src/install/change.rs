//! Compares a hook's new version with the accepted version.

use std::cmp::Ordering;

use super::{
    grant_table::{globs, hosts},
    version,
};
use crate::{
    hooks::hook::LIFECYCLE_TIMEOUT,
    types::{
        failure_rule::OnFailure,
        fuel::{DEFAULT_FUEL, FuelRule},
        grant_kind::GrantKind,
        key,
        manifest::Manifest,
        matcher::Match,
        pattern::NamePattern,
        text::grouped,
    },
    wasm::file::HookFile,
};

/// One version of a hook.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub file: &'a HookFile,
    /// A signature of the file that has been verified.
    pub signature: Option<&'a str>,
}

#[derive(Default)]
pub struct Change {
    /// What the new version can see or do that the old one could not.
    pub gained: Vec<String>,
    /// The ways in which the new version may guard less than the old one.
    pub weakened: Vec<String>,
    /// The powers that the new version no longer asks for.
    pub lost: Vec<String>,
    /// The other differences, each with a label, such as the version or a plugin's files.
    pub details: Vec<(&'static str, String)>,
    pub is_another_hook: bool,
}

impl Change {
    /// Compares two versions. Without `old`, everything counts as gained. `stated` is the entry's `on_timeout`.
    pub fn between(old: Option<Release<'_>>, new: Release<'_>, stated: Option<OnFailure>) -> Self {
        let mut change = Self::of_manifests(old.map(|old| &old.file.manifest), &new.file.manifest, stated);
        let Some(old) = old.filter(|old| old.file.digest != new.file.digest) else { return change };
        let (before, after) = (&old.file.manifest, &new.file.manifest);
        let facts = |file: &HookFile| {
            [file.manifest.name.to_string(), file.manifest.version.clone(), file.digest.to_string()]
        };
        for ((label, was), is) in
            ["name", "version", "digest"].into_iter().zip(facts(old.file)).zip(facts(new.file))
        {
            change.details.extend((was != is).then(|| (label, format!("{was} -> {is}"))));
        }
        if before.config != after.config {
            let text = "its settings or their defaults differ; `hookcage inspect` lists them";
            change.details.push(("config", text.to_owned()));
        }
        let [had_manifest, has_manifest] = [old, new].map(|release| release.file.metadata.manifest.is_some());
        // A file without a manifest is named after its source, which says nothing about what it is.
        change.is_another_hook = had_manifest && (!has_manifest || before.name != after.name);
        let first = match change.is_another_hook {
            true if has_manifest => Some(format!("it is another hook: {}, not {}", after.name, before.name)),
            true => Some("it has no manifest any more".to_owned()),
            false => rollback(old, new),
        };
        change.weakened.splice(..0, first);
        change
    }

    /// Notes that a plugin has taken the place of a Wasm hook, or the other way round.
    pub fn of_other_kind(mut self, was: &str) -> Self {
        self.weakened.insert(0, format!("it is another hook, and no longer a {was}"));
        Self { is_another_hook: true, ..self }
    }

    /// Checks whether `--yes` alone must not accept the change.
    pub fn needs_consent(&self) -> bool {
        !self.gained.is_empty() || !self.weakened.is_empty()
    }

    fn of_manifests(old: Option<&Manifest>, new: &Manifest, stated: Option<OnFailure>) -> Self {
        let old_fuel = old.map_or(DEFAULT_FUEL, base_fuel);
        let fuel = format!("{} -> {}", grouped(old_fuel), grouped(base_fuel(new)));
        let more_fuel =
            Vec::from_iter((base_fuel(new) > old_fuel).then(|| format!("more fuel for a call: {fuel}")));
        let Some(old) = old else {
            return Self { gained: [duties(new), powers(new), more_fuel].concat(), ..Self::default() };
        };
        let only_in = |a: &Manifest, b: &Manifest, list: fn(&Manifest) -> Vec<String>| -> Vec<String> {
            let others = list(b);
            list(a).into_iter().filter(|item| !others.contains(item)).collect()
        };
        let added = |a: &Manifest, b: &Manifest| {
            [only_in(a, b, duties), newly_matched(&b.matcher, &a.matcher)].concat()
        };
        let dropped = added(old, new).into_iter().map(|duty| format!("it drops {duty}"));
        Self {
            gained: [added(new, old), only_in(new, old, powers), more_fuel].concat(),
            weakened: dropped.chain(looser_failure_rules(old, new, stated)).collect(),
            lost: only_in(old, new, powers),
            details: Vec::from_iter((base_fuel(new) < old_fuel).then_some(("fuel", fuel))),
            ..Self::default()
        }
    }
}

/// Says why the new version may be an older one. Anyone can serve an old file again, with its valid signature.
fn rollback(old: Release<'_>, new: Release<'_>) -> Option<String> {
    let (before, after) = (&old.file.manifest.version, &new.file.manifest.version);
    match version::compare(after, before) {
        Some(Ordering::Greater) => None,
        Some(Ordering::Less) => Some(format!("it is an older version: {after}, before {before}")),
        None if !before.is_empty() => Some(format!("its version `{after}` may be older than `{before}`")),
        Some(Ordering::Equal) | None => {
            let is_earlier = key::signed_at(new.signature?)? < key::signed_at(old.signature?)?;
            is_earlier.then(|| "it is an older build: it was signed before the one that you have".to_owned())
        }
    }
}

/// Describes how the new manifest lets more through when the hook fails, or makes it fail sooner.
fn looser_failure_rules(old: &Manifest, new: &Manifest, stated: Option<OnFailure>) -> Vec<String> {
    let rule = |manifest: &Manifest| match manifest.decisions {
        Some(_) => OnFailure::Escalate,
        None => manifest.on_timeout.unwrap_or(OnFailure::Deny),
    };
    let (before, after, mut looser) = (rule(old), rule(new), Vec::new());
    let is_looser = before != after && (before == OnFailure::Deny || after == OnFailure::Allow);
    if is_looser && old.events.iter().any(|event| event.is_enforced()) {
        looser.push(format!("a failure means {after}, not {before}"));
    }
    let limit = |manifest: &Manifest| manifest.timeout.map_or(LIFECYCLE_TIMEOUT, |timeout| timeout.0);
    let fails_open = after == OnFailure::Allow
        || stated == Some(OnFailure::Allow)
        || new.events.iter().any(|event| !event.is_enforced());
    if fails_open && limit(new) < limit(old) {
        let timeout = new.timeout.map_or("the default".to_owned(), |timeout| timeout.to_string());
        looser.push(format!("it gives up sooner: its timeout is {timeout}"));
    }
    if fails_open && base_fuel(new) < base_fuel(old) {
        looser.push(format!("it gives up sooner: its fuel is {}", grouped(base_fuel(new))));
    }
    looser
}

fn base_fuel(manifest: &Manifest) -> u64 {
    FuelRule::new(None, manifest.fuel, None).base
}

/// Lists what a hook answers for. The items here and in [`powers`] are compared as strings, so they must be
/// worded the same for every version.
fn duties(manifest: &Manifest) -> Vec<String> {
    let events = manifest.events.iter().map(|event| format!("the event {event}"));
    events.chain(manifest.decisions.is_none().then(|| "answering without asking you".to_owned())).collect()
}

/// Lists what a manifest lets its hook see and do beyond its events.
fn powers(manifest: &Manifest) -> Vec<String> {
    let (asks, mut all) = (&manifest.grants, Vec::new());
    for &kind in GrantKind::ALL.iter().filter(|kind| kind.asked(asks)) {
        match kind {
            GrantKind::State
            | GrantKind::Status
            | GrantKind::Notify
            | GrantKind::Model
            | GrantKind::Modify
            | GrantKind::Permit
            | GrantKind::Secrets
            | GrantKind::Transcript => {
                all.push(format!("the grant `{kind}`"));
            }
            GrantKind::Read => {
                all.extend(globs(asks).iter().map(|glob| format!("the grant `read`, for {glob}")))
            }
            GrantKind::Http => {
                all.extend(hosts(asks).iter().map(|host| format!("the grant `http`, for {host}")));
                if asks.http.as_ref().is_some_and(|ask| ask.token.is_some()) {
                    all.push("a token for `http`".to_owned());
                }
            }
            GrantKind::Commands => {
                for (name, ask) in &asks.commands {
                    all.push(format!("the grant `commands.{name}`"));
                    all.extend(ask.paths.then(|| format!("adding paths to the command `{name}`")));
                    all.extend(
                        ask.background.then(|| format!("running the command `{name}` in the background")),
                    );
                }
            }
        }
    }
    all.extend(manifest.decisions.map(|_| "seeing the job's prompt, as an escalate-only hook".to_owned()));
    all
}

/// Describes the calls that `new` matches and `old` does not. Patterns are compared as text.
fn newly_matched(old: &Match, new: &Match) -> Vec<String> {
    let lists = |matcher: &Match| {
        let names = |list: &Option<Vec<NamePattern>>| -> Option<Vec<String>> {
            list.as_ref().map(|list| list.iter().map(|pattern| pattern.0.clone()).collect())
        };
        let kinds = matcher.actions.as_ref().map(|kinds| kinds.iter().map(ToString::to_string).collect());
        [("tool", names(&matcher.tools)), ("kind of action", kinds), ("agent", names(&matcher.agents))]
    };
    let more = lists(old).into_iter().zip(lists(new)).flat_map(|((what, old), (_, new))| match (old, new) {
        (None, _) => Vec::new(),
        (Some(_), None) => vec![format!("calls of every {what}")],
        (Some(old), Some(new)) => new
            .iter()
            .filter(|item| !old.contains(item))
            .map(|item| format!("calls of the {what} {item}"))
            .collect(),
    });
    more.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(rest: &str) -> Manifest {
        toml::from_str(&format!("name = 'guard'\nevents = ['pre_tool_call']\n{rest}")).unwrap()
    }

    #[test]
    fn dropping_a_match_list_counts_as_a_gain() {
        let change =
            Change::of_manifests(Some(&manifest("match.tools = ['dev.shell']")), &manifest(""), None);
        assert_eq!(change.gained, ["calls of every tool"]);
        assert!(change.weakened.is_empty());
    }

    #[test]
    fn a_new_reason_for_the_same_grant_is_not_a_change() {
        let (old, new) = (manifest("grants.state.why = 'a'"), manifest("grants.state.why = 'b'"));
        let change = Change::of_manifests(Some(&old), &new, None);
        assert!(!change.needs_consent() && change.lost.is_empty());
    }

    #[test]
    fn more_fuel_is_new_and_less_is_weaker_only_if_a_failure_lets_the_event_through() {
        let marks = |old: &str, new: &str, stated| {
            let change = Change::of_manifests(Some(&manifest(old)), &manifest(new), stated);
            (change.gained.len(), change.weakened.len())
        };
        assert_eq!(marks("fuel = 1000", "", None), (1, 0));
        assert_eq!(marks("", "fuel = 500_000_000", None), (0, 0));
        assert_eq!(marks("", "fuel = 1000", None), (0, 0));
        assert_eq!(marks("", "fuel = 1000", Some(OnFailure::Allow)), (0, 1));
        assert_eq!(marks("on_timeout = 'allow'", "on_timeout = 'allow'\nfuel = 1000", None), (0, 1));
    }

    #[test]
    fn a_failure_rule_is_weaker_only_if_it_lets_more_through() {
        let rules = ["", "on_timeout = 'escalate'", "on_timeout = 'allow'"].map(manifest);
        for (before, old) in rules.iter().enumerate() {
            for (after, new) in rules.iter().enumerate() {
                assert_eq!(Change::of_manifests(Some(old), new, None).needs_consent(), after > before);
            }
        }
    }
}
