//! What the log and the person are told when an agent cannot do what a hook wants.

use serde_json::{Value, json};

use super::{fire, payload, probing, record_desktop, send};
use crate::{decisions::hooks::at_terminal, support::*};

const SECRET: &str = "hunter2-hunter2";

#[test]
fn the_effect_is_what_the_agent_could_carry_out() {
    for (name, event, config, effect) in [
        ("claude/PreToolUse-shell", "pre_tool_call", "answer = 'deny'", "obeyed"),
        ("claude/PreToolUse-shell", "pre_tool_call", "answer = 'escalate'", "asked"),
        ("claude/PreToolUse-shell", "pre_tool_call", "answer = 'advise'", "obeyed"),
        ("gemini/BeforeTool-shell", "pre_tool_call", "answer = 'advise'", "ignored"),
        ("gemini/BeforeTool-shell", "pre_tool_call", "answer = 'modify', append = '!'", "obeyed"),
        ("claude/UserPromptSubmit", "job_start", "answer = 'modify', append = '!'", "ignored"),
        ("claude/PostToolUse-shell", "post_tool_call", "answer = 'deny'", "obeyed"),
        ("claude/PostToolUseFailure-shell", "post_tool_call", "answer = 'deny'", "ignored"),
        ("claude/PostToolUseFailure-shell", "post_tool_call", "answer = 'escalate'", "ignored"),
        ("claude/PostToolUseFailure-shell", "post_tool_call", "answer = 'panic'", "ignored"),
        ("claude/Stop-first", "job_end", "answer = 'deny'", "ignored"),
        ("claude/Stop-first", "job_end", "answer = 'advise'", "ignored"),
        ("claude/SessionStart", "session_start", "answer = 'advise'", "obeyed"),
        ("claude/SessionEnd", "session_end", "answer = 'advise'", "ignored"),
    ] {
        let fixture = probing(&format!("events = ['{event}']\nconfig = {{ {config} }}"));
        let agent = name.split('/').next().unwrap();
        let answer = send(&fixture, &[agent, "--deadline", "60s"], payload(&fixture, name));
        assert_eq!(column(&fixture.audit(), "effect"), json!([effect]), "{name} with {config}");
        let is_told = answer["systemMessage"].is_string() || answer["decision"] == "block";
        assert!(effect != "ignored" || is_told, "{name} with {config}: {answer}");
        assert!(!fixture.home.join("approvals").exists(), "{name} with {config}");
    }
}

#[test]
fn an_objection_is_ignored_past_the_budget_and_where_it_cannot_be_counted() {
    let fixture = probing("events = ['stop']\nconfig.text = 'No.'\n[stop]\nmax_rejections = 1");
    fire(&fixture, "claude/Stop-first");
    fire(&fixture, "claude/Stop-first");
    fixture.write(fixture.home.join("sessions/codex"), "a file is in the way");
    fire(&fixture, "codex/Stop-first");
    assert_eq!(column(&fixture.audit(), "effect"), json!(["obeyed", "ignored", "ignored"]));
}

#[test]
fn a_pending_approval_is_asked_and_its_retry_is_approved_or_refused() {
    let fixture = probing("events = ['pre_tool_call']\nconfig.answer = 'escalate'");
    for flags in [&[][..], &["--deny"]] {
        fire(&fixture, "codex/PreToolUse-shell");
        let id = fixture.run(&["approve", "--json"]).json()["approvals"][0]["id"].take();
        at_terminal(&fixture, "", &[&["approve", id.as_str().unwrap()], flags].concat()).expect(0);
        fire(&fixture, "codex/PreToolUse-shell");
    }
    assert_eq!(column(&fixture.audit(), "effect"), json!(["asked", "approved", "asked", "refused"]));
}

fn redacting() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.config(
        "[secrets]\nenv = ['TOKEN', 'OTHER']\n[[hook]]\nuse = 'builtin:redact-secrets'\ntimeout = '30s'\n\
         grant = { modify = true, secrets = true }",
    );
    fixture.env("TOKEN", SECRET).env("OTHER", "never-printed-anywhere");
    fixture
}

#[track_caller]
fn assert_names_the_secret(fixture: &Fixture, answer: &Value) {
    assert_has(&answer["systemMessage"], "The secret TOKEN reached the model");
    assert_lacks(answer, SECRET);
    let mut results = fixture.audit();
    results.retain(|line| line["event"] == "post_tool_call");
    assert_eq!(column(&results, "effect"), json!(["ignored"]));
}

#[test]
fn a_secret_in_a_result_that_cannot_be_replaced_is_named_to_the_person() {
    let mut fixture = redacting();
    let desktop = record_desktop(&mut fixture);
    let mut failure = payload(&fixture, "claude/PostToolUseFailure-shell");
    failure["error"] = format!("Exit code 1\n{SECRET} [secret:OTHER]").into();
    assert_names_the_secret(&fixture, &send(&fixture, &["claude"], failure));
    eventually("the desktop shows it", || fixture.read(&desktop).contains("secret TOKEN").then_some(()));
}

#[test]
fn a_secret_in_output_for_which_codex_fires_no_event_is_named_at_its_next_event_once() {
    let fixture = redacting();
    let item = |payload: Value| format!("{}\n", json!({ "type": "response_item", "payload": payload }));
    let output = |state: &str| {
        let output = format!("Wall time: 1 seconds\nProcess {state}\nOutput:\n{SECRET}\n");
        item(json!({ "type": "function_call_output", "call_id": "a", "output": output }))
    };
    let call = item(json!({ "type": "function_call", "call_id": "a", "arguments": r#"{"cmd":"serve"}"# }));
    let transcript = fixture
        .write("rollout.jsonl", call + &output("exited with code 0") + &output("running with session ID 7"));
    let mut stop = payload(&fixture, "codex/Stop-first");
    stop["transcript_path"] = json!(transcript);
    assert_names_the_secret(&fixture, &send(&fixture, &["codex"], &stop));
    assert_eq!(send(&fixture, &["codex"], &stop), json!({}));
}
