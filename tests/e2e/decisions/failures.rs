//! Hooks that fail, answer nonsense, or cannot be given the event.

use serde_json::{Value, json};

use super::hooks::*;
use crate::support::*;

#[track_caller]
fn assert_denied_for(outcome: &Value, failure: &str) {
    let seen = json!([outcome["outcome"], each(outcome, "answer"), each(outcome, "failure")]);
    assert_eq!(seen, json!(["deny", [null], [failure]]), "{}", outcome["messages"]);
}

#[test]
fn every_failure_is_closed_by_default_and_else_follows_on_timeout() {
    for (kind, config, timeout, failure) in [
        (Kind::Wasm, "answer = 'error'", "30s", "error"),
        (Kind::Wasm, "answer = 'panic'", "30s", "trap"),
        (Kind::Wasm, "steps = [['sleep', '600000']]", "50ms", "deadline"),
        (Kind::Mcp, "answer = 'error'", "30s", "error"),
        (Kind::Mcp, "answer = 'exit'", "30s", "unavailable"),
        (Kind::Mcp, "sleep = 600", "50ms", "deadline"),
    ] {
        let (fixture, hook) = (machine(), kind.hook("h", "job_start", config).replace("30s", timeout));
        fixture.config(&hook);
        let outcome = fixture.call("job_start", json!({}));
        assert_denied_for(&outcome, failure);
        assert_has(&outcome["messages"][0], &format!("hook h denied it: it failed ({failure})"));
        for rule in ["allow", "escalate"] {
            fixture.config(format!("{hook}on_timeout = '{rule}'"));
            assert_eq!(fixture.call("job_start", json!({}))["outcome"], rule, "{config}");
        }
    }
}

#[test]
fn a_failure_that_is_let_go_does_not_skip_the_next_hook() {
    let fixture = machine();
    let open = Kind::Wasm.hook("open", "job_end", "answer = 'panic'") + "on_timeout = 'allow'";
    fixture.config(open + &Kind::Wasm.hook("guard", "job_end", "answer = 'deny'"));
    assert_has(&fixture.call("job_end", json!({}))["messages"][0], "hook guard denied it");
}

#[test]
fn a_server_that_cannot_start_holds_tool_calls() {
    let fixture = Fixture::new();
    fixture.config("[[hook]]\nmcp = ['./no-such-server']");
    assert_denied_for(&fixture.call("pre_tool_call", shell_event("ls")), "unavailable");
}

#[test]
fn an_answer_that_is_no_decision_is_invalid() {
    let fixture = Fixture::new();
    for raw in [
        "fine by me",
        "",
        "[]",
        "null",
        r#"{"decision": "perhaps"}"#,
        r#"{"decision": "allow", "reason": 3}"#,
        r#"{"decision": "modify"}"#,
    ] {
        fixture.config(Kind::Mcp.hook("h", "job_end", &format!("raw = '{raw}'")));
        assert_denied_for(&fixture.call("job_end", json!({})), "invalid_answer");
    }
}

#[test]
fn an_answer_over_16_mib_is_invalid() {
    let fixture = Fixture::new();
    fixture.config(Kind::Mcp.hook("h", "job_end", "answer = 'modify', size = 16777217"));
    assert_denied_for(&fixture.call("job_end", json!({})), "invalid_answer");
}

#[test]
fn a_value_of_another_type_is_invalid() {
    for_both(|kind, fixture| {
        for (event, config) in [
            ("pre_tool_call", "answer = 'modify', value = 'ls'"),
            ("job_end", "answer = 'modify', value = ['a']"),
            ("job_start", "answer = 'escalate', value = 3"),
        ] {
            fixture.config(kind.hook("h", event, config));
            assert_denied_for(&fixture.call(event, json!({})), "invalid_answer");
        }
    });
}

#[test]
fn a_long_reason_is_cut_with_a_mark() {
    for_both(|kind, fixture| {
        fixture.config(kind.hook(
            "h",
            "job_end",
            &format!("answer = 'deny', text = '{}'", "é".repeat(20_000)),
        ));
        let outcome = fixture.call("job_end", json!({}));
        assert_has(&outcome["messages"][0], "é… [truncated]");
        assert!(outcome["messages"][0].as_str().unwrap().len() < 17_000);
    });
}

#[test]
fn an_event_that_is_too_large_or_too_deep_fails_the_hook_without_a_call() {
    let large = format!(r#"{{"result": "{}"}}"#, "x".repeat(16 << 20));
    let nested = |depth| format!(r#"{{"result": {}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    for_both(|kind, fixture| {
        fixture.config(kind.hook("h", "post_tool_call", "answer = 'allow', record = 'seen'"));
        let call = |event: &str| {
            Run::of(&mut fixture.command(&["call", "post_tool_call", "--json", "--event", "-"]), event).json()
        };
        for (event, why) in [(&large, "16 MiB"), (&nested(129), "128 deep"), (&nested(100_000), "128 deep")] {
            let outcome = call(event);
            assert_denied_for(&outcome, "error");
            assert_has(&outcome["messages"][0], why);
        }
        assert!(recorded(&fixture).is_empty());
        assert_eq!(call(&nested(120))["outcome"], "allow");
    });
}
