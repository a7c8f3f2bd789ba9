//! `setup` and `doctor`.

mod doctor;
mod lasting;
mod undo;

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use crate::support::*;

const GUARD: &str =
    "[[hook]]\nuse = 'probe.wasm'\ntimeout = '30s'\nevents = ['pre_tool_call']\nconfig.answer = 'deny'\n";
const THEIRS: &str = "\u{feff}{\r\n\t// Mine.\r\n\t\"theme\":   \"dark\",\r\n\t\"hooks\": {\"PreToolUse\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]},]}\r\n}";
const CLAUDE: &str = ".claude/settings.json";

/// Each agent, with its project settings.
const SETTINGS: [(&str, &str); 5] = [
    ("claude", CLAUDE),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("copilot", ".github/hooks/hookcage.json"),
    ("cursor", ".cursor/hooks.json"),
];

fn guarded() -> Fixture {
    let fixture = Fixture::new();
    fixture.probe();
    fixture.config(GUARD);
    fixture
}

fn events(fixture: &Fixture, path: &str) -> Vec<String> {
    let settings: Value = serde_json::from_str(&fixture.read(path)).unwrap();
    settings["hooks"].as_object().unwrap().keys().cloned().collect()
}

#[test]
fn twice_is_once_and_undo_gives_the_old_bytes_back() {
    let fixture = guarded();
    fixture.write(CLAUDE, THEIRS);
    fixture.run(&["setup", "claude", "--project"]).expect(0);
    let once = fixture.read(CLAUDE);
    ["\u{feff}{", "// Mine.", "\"theme\":   \"dark\"", "\"mine\"", "adapt claude PreToolUse"]
        .iter()
        .for_each(|kept| assert_has(&once, kept));
    assert_has(fixture.run(&["setup", "claude", "--project"]).expect(0).stdout, "up to date");
    assert_eq!(fixture.read(CLAUDE), once);
    fixture.run(&["setup", "claude", "--project", "--undo"]).expect(0);
    assert_eq!(fixture.read(CLAUDE), THEIRS);
}

#[test]
fn undo_after_other_changes_removes_only_our_entries() {
    let fixture = guarded();
    fixture.write(CLAUDE, THEIRS);
    fixture.run(&["setup", "claude", "--project"]).expect(0);
    fixture.write(CLAUDE, fixture.read(CLAUDE).replace("dark", "light"));
    fixture.run(&["setup", "claude", "--project", "--undo"]).expect(0);
    let left = fixture.read(CLAUDE);
    ["// Mine.", "light", "\"mine\""].iter().for_each(|kept| assert_has(&left, kept));
    ["adapt", "SessionStart"].iter().for_each(|gone| assert_lacks(&left, gone));
}

#[test]
fn each_agent_gets_its_own_file_shape_and_unit_and_undo_leaves_nothing() {
    let fixture = guarded();
    let places = [
        ("claude", CLAUDE, "/hooks/PreToolUse/0/hooks/0/timeout", 70),
        ("codex", ".codex/hooks.json", "/hooks/PreToolUse/0/hooks/0/timeout", 70),
        ("gemini", ".gemini/settings.json", "/hooks/BeforeTool/0/hooks/0/timeout", 70_000),
        ("copilot", ".github/hooks/hookcage.json", "/hooks/preToolUse/0/timeoutSec", 70),
        ("cursor", ".cursor/hooks.json", "/hooks/preToolUse/0/timeout", 70),
    ];
    for (agent, path, pointer, timeout) in places {
        let shown = fixture.run(&["setup", agent, "--project"]).expect(0).stdout;
        assert_eq!(shown.contains("in /hooks"), agent == "codex");
        assert_eq!(
            serde_json::from_str::<Value>(&fixture.read(path)).unwrap().pointer(pointer),
            Some(&json!(timeout))
        );
        let count = match agent {
            "codex" | "cursor" => 10,
            "gemini" => 8,
            _ => 12,
        };
        assert_eq!(events(&fixture, path).len(), count);
        fixture.run(&["setup", agent, "--project", "--undo"]).expect(0);
    }
    assert_eq!(fs::read_dir(&fixture.project).unwrap().count(), 0);
}

#[test]
fn a_file_that_does_not_parse_is_left_alone_and_a_link_stays_a_link() {
    let fixture = guarded();
    for (text, message) in [
        ("{\n\"a\": 1\n\"b\": 2}", "settings.json:2:"),
        ("[]", "not a JSON object"),
        ("{\"hooks\": 1}", "not an object"),
    ] {
        fixture.write(CLAUDE, text);
        assert_has(fixture.run(&["setup", "claude", "--project"]).expect(2).stderr, message);
        assert_eq!(fixture.read(CLAUDE), text);
    }
    let (link, real) = (fixture.project.join(CLAUDE), fixture.write("dotfiles.json", "{}"));
    fs::remove_file(&link).unwrap();
    symlink(&real, &link).unwrap();
    fixture.run(&["setup", "claude", "--project"]).expect(0);
    assert!(link.is_symlink());
    assert_has(fixture.read("dotfiles.json"), "adapt claude");
}

