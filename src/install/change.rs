//! How a new version of a hook differs from the one that was accepted.

use super::grant_table::{globs, hosts};
use crate::types::{grant_kind::GrantKind, manifest::Manifest, matcher::Match, pattern::NamePattern};

pub struct Change {
    /// What it would see or do that it did not before. `--yes` alone accepts none of these.
    pub gained: Vec<String>,
    pub lost: Vec<String>,
}

impl Change {
    /// With no `old`, everything is new.
    pub fn between(old: Option<&Manifest>, new: &Manifest) -> Self {
        let (before, after) = (old.map(reach).unwrap_or_default(), reach(new));
        let beyond =
            |a: &[String], b: &[String]| a.iter().filter(|item| !b.contains(item)).cloned().collect();
        let mut change = Self { gained: beyond(&after, &before), lost: beyond(&before, &after) };
        if let Some(old) = old {
            change.gained.extend(wider(&old.matcher, &new.matcher));
            change.lost.extend(wider(&new.matcher, &old.matcher));
        }
        change
    }
}

/// Each thing that a manifest would have, in words that stay the same from version to version.
fn reach(manifest: &Manifest) -> Vec<String> {
    let asks = &manifest.grants;
    let mut all: Vec<String> = manifest.events.iter().map(|event| format!("the event {event}")).collect();
    for &kind in GrantKind::ALL.iter().filter(|kind| kind.asked(asks)) {
        match kind {
            GrantKind::State
            | GrantKind::Notify
            | GrantKind::Model
            | GrantKind::Modify
            | GrantKind::Secrets => {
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
    all.push(match manifest.decisions {
        Some(_) => "seeing the job's prompt, as an escalate-only hook".to_owned(),
        None => "answering without asking you".to_owned(),
    });
    all
}

/// The calls that `new` takes and `old` does not.
fn wider(old: &Match, new: &Match) -> Vec<String> {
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
