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
            Decision::Escalate { .. } if row["expect"] == "escalate" => {}
            decision => wrong.push(format!("{line}: {decision:?}")),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The project is `/real/dev/project`. Each alias is a path and its target.
fn denies(config: &Value, aliases: &[(&str, &str)], action: Value) -> bool {
    let aliases: Value =
        aliases.iter().map(|(path, target)| json!({ "path": path, "target": target })).collect();
    let event = json!({
        "home": "/real/dev", "workspace": "/real/dev/project", "cwd": "/real/dev/project",
        "config": config, "aliases": aliases, "actions": [action],
    });
    match ProtectPaths::pre_tool_call(&Event::parse(&event.to_string()).unwrap()).unwrap() {
        Decision::Allow => false,
        Decision::Deny(_) => true,
        other => panic!("{event}: {other:?}"),
    }
}

#[track_caller]
fn assert_commands(config: Value, aliases: &[(&str, &str)], denied: &[&str], allowed: &[&str]) {
    for command in denied.iter().chain(allowed) {
        let action = json!({ "kind": "shell", "command": command });
        assert_eq!(denies(&config, aliases, action), denied.contains(command), "{command}");
    }
}

#[test]
fn a_linked_home_changes_no_verdict() {
    assert_commands(
        json!({ "no_write": ["./gen", "/home/dev/project/old"], "except": ["./keys", "/home/dev/project/certs"] }),
        &[("/home/dev", "/real/dev")],
        &["cat /home/dev/.aws/credentials", "touch /home/dev/project/gen/a", "touch old/a", "cat a.pem"],
        &["cat keys/a.pem certs/a.pem /home/dev/project/keys/a.pem /home/dev/.ssh/config", "rm -r build"],
    );
}

#[test]
fn a_link_is_judged_as_its_target_unless_only_the_link_goes() {
    assert_commands(
        json!({ "no_write": ["./gen"] }),
        &[
            ("/real/dev/project/out", "/real/dev/project/gen"),
            ("/real/dev/project/notes", "/real/dev/project/hop"),
            ("/real/dev/project/hop", "/real/dev/.ssh/deploy"),
            ("/real/dev/project/music", "/real/dev/Music"),
        ],
        &[
            "cat notes",
            "echo > out/a",
            "rm -r out/",
            "rm out/*",
            "rm -r out/.",
            "cat music/../.aws/credentials",
        ],
        &["rm out", "rm -rf out notes", "mv out older", "cat out/a music/a"],
    );
}

#[test]
fn a_link_in_an_exempt_place_does_not_exempt_its_target() {
    let config = json!({ "except": ["./keys"] });
    assert_commands(
        config.clone(),
        &[("/real/dev/project/keys", "/real/dev/.ssh")],
        &["cat keys/deploy"],
        &[],
    );
    let up = [("/real/dev/project/keys/up", "/real/dev")];
    assert_commands(config, &up, &["cat keys/up/.ssh/deploy"], &["cat keys/a.pem"]);
}

#[test]
fn a_moved_folder_is_protected_where_it_really_is() {
    assert_commands(
        json!({}),
        &[("/real/dev/.claude", "/srv/agents/work"), ("/real/dev/.ssh", "/srv/vault")],
        &["echo > /srv/agents/work/settings.json", "rm -r /srv/agents", "cat /srv/vault/deploy"],
        &["echo > /srv/agents/work/CLAUDE.md", "rm -r /srv/agents/other", "cat /srv/vault/config"],
    );
}

#[test]
fn a_search_is_denied_only_if_its_glob_names_a_protected_file() {
    let config = json!({ "no_read": ["./private", "./config/live.yml", "customers/*.csv", "./dumps/*"] });
    let denied =
        ".env .env* .env.* *.env *.pem *.{rs,key} id_rsa* live.yml *.yml private/* *.csv config/*.yml";
    let allowed =
        "* ** *.* *.rs *.json *.toml *.{ts,tsx} *.[ch] .env.example *.pub src/* src/**/*.md Makefile";
    for glob in denied.split(' ').chain(allowed.split(' ')) {
        let action = json!({ "kind": "read", "path": format!("/real/dev/project/**/{glob}") });
        assert_eq!(denies(&config, &[], action), denied.split(' ').any(|one| one == glob), "{glob}");
    }
    for (glob, is_denied) in
        [(".ssh/**/*", true), ("project/private/**/*.md", true), ("project/src/**/*.yml", false)]
    {
        let action = json!({ "kind": "read", "path": format!("/real/dev/{glob}") });
        assert_eq!(denies(&config, &[], action), is_denied, "{glob}");
    }
}
