//! The guards on real links and moved folders, which the host tells them of.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::*;

fn outcome(fixture: &Fixture, command: &str) -> Value {
    fixture.call("pre_tool_call", json!({ "tool": "dev.shell", "arguments": { "command": command } }))["outcome"].take()
}

#[test]
fn deleting_through_a_link_is_held_but_deleting_the_link_is_not() {
    let fixture = Fixture::new();
    fixture.config("[[hook]]\nuse = 'builtin:command-guard'");
    fixture.write("../Documents/thesis.md", "");
    symlink("../Documents", fixture.project.join("build")).unwrap();
    symlink("project", fixture.root.join("work")).unwrap();
    for (command, expected) in [
        ("rm -rf build/", "escalate"),
        ("rm -rf build/*", "escalate"),
        ("rm -rf build", "allow"),
        ("rm -rf ~/work/", "escalate"),
        ("rm -rf ~/work/dist", "allow"),
    ] {
        assert_eq!(outcome(&fixture, command), expected, "{command}");
    }
}

#[test]
fn settings_are_protected_in_a_moved_folder_under_each_spelling() {
    let mut fixture = Fixture::new();
    fixture.config("[[hook]]\nuse = 'builtin:protect-paths'");
    let moved = fixture.root.join("agents/work");
    fixture.env("CLAUDE_CONFIG_DIR", moved.display()).write(moved.join("settings.json"), "{}");
    symlink(&moved, fixture.project.join("notes")).unwrap();
    for folder in [moved.to_str().unwrap(), "$CLAUDE_CONFIG_DIR", "notes"] {
        assert_eq!(outcome(&fixture, &format!("echo > {folder}/settings.json")), "deny", "{folder}");
        assert_eq!(outcome(&fixture, &format!("echo > {folder}/CLAUDE.md")), "allow", "{folder}");
    }
    assert_eq!(outcome(&fixture, "rm notes"), "allow");
}
