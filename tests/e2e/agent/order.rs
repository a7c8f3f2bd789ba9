//! Messages that a client sends back to back, which take effect in their order.

use serde_json::{Value, json};

use super::server::*;
use crate::support::*;

/// A model that never answers the prompt "Slow.", so that only a cancel can end that turn.
fn slow_model(fixture: &mut Fixture) -> Model {
    let answer = |request: &Request| {
        let body = request.json();
        let last = body["messages"].as_array().unwrap().last().unwrap();
        while last["content"].as_str().unwrap().ends_with("Slow.") {
            std::thread::park();
        }
        Response::json(&say("Done."))
    };
    Model::behind(fixture, Web::start(answer))
}

fn prompt(id: &str, session: &str, text: &str) -> Value {
    let params = json!({ "sessionId": session, "prompt": [{ "type": "text", "text": text }] });
    json!({ "jsonrpc": "2.0", "id": id, "method": "session/prompt", "params": params })
}

fn cancel(session: &str) -> Value {
    json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": session } })
}

fn send_together(client: &mut Client, messages: &[Value]) {
    client.send_line(messages.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
}

/// The stop reasons and the model's texts, in the order in which the client got them.
fn history(client: &Client) -> Vec<String> {
    let entry = |frame: &Value| match frame["result"]["stopReason"].as_str() {
        Some(reason) => Some(format!("{} {reason}", frame["id"].as_str()?)),
        None => Some(frame["params"]["update"]["content"]["text"].as_str()?.to_owned()),
    };
    client.seen.iter().filter_map(entry).collect()
}

#[test]
fn a_prompt_right_after_a_cancel_runs_once_the_cancelled_one_is_answered() {
    let mut fixture = patient();
    let model = slow_model(&mut fixture);
    let Agent { mut client, session } = Agent::with(&fixture, &[]);
    client.send_line(prompt("running", &session, "Slow.").to_string());
    eventually("the model is asked", || model.bodies().pop());
    let withdraw =
        json!({ "jsonrpc": "2.0", "method": "$/cancel_request", "params": { "requestId": "third" } });
    let mut with_id = cancel(&session);
    with_id["id"] = "cancel".into();
    send_together(
        &mut client,
        &[
            cancel(&session),
            prompt("second", &session, "Slow."),
            cancel(&session),
            prompt("third", &session, "Slow."),
            withdraw,
            prompt("fourth", &session, "Slow."),
            with_id,
            prompt("last", &session, "Quick."),
        ],
    );
    client.response(&json!("last"));
    let cancelled = ["running", "second", "third", "fourth"].map(|id| format!("{id} cancelled"));
    assert_eq!(history(&client), [&cancelled[..], &["Done.".into(), "last end_turn".into()]].concat());
    assert_eq!(client.response(&json!("cancel")).get("result"), Some(&Value::Null));
}

#[test]
fn of_two_prompts_with_no_cancel_between_the_second_is_refused() {
    let mut fixture = patient();
    slow_model(&mut fixture);
    let Agent { mut client, session } = Agent::with(&fixture, &[]);
    let messages =
        [prompt("first", &session, "Slow."), prompt("second", &session, "Quick."), cancel(&session)];
    send_together(&mut client, &messages);
    assert_has(&client.response(&json!("second"))["error"], "a prompt is running");
    assert_eq!(client.response(&json!("first"))["result"]["stopReason"], "cancelled");
}

#[test]
fn a_yes_right_after_a_cancel_runs_nothing() {
    let mut fixture = patient();
    Model::playing(&mut fixture, (0..40).map(|_| call("dev__work", json!({}))).collect());
    let server = Server::new(&fixture, "dev", json!({ "tools": { "work": ["worked"] } }));
    let mut agent = Agent::with(&fixture, &[&server]);
    agent.client.permit = Box::new(|_| None);
    for _ in 0..10 {
        agent.client.seen.clear();
        let running = agent.begin();
        let asked = agent.client.wait_for(|frame| frame["method"] == "session/request_permission");
        let yes = json!({ "outcome": { "outcome": "selected", "optionId": "allow_once" } });
        let answer = json!({ "jsonrpc": "2.0", "id": asked["id"], "result": yes });
        send_together(&mut agent.client, &[cancel(&agent.session), answer]);
        assert_eq!(agent.client.response(&running)["result"]["stopReason"], "cancelled");
        assert_lacks(json!(agent.client.seen), "in_progress");
    }
    assert!(server.got("tools/call").is_empty());
}

#[test]
fn a_withdrawn_session_ends_its_servers() {
    let mut fixture = patient();
    Model::playing(&mut fixture, Vec::new());
    let server = Server::new(&fixture, "slow", json!({ "start": "hang" }));
    let mut client = Client::start(&fixture, &[]);
    let opening =
        client.send("session/new", json!({ "cwd": fixture.project, "mcpServers": [server.for_acp()] }));
    server.wait_for("start");
    let withdraw =
        json!({ "jsonrpc": "2.0", "method": "$/cancel_request", "params": { "requestId": opening } });
    client.send_line(withdraw.to_string());
    assert_eq!(client.response(&opening)["error"]["code"], -32800);
    server.wait_until_gone();
}

fn check_editor(program: &str, script: &str) {
    let mut fixture = patient();
    fixture.use_python_packages().env("NODE_PATH", std::env::var("NODE_TOOLS").expect("source .ci/tools.sh"));
    let model = slow_model(&mut fixture);
    let seen = Run::of(fixture.program(program).args([&peer(script), binary()]), "").expect(0).json();
    let stops = ["cancelled", "cancelled", "end_turn"];
    assert_eq!(seen, json!({ "stops": stops, "said": "Done.", "too_deep": -32600 }));
    assert_has(&model.bodies().pop().unwrap()["messages"][0], "Be brief.");
}

#[test]
#[ignore = "needs the official ACP SDK for Python"]
fn an_editor_on_the_python_sdk_interrupts_and_prompts_again() {
    check_editor("python3", "acp_editor.py");
}

#[test]
#[ignore = "needs the official ACP SDK for TypeScript"]
fn an_editor_on_the_typescript_sdk_interrupts_and_prompts_again() {
    check_editor("node", "acp_editor.mjs");
}
