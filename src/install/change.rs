//! Compares the manifest of a hook's new version with that of the accepted version.

use super::grant_table::{globs, hosts};
use crate::types::{grant_kind::GrantKind, manifest::Manifest, matcher::Match, pattern::NamePattern};

pub struct Change {
    /// What the new version can see or do that the old one could not. `--yes` alone accepts none of these.
    pub gained: Vec<String>,
    pub lost: Vec<String>,
}

impl Change {
    /// Compares two manifests. Without `old`, everything counts as gained.
    pub fn between(old: Option<&Manifest>, new: &Manifest) -> Self {
        let (before, after) = (old.map(capabilities).unwrap_or_default(), capabilities(new));
        let difference =
            |a: &[String], b: &[String]| a.iter().filter(|item| !b.contains(item)).cloned().collect();
        let mut change = Self { gained: difference(&after, &before), lost: difference(&before, &after) };
        if let Some(old) = old {
            change.gained.extend(newly_matched(&old.matcher, &new.matcher));
            change.lost.extend(newly_matched(&new.matcher, &old.matcher));
        }
        change
    }
}

/// Lists what a manifest lets its hook see and do. The items are compared as strings, so they must be worded
/// the same for every version.
fn capabilities(manifest: &Manifest) -> Vec<String> {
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
        let change = Change::between(Some(&manifest("match.tools = ['dev.shell']")), &manifest(""));
        assert_eq!(change.gained, ["calls of every tool"]);
        assert!(change.lost.is_empty());
    }

    #[test]
    fn a_new_reason_for_the_same_grant_is_not_a_change() {
        let (old, new) = (manifest("grants.state.why = 'a'"), manifest("grants.state.why = 'b'"));
        let change = Change::between(Some(&old), &new);
        assert!(change.gained.is_empty() && change.lost.is_empty());
    }
}
