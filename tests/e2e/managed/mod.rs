//! The managed config and its policy. Each test has an `/etc` of its own.
#![cfg(target_os = "linux")]

mod bad_files;
mod clients;
mod compliance;
mod other_configs;
mod policy;
mod rollout;
mod store;
mod switches;
mod wiring;

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};

use crate::{
    adapt::{payload, send},
    decisions::hooks::{Agent, at_terminal, touch},
    support::*,
};

const CONFIG: &str = "/etc/hookcage/hookcage.toml";

/// What a managed hook says when it denies.
const REASON: &str = "company says no";

/// A managed script that denies each call that names the file `denied`. It needs `grep` from `PATH`.
const GUARD: &str = "[[hook]]\nname = 'guard'\nrun = 'sh guard.sh'\nevents = ['pre_tool_call']\n";

/// A managed script that objects to each stop.
const GATE: &str = "[[hook]]\nname = 'gate'\nrun = 'sh gate.sh'\nevents = ['stop']\n";

const RULE: &str = "[[rule]]\ncommand = 'touch denied'\ndeny = 'company says no'\n";

/// A machine with this managed config, and with the files that [`GUARD`] and [`GATE`] name.
fn machine(config: &str) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.managed(config);
    fixture.write_etc("hookcage/guard.sh", format!("if grep -q denied; then echo {REASON} >&2; exit 2; fi"));
    fixture.write_etc("hookcage/gate.sh", format!("sleep 0.01; echo {REASON} >&2; exit 2"));
    fixture.write_etc("hookcage/probe.wasm", fs::read(fixture.probe()).unwrap());
    fixture
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn shell_call(fixture: &Fixture, command: &str) -> Value {
    let mut call = payload(fixture, "claude/PreToolUse-shell");
    call["tool_input"]["command"] = command.into();
    call
}

/// Returns the decision of `adapt` on a shell call, and its reason. Nothing runs the command.
#[track_caller]
fn adapt(fixture: &Fixture, flags: &[&str], command: &str) -> (String, String) {
    let answer = send(fixture, &[&["claude", "PreToolUse"], flags].concat(), shell_call(fixture, command));
    let field = |key| answer["hookSpecificOutput"][key].as_str().unwrap_or_default().to_owned();
    (field("permissionDecision"), field("permissionDecisionReason"))
}

#[track_caller]
fn assert_adapt_denies(fixture: &Fixture, flags: &[&str], words: &str) {
    let (decision, reason) = adapt(fixture, flags, "touch denied");
    assert_eq!(decision, "deny", "{flags:?}: {reason}");
    assert_has(reason, words);
}

/// Returns what `serve` answers to a call that makes the file `denied`.
fn served(fixture: &Fixture, flags: &[&str]) -> String {
    let path = format!("PATH={}", search_path());
    let upstream = ["--name", "dev", "--", "/usr/bin/env", &path, "python3", &peer("tools.py")];
    let mut client = Client::spawn(fixture, &[&["serve"], flags, &upstream].concat());
    let me = json!({ "name": "test", "version": "1" });
    client.request(
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me }),
    );
    client
        .request("tools/call", json!({ "name": "shell", "arguments": { "command": "touch denied" } }))
        .to_string()
}

/// Returns what the model of our own agent reads after a call that makes the file `denied`. The person says yes to
/// every question.
fn worked(fixture: &mut Fixture, flags: &[&str]) -> String {
    let model = Model::playing(fixture, vec![touch("denied")]);
    let mut client = Client::start(fixture, flags);
    client.permit = Box::new(|_| Some(true));
    let path = format!("PATH={}", search_path());
    let session = client.session(&[("dev", &["/usr/bin/env", &path, "python3", &peer("tools.py")])]);
    Agent { model, client, session }.work()
}

/// Checks that `adapt`, `serve`, `agent` and `call` all refuse to make the file `denied`, with these words.
#[track_caller]
fn assert_denied_everywhere(fixture: &mut Fixture, flags: &[&str], words: &str) {
    assert_adapt_denies(fixture, flags, words);
    assert_has(served(fixture, flags), words);
    assert_has(worked(fixture, flags), words);
    assert!(!fixture.project.join("denied").exists(), "{flags:?}");
    let called = fixture.run(&[&["call", "pre_tool_call", "--shell", "touch denied"], flags].concat());
    assert_ne!(called.status, Some(0), "{called:?}");
    // `call` stops at a config that it cannot read.
    assert!(called.stdout.contains(words) || called.status == Some(2), "{called:?}");
}

/// Returns the reason with which `adapt` sends the first stop of a session back, if it does.
fn objection(fixture: &Fixture, session: &str) -> Value {
    let mut stop = payload(fixture, "claude/Stop-first");
    stop["session_id"] = session.into();
    send(fixture, &["claude", "Stop"], stop)["reason"].clone()
}
