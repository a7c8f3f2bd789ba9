//! Approvals and desktop notifications: an agent is not held, and a person not told, more often than needed.

use serde_json::{Value, json};

use super::{payload, probing, record_desktop, send};
use crate::{decisions::hooks::at_terminal, support::*};

const ASKER: &str = "events = ['pre_tool_call']\nconfig = { answer = 'escalate', text = 'Sure?' }";

fn is_held(fixture: &Fixture, call: &Value) -> bool {
    send(fixture, &["gemini"], call)["decision"] == "deny"
}

fn hold_and_approve(fixture: &Fixture, call: &Value) {
    let reason = send(fixture, &["gemini"], call)["reason"].take();
    let (_, rest) = reason.as_str().unwrap().split_once("hookcage approve ").unwrap();
    at_terminal(fixture, "", &["approve", &rest[..8]]).expect(0);
}

fn with(call: &Value, pointer: &str, value: impl Into<Value>) -> Value {
    let mut call = call.clone();
    *call.pointer_mut(pointer).unwrap() = value.into();
    call
}

#[test]
fn an_approval_covers_the_action_once_and_only_in_its_session() {
    let fixture = probing(ASKER);
    let call = payload(&fixture, "gemini/BeforeTool-shell");
    hold_and_approve(&fixture, &call);
    for other in [
        with(&call, "/tool_input/command", "echo other"),
        with(&call, "/cwd", json!(fixture.project.join("sub"))),
        with(&call, "/tool_input", json!({ "command": "echo hello", "dir_path": "sub" })),
        with(&call, "/session_id", "another"),
    ] {
        assert!(is_held(&fixture, &other), "{other}");
    }
    let retry = with(&call, "/tool_input/description", "In other words");
    assert!(!is_held(&fixture, &retry));
    assert!(is_held(&fixture, &retry));
}

#[test]
fn an_approval_covers_no_other_path_text_or_argument_of_an_unknown_tool() {
    let fixture = probing(ASKER);
    let (edit, mcp) =
        (payload(&fixture, "gemini/BeforeTool-edit"), payload(&fixture, "gemini/BeforeTool-mcp"));
    let mcp = with(&mcp, "/tool_input", json!({ "description": "one" }));
    for (call, keys) in [(edit, &["file_path", "old_string", "new_string"][..]), (mcp, &["description"])] {
        hold_and_approve(&fixture, &call);
        for key in keys {
            assert!(is_held(&fixture, &with(&call, &format!("/tool_input/{key}"), "other")), "{key}");
        }
        assert!(!is_held(&fixture, &call));
    }
}

#[test]
fn an_approval_serves_both_settings_files_even_if_a_hook_changes_the_call() {
    let fixture = probing("events = ['pre_tool_call']\nconfig = { answer = 'escalate', append = ' -n' }");
    let call = payload(&fixture, "gemini/BeforeTool-shell");
    hold_and_approve(&fixture, &call);
    assert_has(send(&fixture, &["gemini"], &call), "echo hello -n");
    assert_eq!(send(&fixture, &["gemini", "--scope", "project"], &call), json!({}));
}

#[test]
fn expired_approvals_are_removed_by_the_next_escalation_and_the_next_session() {
    let fixture = probing(ASKER);
    let (call, folder) = (payload(&fixture, "gemini/BeforeTool-shell"), fixture.home.join("approvals"));
    assert!(is_held(&fixture, &call));
    let expired = with(&fixture.read(&files_below(&folder)[0]).parse().unwrap(), "/expires", 1).to_string();
    for event in [call, payload(&fixture, "gemini/SessionStart")] {
        for number in 0..2500 {
            std::fs::write(
                folder.join(format!("{number:08}.{}", ["json", "yes", "no"][number % 3])),
                &expired,
            )
            .unwrap();
        }
        send(&fixture, &["gemini"], event);
        assert_eq!(files_below(&folder).len(), 1);
    }
}

#[test]
fn an_agent_that_shows_no_notices_gets_each_on_the_desktop_once() {
    let mut fixture =
        probing(&format!("{ASKER}\n[[hook]]\nuse = 'builtin:notify'\ntimeout = '30s'\ngrant.notify = true"));
    let desktop = record_desktop(&mut fixture);
    // `notify-send` inherits this descriptor, so the run ends only when every notification has been written.
    let run = |agent: &str, event: &str, payload: &Value| {
        Run::of(&mut fixture.after("exec 9>&2", &["adapt", agent, event]), payload.to_string()).expect(0);
    };
    let count = |text: &str| fixture.read(&desktop).matches(text).count();
    let cursor = json!({ "conversation_id": "a", "cursor_version": "3", "cwd": fixture.project, "status": "completed" });
    run("copilot", "agentStop", &payload(&fixture, "copilot/agentStop-first"));
    run("cursor", "stop", &cursor);
    assert_eq!((count("copilot finished"), count("cursor finished")), (1, 1));
    let mut call = cursor;
    (call["tool_name"], call["tool_input"]) = ("Shell".into(), json!({ "command": "ls" }));
    run("cursor", "preToolUse", &call);
    run("cursor", "preToolUse", &call);
    assert_eq!(count("hookcage approve"), 1);
}
