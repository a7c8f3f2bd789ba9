//! Messages that a client sends back to back take effect in their order.

use super::*;

fn call(name: &str, note: &str) -> Value {
    json!({ "name": name, "arguments": { "note": note } })
}

/// Returns the note of each call that the upstream got, and the method of each other message.
fn arrivals(server: &Versioned) -> Vec<String> {
    let label = |message: &Value| {
        message["params"]["arguments"]["note"].as_str().or(message["method"].as_str()).unwrap().to_owned()
    };
    server.messages().iter().map(label).collect()
}

#[test]
fn a_whole_session_in_one_write_reaches_the_upstream_in_order_past_a_slow_hook() {
    let fixture =
        probing(&["events = ['pre_tool_call']\nconfig = { when = 'slow', steps = [['sleep', '200']] }"]);
    let server = Versioned::new(&fixture, Era::Handshake, json!({ "tools": { "work": "worked" } }));
    let mut caller =
        Caller::silent(&fixture, &[&["--"], &server.argv()[..]].concat(), Era::Handshake, json!({}));
    let notification = |name: &str| json!({ "jsonrpc": "2.0", "method": format!("notifications/{name}") });
    let mut lines = vec![
        caller.message("ping", "ping", json!({})),
        caller.message("a", "initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {} })),
        notification("initialized"),
        caller.message("b", "tools/call", call("work", "slow")),
        notification("roots/list_changed"),
        caller.message("c", "tools/list", json!({})),
    ];
    let notes: Vec<String> = (0..30).map(|number| number.to_string()).collect();
    lines.extend(notes.iter().map(|note| caller.message(&**note, "tools/call", call("work", note))));
    caller.send(lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
    for _ in 0..34 {
        let response = caller.response();
        assert!(response["result"].is_object(), "{response}");
    }
    assert_eq!(server.got("initialize")[0]["params"]["protocolVersion"], "2025-06-18");
    let first =
        ["initialize", "notifications/initialized", "slow", "notifications/roots/list_changed", "tools/list"];
    assert_eq!(arrivals(&server), [first.map(str::to_owned).to_vec(), notes].concat());
}

#[test]
fn a_call_that_the_upstream_is_working_on_holds_up_no_later_one() {
    let fixture = Fixture::new();
    let (mut caller, server) =
        between(&fixture, Era::Handshake, Era::Handshake, json!({ "slow": {}, "work": "worked" }));
    caller.begin("slow", "tools/call", call("slow", ""));
    assert_eq!(caller.call("work", json!({})), "worked");
    caller.cancel("slow");
    assert_eq!(
        server.wait_for("notifications/cancelled")["params"]["requestId"],
        server.got("tools/call")[0]["id"]
    );
}

#[test]
fn while_a_person_decides_later_calls_wait_and_a_list_a_ping_and_a_cancel_do_not() {
    let fixture = probing(&["events = ['pre_tool_call']\nconfig = { answer = 'escalate', when = 'risky' }"]);
    let (mut caller, server) = between(&fixture, Era::Handshake, Era::Handshake, json!({ "work": "worked" }));
    for (id, note) in [(1, "risky"), (2, "cancelled"), (3, "last")] {
        caller.begin(id, "tools/call", call("work", note));
    }
    let question = caller.receive();
    caller.cancel(2);
    assert!(caller.request("tools/list", json!({}))["result"]["tools"].is_array());
    assert_eq!(caller.request("ping", json!({}))["result"], json!({}));
    caller.send(json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "accept" } }));
    (0..2).for_each(|_| assert_has(caller.response(), "worked"));
    assert_eq!(arrivals(&server)[2..], ["tools/list", "risky", "last"]);
}

#[test]
fn cancelling_a_call_withdraws_its_question_and_lets_the_next_go_ahead() {
    let fixture = probing(&["events = ['pre_tool_call']\nconfig = { answer = 'escalate', when = 'risky' }"]);
    let (mut caller, server) = between(&fixture, Era::Handshake, Era::Handshake, json!({ "work": "worked" }));
    caller.begin(1, "tools/call", call("work", "risky"));
    let question = caller.receive();
    caller.cancel(1);
    assert_eq!(caller.notification("notifications/cancelled")["requestId"], question["id"]);
    assert_eq!(caller.call("work", json!({ "note": "next" })), "worked");
    assert_eq!(arrivals(&server)[2..], ["next"]);
}