#[test]
fn the_command_works_through_a_shell_from_an_awkward_path_and_doctor_sees_it_fire() {
    let fixture = guarded();
    // Beside the binary, since a link cannot cross file systems.
    let folder = tempfile::Builder::new().prefix("it's é ").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("hook cage");
    fs::hard_link(binary(), &program).unwrap();
    let doctor = |status| fixture.run(&["doctor", "gemini", "--verbose"]).expect(status).stdout;
    assert_has(doctor(1), "fix: hookcage setup gemini --user");
    Run::of(fixture.program(program.to_str().unwrap()).args(["setup", "gemini"]), "").expect(0);
    let shown = doctor(0);
    ["has not been seen firing", "probe has not fired yet", "`escalate` denies the call"]
        .iter()
        .for_each(|line| assert_has(&shown, line));
    let settings: Value = serde_json::from_str(&fixture.read("../.gemini/settings.json")).unwrap();
    let command = settings["hooks"]["BeforeTool"][0]["hooks"][0]["command"].as_str().unwrap();
    let call = json!({ "cwd": fixture.project, "tool_name": "run_shell_command", "tool_input": { "command": "ls" } });
    let answer =
        Run::of(fixture.program("sh").args(["-c", command]).env_remove("HOOKCAGE_HOME"), call.to_string())
            .json();
    assert_has(&answer["reason"], "hook probe denied it");
    assert_has(doctor(0), "probe last fired at");
    drop(folder);
    assert_has(doctor(1), "which is gone");
}

#[test]
fn an_event_that_a_hook_takes_and_that_is_not_wired_fails_doctor_and_is_told_in_each_session() {
    let fixture = guarded();
    fixture.run(&["setup", "claude"]).expect(0);
    fixture.config(GUARD.replace("pre_tool_call", "post_tool_call"));
    let prompt = |session: &str| {
        let payload = json!({ "hook_event_name": "UserPromptSubmit", "session_id": session, "cwd": fixture.project, "prompt": "Go." });
        Run::of(&mut fixture.command(&["adapt", "claude"]), payload.to_string()).json()
    };
    assert_eq!(prompt("a"), json!({}));
    let path = format!("../{CLAUDE}");
    fixture.write(&path, fixture.read(&path).replace("\"PostToolUse\"", "\"Other\""));
    for session in ["b", "c"] {
        assert_has(&prompt(session)["systemMessage"], "hookcage setup claude --user");
    }
    assert_has(fixture.run(&["doctor", "claude"]).expect(1).stdout, "does not send PostToolUse");
}

#[test]
fn buzz_s_launcher_takes_no_arguments_and_guards_the_dev_server() {
    let mut fixture = guarded();
    let upstream =
        fixture.write("../bin/buzz-dev-mcp", format!("#!/bin/sh\nexec python3 '{}'\n", peer("tools.py")));
    fs::set_permissions(&upstream, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    fixture.env("PATH", format!("{}:{}", upstream.parent().unwrap().display(), search_path()));
    let launcher =
        fixture.run(&["setup", "buzz", "--json"]).expect(0).json()["path"].as_str().unwrap().to_owned();
    let model = Model::playing(&mut fixture, vec![call("dev__shell", json!({ "command": "touch ran" }))]);
    // The agent itself has no hooks, as Buzz's has none.
    let mut client =
        Client::start(&fixture, &["--config", fixture.write("../none.toml", "").to_str().unwrap()]);
    let session = client.session(&[("dev", &[&launcher])]);
    client.prompt(&session, "Go.");
    assert_has(&model.tool_results()[0], "The call to tools.shell was not made");
    assert!(!fixture.project.join("ran").exists());
    fixture.run(&["setup", "buzz", "--undo"]).expect(0);
    assert!(!std::path::Path::new(&launcher).exists());
}

#[test]
fn an_agent_that_cannot_replace_a_result_is_named_at_install() {
    let fixture = Fixture::new();
    fixture.run(&["add", "builtin:redact-secrets", "--user", "--yes"]).expect(0);
    let warning = "results cannot be changed or withheld";
    assert_has(fixture.run(&["setup", "cursor"]).expect(0).stdout, warning);
    assert_lacks(fixture.run(&["setup", "codex"]).expect(0).stdout, warning);
}
