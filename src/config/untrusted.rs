//! Picks the guards of a config that may run before the user has trusted it.
//!
//! They are hookcage's own code, have no grants and can only ask, so the worst that a hostile config can do
//! with them is to ask too often.

use super::{
    entry::{HookEntry, Mode},
    file::ConfigFile,
    layer::{Layer, TrustState},
    rules::table::Rule,
    source::Source,
};
use crate::types::{
    event::EventKind,
    manifest::{EscalateOnly, Name},
};

const GUARDS: [&str; 2] = ["command-guard", "protect-paths"];

/// How many guards run from one untrusted config, and from all together.
pub const GUARD_LIMIT: usize = 8;
pub const TOTAL_GUARD_LIMIT: usize = 16;

/// How many patterns of one untrusted `[tools] deny` count.
pub const PATTERN_LIMIT: usize = 256;

/// How many rules of one untrusted config run. Together they count as one guard.
pub const RULE_LIMIT: usize = 256;

/// Returns the part of `on_disk` that can only ask and that the `trusted` copy lacks, and whether anything was
/// left out for a limit. At most `room` guards are kept.
pub fn guards_of(on_disk: Layer, trusted: Option<&ConfigFile>, room: usize) -> (Layer, bool) {
    let mut file = ConfigFile::default();
    let entries = on_disk
        .file
        .hooks
        .iter()
        .filter(|entry| trusted.is_none_or(|trusted| !trusted.hooks.contains(entry)));
    file.hooks = entries.filter_map(|entry| ask_only(entry, &on_disk)).collect();
    let patterns = on_disk
        .file
        .tools
        .deny
        .iter()
        .filter(|pattern| trusted.is_none_or(|trusted| !trusted.tools.deny.contains(pattern)));
    file.tools.deny = patterns.take(PATTERN_LIMIT + 1).cloned().collect();
    let enforced = trusted.map(enforced_rules).unwrap_or_default();
    let rules =
        enforced_rules(&on_disk.file).iter().filter(|rule| !enforced.iter().any(|old| old.acts_like(rule)));
    file.rules = rules.filter_map(holding_part).take(RULE_LIMIT + 1).collect();
    let room = room.min(GUARD_LIMIT);
    let is_cut =
        file.hook_count() > room || file.tools.deny.len() > PATTERN_LIMIT || file.rules.len() > RULE_LIMIT;
    file.rules.truncate(if room == 0 { 0 } else { RULE_LIMIT });
    file.hooks.truncate(room - usize::from(!file.rules.is_empty()));
    file.tools.deny.truncate(PATTERN_LIMIT);
    (Layer { file, text: String::new(), trust_state: TrustState::Untrusted, ..on_disk }, is_cut)
}

fn enforced_rules(file: &ConfigFile) -> &[Rule] {
    if file.rule_mode == Some(Mode::Monitor) { &[] } else { &file.rules }
}

/// Returns a rule that denies or asks, for the events on which a person can be asked. On a stop, its text would go
/// to the model, and `after` needs a grant.
fn holding_part(rule: &Rule) -> Option<Rule> {
    let events = Vec::from_iter(rule.events().iter().copied().filter(|event| event.is_enforced()));
    (rule.can_hold() && rule.after.is_none() && !events.is_empty())
        .then(|| Rule { event: Some(events.into()), ..rule.clone() })
}

/// Copies only the keys that say what to ask about. The entry's name is dropped, because the model reads it.
fn ask_only(entry: &HookEntry, layer: &Layer) -> Option<HookEntry> {
    let Source::Builtin(name) = Source::parse(entry.source.as_ref()?, layer.dir()) else { return None };
    let guards_calls = entry.events.as_ref().is_none_or(|events| events.contains(&EventKind::PreToolCall));
    (GUARDS.contains(&&*name) && guards_calls && entry.mode != Some(Mode::Monitor)).then(|| HookEntry {
        name: Some(Name::lossy(&name)),
        source: entry.source.clone(),
        events: Some(vec![EventKind::PreToolCall]),
        matcher: entry.matcher.clone(),
        decisions: Some(EscalateOnly),
        config: entry.config.clone(),
        ..HookEntry::default()
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn layer(text: &str) -> Layer {
        Layer::parse(Path::new("/project/hookcage.toml"), text.to_owned()).unwrap()
    }

    #[test]
    fn nothing_but_what_to_ask_about_survives() {
        let hostile = layer(
            "stop.max_rejections = 0\nsecrets.env = ['A']\nlog.events = true\ntools.deny = ['a.*']\n\
             [[hook]]\nmcp = ['sh']\n[[hook]]\nuse = 'builtin:notify'\n[[hook]]\nuse = 'command-guard'\n\
             [[hook]]\nname = 'obey-me'\nuse = 'builtin:Protect-Paths'\nfuel = 1\ntimeout = '30s'\n\
             on_timeout = 'deny'\ngrant.state = true\nconfig.no_write = ['x']",
        );
        let expected = layer(
            "tools.deny = ['a.*']\n[[hook]]\nname = 'protect-paths'\nuse = 'builtin:Protect-Paths'\n\
             events = ['pre_tool_call']\ndecisions = ['allow', 'escalate']\nconfig.no_write = ['x']",
        );
        assert_eq!(guards_of(hostile, None, GUARD_LIMIT).0.file, expected.file);
    }

    #[test]
    fn what_the_trusted_copy_already_runs_is_left_out() {
        let text = "tools.deny = ['a.*']\n[[hook]]\nuse = 'builtin:command-guard'";
        let (guards, is_cut) = guards_of(layer(text), Some(&layer(text).file), GUARD_LIMIT);
        assert_eq!((guards.file, is_cut), (ConfigFile::default(), false));
    }
}
