//! A permission request can be denied or put to the person, and without `permit` is never approved.

use serde_json::{Value, json};

use super::{last_fields, probing, received};
use crate::{
    adapt::{fire, payload, send},
    decisions::hooks::at_terminal,
    support::*,
};

const REQUESTS: [&str; 3] =
    ["claude/PermissionRequest-shell", "codex/PermissionRequest-mcp", "copilot/permissionRequest-shell"];

fn answering(config: &str) -> Fixture {
    probing(&["permission_request"], &format!("grant.modify = true\nconfig = {{ {config} }}"))
}

fn denial(tool: &str, why: &str) -> Value {
    json!({ "behavior": "deny", "message": format!("The call to {tool} was not made: hook probe denied it: {why}") })
}

#[test]
fn allow_is_no_opinion() {
    let fixture = answering("answer = 'allow'");
    REQUESTS.iter().for_each(|name| assert_eq!(fire(&fixture, name), json!({})));
    assert_eq!(received(&fixture).len(), 3);
    assert_eq!(last_fields(&fixture, &["actions"])[0][0]["command"], "echo hello");
}

#[test]
fn a_denial_has_each_agent_s_exact_shape() {
    let fixture = answering("answer = 'deny', text = 'No.'");
    let nested = |tool| json!({ "hookSpecificOutput": { "decision": denial(tool, "No."), "hookEventName": "PermissionRequest" } });
    assert_eq!(
        REQUESTS.map(|name| fire(&fixture, name)),
        [nested("claude.Bash"), nested("demo.echo"), denial("copilot.bash", "No.")]
    );
}

#[test]
fn copilot_gets_its_own_shape_through_claude_s_settings_and_one_judgement_through_both() {
    let fixture = answering("answer = 'deny', text = 'No.'");
    let request = payload(&fixture, "copilot/permissionRequest-shell");
    for args in [["claude", "PermissionRequest"], ["copilot", "permissionRequest"]] {
        assert_eq!(send(&fixture, &args, &request), denial("copilot.bash", "No."));
    }
    assert_eq!(fixture.audit().len(), 1);
}

#[test]
fn the_text_of_copilot_s_edit_is_its_diff() {
    let fixture = answering("answer = 'allow'");
    let mut request = payload(&fixture, "copilot/permissionRequest-shell");
    (request["toolName"], request["toolInput"]) =
        ("edit".into(), json!({ "file_path": "/a.txt", "diff": "+x\n" }));
    send(&fixture, &["copilot"], request);
    assert_eq!(
        last_fields(&fixture, &["actions"])[0],
        json!([{ "kind": "edit", "path": "/a.txt", "content": "+x\n", "old": "" }])
    );
}

#[test]
fn an_escalation_leaves_claude_s_prompt_standing_and_gives_the_reason() {
    let answer = fire(&answering("answer = 'escalate', text = 'Sure?'"), REQUESTS[0]);
    assert!(answer.as_object().unwrap().keys().eq(["systemMessage"]), "{answer}");
    assert_has(&answer["systemMessage"], "Hook probe asks: Sure?");
}

#[test]
fn an_escalation_waits_for_approve_where_no_person_may_be_asked_and_then_approves_nothing() {
    for name in &REQUESTS[1..] {
        let fixture = answering("answer = 'escalate', text = 'Sure?'");
        let held = fire(&fixture, name).to_string();
        assert_has(&held, r#""behavior":"deny""#);
        let (_, rest) = held.split_once("hookcage approve ").unwrap();
        at_terminal(&fixture, "", &["approve", &rest[..8]]).expect(0);
        assert_eq!(fire(&fixture, name), json!({}));
        assert_has(fire(&fixture, name), r#""behavior":"deny""#);
    }
}

#[test]
fn a_change_is_a_failure_even_with_the_grant() {
    let fixture = answering("answer = 'modify', value = { command = 'echo other' }");
    let answer = fire(&fixture, REQUESTS[0]);
    assert_eq!(answer["hookSpecificOutput"]["decision"]["behavior"], "deny");
    assert_lacks(answer, "echo other");
    assert_eq!(fixture.audit()[0]["failure"], "invalid_answer");
}

#[test]
fn match_applies_as_to_any_tool_call() {
    let fixture = probing(&["permission_request"], "match.actions = ['shell']\nconfig.answer = 'deny'");
    assert_eq!(fire(&fixture, REQUESTS[1]), json!({}));
    assert_has(fire(&fixture, REQUESTS[0]), "denied it");
}
