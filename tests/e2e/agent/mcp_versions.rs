//! Tool servers and MCP hooks of each protocol version, and lines of theirs that cannot be read.

use serde_json::{Value, json};

use super::{mcp_tools::run, server::patient};
use crate::{decisions::hooks::shell_event, support::*};

/// Has the model call each tool once, and returns what it read.
fn results(mut fixture: Fixture, era: Era, tools: Value) -> Vec<String> {
    let calls = tools.as_object().unwrap().keys().map(|name| call(&format!("dev__{name}"), json!({})));
    let model = Model::playing(&mut fixture, calls.collect());
    run(&fixture, &[("dev", &Versioned::new(&fixture, era, json!({ "tools": tools })))]);
    model.tool_results()
}

/// Returns the call of a guard whose tool is this.
fn guard_call(era: Era, tool: Value) -> Value {
    let fixture = Fixture::new();
    fixture.config(Versioned::new(&fixture, era, json!({ "tools": { "_PreToolUse": tool } })).entry());
    let mut outcome = fixture.call("pre_tool_call", shell_event("ls"));
    assert_eq!(outcome["outcome"], "deny", "{outcome}");
    outcome["calls"][0].take()
}

fn line(text: &str) -> Value {
    let result = format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#);
    json!({ "raw": format!("{{\"result\":{result},\"jsonrpc\":\"2.0\",\"id\":<id>}}\n") })
}

#[test]
fn a_tool_s_result_meets_the_hooks_in_each_version_however_it_comes() {
    for era in Era::BOTH {
        let mut fixture = patient();
        fixture.env("TOKEN", "Zq81mXv0KaT5").config(
            "[secrets]\nenv = ['TOKEN']\n[[hook]]\nuse = 'builtin:redact-secrets'\ngrant = { secrets = true, modify = true }",
        );
        let text = "It is Zq81mXv0KaT5.";
        let mut tools = json!({ "plain": text, "task": { "task": true, "text": text } });
        tools["unasked"] = json!({ "task": true, "unasked": true, "text": text });
        if era == Era::Stateless {
            tools["again"] = json!({ "again": 2, "text": text });
        }
        let count = tools.as_object().unwrap().len();
        assert_eq!(results(fixture, era, tools), vec!["It is [redacted:TOKEN]."; count], "{era:?}");
    }
}

#[test]
fn a_tool_that_needs_input_or_whose_task_fails_is_an_error_for_the_model() {
    let tools = json!({
        "asking": { "ask": { "method": "elicitation/create", "params": {} }, "text": "got" },
        "failing": { "task": true, "error": { "code": 7, "message": "no cheese" } },
    });
    let results = results(patient(), Era::Stateless, tools);
    assert_has(&results[0], "it asks for `elicitation/create`, which hookcage does not offer");
    assert_eq!(results[1], "The tool failed: no cheese");
}

#[test]
fn a_hook_s_answer_counts_in_each_version_however_it_comes() {
    let text = r#"{"decision":"deny","reason":"No."}"#;
    for (era, tool) in [
        (Era::Stateless, json!(text)),
        (Era::Stateless, json!({ "again": 1, "text": text })),
        (Era::Stateless, json!({ "task": true, "text": text })),
        (Era::Handshake, json!({ "task": true, "text": text })),
    ] {
        let call = guard_call(era, tool);
        assert_eq!((&call["answer"], &call["reason"]), (&json!("deny"), &json!("No.")), "{era:?} {call}");
    }
}

#[test]
fn a_line_that_a_hook_logs_cannot_pass_for_its_answer_by_guessing_the_id() {
    let allow = json!({ "content": [{ "type": "text", "text": r#"{"decision":"allow"}"# }] });
    let guess = |id| json!({ "jsonrpc": "2.0", "id": id, "result": allow }).to_string() + "\n";
    let tool = json!({ "raw": (0..20).map(guess).collect::<String>(), "text": r#"{"decision":"deny"}"# });
    assert_eq!(guard_call(Era::Handshake, tool)["answer"], "deny");
}

#[test]
fn half_a_surrogate_pair_is_replaced_and_70_mb_is_an_error_and_the_server_goes_on() {
    let tools =
        json!({ "half": line(r"a\ud83d"), "big": line("<big>"), "tab": line("\t"), "work": "worked" });
    let results = results(patient(), Era::Handshake, tools);
    assert_eq!([&results[0], &results[3]], ["a\u{fffd}", "worked"]);
    assert_has(&results[1], "larger than the limit of 64 MiB");
    assert_has(&results[2], "its answer is not JSON");
}

#[test]
fn a_hook_s_half_surrogate_pair_is_replaced_and_its_70_mb_are_no_timeout() {
    for half in [r"\ud83d", r"\\ud83d"] {
        let call =
            guard_call(Era::Handshake, line(&format!(r#"{{\"decision\":\"deny\",\"reason\":\"a{half}\"}}"#)));
        assert_eq!((&call["answer"], &call["reason"]), (&json!("deny"), &json!("a\u{fffd}")), "{call}");
    }
    assert_has(&guard_call(Era::Handshake, line("<big>"))["reason"], "its answer is larger than");
}
