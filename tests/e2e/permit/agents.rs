//! Each agent gets a permit in its own form, at the event on which it honours one.

use super::*;
use crate::decisions::hooks::{Agent, touch};

fn nested(event: &str, key: &str, value: Value) -> Value {
    json!({ "hookSpecificOutput": { key: value, "hookEventName": event } })
}

fn allowed_request() -> Value {
    nested("PermissionRequest", "decision", json!({ "behavior": "allow" }))
}

#[test]
fn a_permit_before_the_call_has_each_agent_s_exact_shape() {
    for (agent, expected, effects) in [
        ("claude", [nested("PreToolUse", "permissionDecision", "allow".into()), json!({})], json!(["used"])),
        ("codex", [json!({}), allowed_request()], json!(["deferred", "used"])),
        (
            "copilot",
            [json!({ "permissionDecision": "allow" }), json!({ "behavior": "allow" })],
            json!(["used", "used"]),
        ),
    ] {
        let fixture = machine(&permitting(PRE));
        let [call, request] = call_and_request(&fixture, agent);
        assert_eq!(
            [send(&fixture, &[agent, PRE], call), send(&fixture, &[agent, REQUEST], request)],
            expected
        );
        assert_eq!(logged(&fixture), effects, "{agent}");
    }
}

#[test]
fn a_permit_on_the_request_has_each_agent_s_exact_shape() {
    let fixture = machine(&permitting(REQUEST));
    assert_eq!(fire(&fixture, "claude/PermissionRequest-shell"), allowed_request());
    assert_eq!(fire(&fixture, "codex/PermissionRequest-mcp"), allowed_request());
    assert_eq!(fire(&fixture, "copilot/permissionRequest-shell"), json!({ "behavior": "allow" }));
}

#[test]
fn a_permit_that_waits_is_for_one_call_of_one_session() {
    let fixture = machine(&permitting(PRE));
    let [call, request] = call_and_request(&fixture, "codex");
    let with = |key: &str, value: Value| {
        let mut request = request.clone();
        request[key] = value;
        send(&fixture, &["codex"], request)
    };
    send(&fixture, &["codex"], &call);
    assert_eq!(with("tool_input", json!({ "text": "other" })), json!({}));
    assert_eq!(with("tool_name", "mcp__demo__erase".into()), json!({}));
    assert_eq!(with("session_id", "other".into()), json!({}));
    assert_eq!(send(&fixture, &["codex"], &request), allowed_request());
    assert_eq!(with("hook_event_name", "PostToolUse".into()), json!({}));
    assert_eq!(send(&fixture, &["codex"], &request), json!({}));
}

#[test]
fn a_call_that_arrives_through_two_settings_files_is_judged_once_and_gets_one_answer() {
    for (guard, permits) in [("allow", true), ("error", false)] {
        let guard = Kind::Wasm.hook("other", PRE, &format!("answer = '{guard}'")) + "on_timeout = 'allow'";
        let fixture = machine(&(permitting(PRE) + &guard));
        for scope in ["user", "project"] {
            let answer =
                send(&fixture, &["claude", "--scope", scope], payload(&fixture, "claude/PreToolUse-shell"));
            assert_eq!(says_allow(&answer), permits, "{scope}");
        }
        assert_eq!(fixture.audit().len(), 2);
    }
}

#[test]
fn an_agent_that_cannot_honour_it_gets_no_opinion_and_the_person_is_told() {
    let fixture = machine(&permitting(PRE));
    assert_eq!(fire(&fixture, "gemini/BeforeTool-shell"), json!({}));
    let call = json!({ "conversation_id": "c", "tool_name": "Shell", "tool_input": { "command": "ls" } });
    assert_eq!(send(&fixture, &["cursor", "preToolUse"], call), json!({}));
    assert_eq!(logged(&fixture), json!(["ignored", "ignored"]));
    assert_lacks(fixture.run(&["setup", "claude", "--user"]).expect(0).stdout, "`permit`");
    assert_has(fixture.run(&["setup", "gemini", "--user"]).expect(0).stdout, "`permit` has no effect");
    assert_has(fixture.run(&["doctor", "--verbose"]).stdout, "`permit` has no effect");
}

#[test]
fn our_own_agent_asks_only_about_the_calls_that_have_no_permit() {
    for event in [PRE, REQUEST] {
        let guard =
            Kind::Wasm.hook("other", PRE, "answer = 'error', when = 'contested'") + "on_timeout = 'allow'";
        let mut fixture = machine(&(permitting_with(event, "answer = 'allow', when = 'fine'") + &guard));
        let files = ["fine", "plain", "fine-but-contested"];
        let mut agent = Agent::start(&mut fixture, files.map(touch).to_vec());
        agent.client.permit = Box::new(|_| Some(false));
        agent.work();
        assert_eq!(files.map(|file| fixture.project.join(file).exists()), [true, false, false], "{event}");
        assert_eq!(agent.client.asked().len(), 2, "{event}");
    }
}
