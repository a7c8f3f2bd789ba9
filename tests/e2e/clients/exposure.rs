//! What the model reads when a result cannot be judged or replaced, and what the person then learns.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{adapt::record_desktop, decisions::hooks::Kind, support::*};

const SECRET: &str = "hunter2-hunter2";

/// Returns a wired fixture with a secret in `.env`, and the file that has the desktop's notifications.
fn redacting(client: &str, more: &str) -> (Fixture, PathBuf) {
    let mut fixture = Fixture::new();
    let desktop = record_desktop(&mut fixture);
    let env = fixture.write(".env", format!("API_TOKEN={SECRET}\n"));
    fixture.probe();
    fixture.config(format!(
        "[secrets]\nfiles = [{env:?}]\n[[hook]]\nuse = 'builtin:redact-secrets'\ntimeout = '30s'\n\
         grant = {{ modify = true, secrets = true }}\n{more}"
    ));
    fixture.run(&["setup", client]).expect(0);
    (fixture, desktop)
}

/// Returns the flag that lets the client's hooks find the fixture's `notify-send`.
fn path_flag(fixture: &Fixture) -> String {
    let binaries = Path::new(binary()).parent().unwrap().display();
    format!("--env=PATH={}:{binaries}:{}", fixture.root.join("bin").display(), search_path())
}

#[track_caller]
fn assert_reported(fixture: &Fixture, desktop: &Path, times: usize) {
    let count = || fixture.read(desktop).matches("The secret API_TOKEN reached the model").count();
    eventually("the desktop shows it", || (count() >= times).then_some(()));
    assert_eq!(count(), times);
    assert_lacks(fixture.read(desktop), SECRET);
    let changes: Vec<Value> = fixture.audit().into_iter().filter(|line| line["answer"] == "modify").collect();
    assert_eq!(changes.iter().filter(|line| line["effect"] == "ignored").count(), times);
}

#[test]
#[ignore = "needs the clients"]
fn claude_shows_which_secret_a_failed_command_gave_the_model() {
    let (fixture, desktop) = redacting("claude", "");
    let flags = [&path_flag(&fixture), "--arg=--output-format=stream-json", "--arg=--verbose"];
    let played = fixture.drive("claude", &fixture.project, json!([{ "shell": "cat .env; false" }]), &flags);
    assert_has(&played.requests[1], SECRET);
    let notice = played.output.lines().find(|line| line.contains(r#""subtype":"informational""#));
    assert_has(notice.unwrap(), "The secret API_TOKEN reached the model");
    assert_reported(&fixture, &desktop, 1);
}

#[test]
#[ignore = "needs the clients"]
fn the_person_learns_which_secret_a_running_command_gave_codex_s_model() {
    let (fixture, desktop) = redacting("codex", "");
    let running = json!({ "cmd": "cat .env; sleep 60", "yield_time_ms": 3000, "login": false });
    let steps = json!([{ "tool": "exec_command", "input": running }]);
    let played = fixture.drive("codex", &fixture.project, steps, &[&path_flag(&fixture)]);
    assert_has(&played.requests[1], SECRET);
    assert_reported(&fixture, &desktop, 1);
}

#[test]
#[ignore = "needs the clients"]
fn claude_s_model_never_reads_a_result_whose_payload_is_past_the_limit() {
    let fixture = Fixture::new();
    fixture.write("result.txt", SECRET);
    // Claude Code cuts a command's output, so a filter makes the payload as large as that of a huge edit.
    let inflate = "import sys; text = sys.stdin.read(); \
                   sys.stdout.write(text.replace('\"stdout\":\"', '\"stdout\":\"' + 'x' * (129 << 20)))";
    let command = format!("python3 -c {} | hookcage adapt claude PostToolUse", shell_words::quote(inflate));
    let settings =
        json!({ "hooks": { "PostToolUse": [{ "hooks": [{ "type": "command", "command": command }] }] } });
    fixture.write(fixture.root.join(".claude/settings.json"), settings.to_string());
    let played = fixture.drive("claude", &fixture.project, json!([{ "shell": "cat result.txt" }]), &[]);
    assert_has(&played.requests[1], "larger than the limit of 128");
    assert_lacks(&played.requests[1], SECRET);
}

#[test]
#[ignore = "needs the clients"]
fn with_every_settings_file_wired_a_secret_is_hidden_with_no_alarm_and_the_stop_budget_holds() {
    for (client, also) in [("gemini", &["gemini"][..]), ("copilot", &["copilot", "claude"])] {
        let (fixture, desktop) =
            redacting(client, &Kind::Wasm.hook("objector", "stop", "text = 'Go <on> & on.'"));
        fixture.program("git").args(["init", "-q"]).status().unwrap();
        for agent in also {
            fixture.run(&["setup", agent, "--project"]).expect(0);
        }
        let played = fixture.drive(
            client,
            &fixture.project,
            json!([{ "shell": "cat .env" }]),
            &[&path_flag(&fixture)],
        );
        assert_eq!(played.requests.len(), 5, "{client}: {}", played.output);
        assert_has(&played.requests[1], "API_TOKEN=");
        assert_lacks(played.requests.concat(), SECRET);
        assert!(!fixture.read(&desktop).contains("the model has read"), "{client}");
    }
}

#[test]
#[ignore = "needs the clients"]
fn no_client_sends_a_prompt_that_has_a_secret_or_mentions_its_file() {
    for client in CLIENTS {
        let (fixture, _) = redacting(client, "");
        for prompt in [format!("Log in with {SECRET}."), "Explain @.env to me.".to_owned()] {
            let status = (client == "copilot").into();
            let played =
                fixture.drive_to_status(status, client, &fixture.project, json!([]), &["--prompt", &prompt]);
            assert_eq!(played.requests, [""; 0], "{client}: {prompt}");
        }
        let prompts = fixture.audit().into_iter().filter(|line| line["event"] == "job_start");
        assert_eq!(column(&prompts.collect::<Vec<_>>(), "effect"), json!(["asked", "asked"]), "{client}");
    }
}
