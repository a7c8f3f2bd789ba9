//! Remembers the tools whose actions hookcage could only guess, so that `doctor` can list them.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    dialects::agent::Agent,
    store::{
        file::{self, Lock},
        home::{self, Home},
    },
    types::{
        action::{self, Base, Mapping},
        event::{Event, EventKind},
        text,
    },
};

const VERSION: u32 = 1;

/// The most tools that are kept for one agent. The one that was called longest ago makes room.
const COUNT_LIMIT: usize = 100;
const NAME_LIMIT: usize = 200;
const FILE_LIMIT: usize = 256 * 1024;

/// How long a tool stays listed after its last call.
const DAYS_LISTED: u64 = 30;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// The day of each tool's last call, counted from 1970.
    tools: BTreeMap<String, u64>,
}

/// Returns the unknown tools that an agent has called lately, as `<source>.<tool>`, each safe to print.
pub fn list(home: &Home, agent: Agent) -> Vec<String> {
    let tools = load(home, agent).map(|stored| stored.tools).unwrap_or_default();
    // A later release may know a tool that an earlier one recorded.
    let listed = tools
        .iter()
        .filter(|(name, day)| today().saturating_sub(**day) <= DAYS_LISTED && !action::is_listed(name));
    listed.map(|(name, _)| text::one_line(name)).collect()
}

/// Records the tool of a call if it is unknown, and forgets it once a mapping describes it. For a tool that a
/// table lists, no file is touched.
pub fn record(home: &Home, agent: Agent, event: &Event, mappings: &[Mapping]) {
    let tool = event.text("tool");
    if event.kind != EventKind::PreToolCall || action::is_listed(tool) {
        return;
    }
    let is_mapped = mappings.iter().any(|mapping| event.is_call_to(&mapping.tool));
    let user_dir = home::user_dir();
    if !is_mapped
        && !action::needs_mapping(tool, event.get("arguments"), Base { cwd: &user_dir, home: &user_dir })
    {
        return;
    }
    let (name, day) = (text::clip(tool, NAME_LIMIT), (!is_mapped).then(today));
    if load(home, agent).is_none_or(|stored| stored.tools.get(&*name).copied() == day) {
        return;
    }
    // The call never waits for this list, nor fails with it. The tool's next call tries again.
    let Ok(Some(_lock)) = Lock::attempt(&path(home, agent)) else { return };
    let Some(mut stored) = load(home, agent) else { return };
    stored.tools.remove(&*name);
    while day.is_some() && stored.tools.len() >= COUNT_LIMIT {
        let oldest = stored.tools.iter().min_by_key(|(_, day)| **day).map(|(name, _)| name.clone());
        stored.tools.remove(&oldest.unwrap_or_default());
    }
    stored.tools.extend(day.map(|day| (name.into_owned(), day)));
    let _ = file::save_quickly(&path(home, agent), &stored);
}

/// Reads the list. A missing or damaged one is empty. Returns `None` for one that a later release wrote.
fn load(home: &Home, agent: Agent) -> Option<Stored> {
    let bytes = file::read(&path(home, agent), FILE_LIMIT).unwrap_or_default();
    let value: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if value["version"].as_u64().is_some_and(|version| version > u64::from(VERSION)) {
        return None;
    }
    Some(serde_json::from_value(value).unwrap_or(Stored { version: VERSION, tools: BTreeMap::new() }))
}

fn path(home: &Home, agent: Agent) -> PathBuf {
    home.data("unknown-tools").join(format!("{agent}.json"))
}

fn today() -> u64 {
    file::now() / (24 * 60 * 60)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claude() -> Agent {
        "claude".parse().unwrap()
    }

    fn call(home: &Home, tool: &str, arguments: serde_json::Value) {
        record(home, claude(), &Event::pre_tool_call(tool, arguments), &[]);
    }

    #[test]
    fn only_a_new_built_in_tool_or_one_with_a_command_or_path_is_recorded() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path());
        call(&home, "claude.Bash", json!({ "command": "ls -l" }));
        call(&home, "claude.Agent", json!({}));
        call(&home, "github.get_issue", json!({ "number": 1 }));
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
        call(&home, "claude.Novel", json!({}));
        call(&home, "ops.go", json!({ "command": "ls -l" }));
        assert_eq!(list(&home, claude()), ["claude.Novel", "ops.go"]);
        assert!(list(&home, "codex".parse().unwrap()).is_empty());
    }

    #[test]
    fn the_list_is_bounded_and_its_names_stay_on_one_line() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path());
        for number in 0..2 * COUNT_LIMIT {
            call(&home, &format!("claude.{number}\n\x1b[2J{}", "x".repeat(1000)), json!({}));
        }
        let names = list(&home, claude());
        assert_eq!(names.len(), COUNT_LIMIT);
        assert!(names.iter().all(|name| name.len() < 2 * NAME_LIMIT && !name.contains(char::is_control)));
    }

    #[test]
    fn a_damaged_list_starts_afresh_and_a_later_release_s_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path());
        for (text, listed) in
            [("{", 1), (r#"{"version":1,"tools":{"old.tool":1}}"#, 1), (r#"{"version":2}"#, 0)]
        {
            file::write_durably(&path(&home, claude()), text.as_bytes()).unwrap();
            call(&home, "claude.Novel", json!({}));
            assert_eq!(list(&home, claude()).len(), listed, "{text}");
        }
        assert_eq!(std::fs::read(path(&home, claude())).unwrap(), br#"{"version":2}"#);
    }
}
