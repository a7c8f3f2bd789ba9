//! The commands in `data/` are only read. Never run them.

use hookcage_sdk::{Value, json, serde_json};

use super::*;

#[test]
fn every_row_is_judged_right() {
    let mut wrong = Vec::new();
    for line in include_str!("../data/commands.jsonl").lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        let event = json!({
            "home": "/home/dev", "workspace": "/home/dev/project", "cwd": "/home/dev/project", "store": "/opt/store",
            "config": { "no_write": ["./db/migrations", "vendor/**/*.go", "LICENSE"], "except": ["testdata"] },
            "actions": [{ "kind": "shell", "command": row["command"] }],
        });
        match ProtectPaths::pre_tool_call(&Event::parse(&event.to_string()).unwrap()).unwrap() {
            Decision::Allow if row["expect"] == "allow" => {}
            Decision::Deny(_) if row["expect"] == "deny" => {}
            decision => wrong.push(format!("{line}: {decision:?}")),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
