//! ACP on the wire, and the end of the agent's life. The client fails on any output that is not JSON.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::server::*;
use crate::support::*;

fn idle() -> (Fixture, Model) {
    let mut fixture = patient();
    fixture.env("HOOKCAGE_LOG", "trace");
    let model = Model::playing(&mut fixture, Vec::new());
    (fixture, model)
}

#[test]
fn a_malformed_frame_gets_an_error_and_the_agent_lives() {
    let (fixture, _) = idle();
    let mut agent = Agent::with(&fixture, &[]);
    let (deep, huge) = ("[".repeat(100_000), "x".repeat(33 << 20));
    for (frame, code) in [
        (&b"junk"[..], -32700),
        (b"\xff\xfe{}", -32700),
        (br#"{"jsonrpc":"2.0","id":1,"meth"#, -32700),
        (deep.as_bytes(), -32700),
        (huge.as_bytes(), -32700),
        (b"42", -32600),
        (b"[]", -32600),
        (br#"{"id":1,"method":"initialize"}"#, -32600),
    ] {
        agent.client.seen.clear();
        agent.client.send_line(frame);
        assert_eq!(agent.client.wait_for(|frame| frame.get("error").is_some())["error"]["code"], code);
    }
    for unanswered in [
        "",
        r#"{"jsonrpc":"2.0","method":"no/such"}"#,
        r#"{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":7}}"#,
        r#"{"jsonrpc":"2.0","id":"never sent","result":{}}"#,
    ] {
        agent.client.send_line(unanswered);
    }
    assert_eq!(agent.finish().client.close(), Some(0));
}

#[test]
fn a_bad_request_gets_an_error_with_its_id_and_the_agent_lives() {
    let (fixture, _) = idle();
    let mut agent = Agent::with(&fixture, &[]);
    let prompt = |blocks: Value| json!({ "sessionId": agent.session, "prompt": blocks });
    let new = |servers: Value| json!({ "cwd": fixture.project, "mcpServers": servers });
    let twin = json!({ "name": "twin", "command": "true", "args": [], "env": [] });
    for (method, params, code) in [
        ("no/such", json!({}), -32601),
        ("no/such", json!({ "sessionId": agent.session }), -32601),
        ("session/new", json!({ "cwd": 7 }), -32602),
        ("session/new", json!({ "cwd": "relative", "mcpServers": [] }), -32602),
        ("session/new", new(json!([twin, twin])), -32602),
        ("session/prompt", json!({}), -32602),
        ("session/prompt", json!({ "sessionId": "unknown", "prompt": [] }), -32602),
        ("session/prompt", prompt(json!([])), -32602),
        ("session/prompt", prompt(json!([{ "type": "image", "data": "", "mimeType": "image/png" }])), -32602),
    ] {
        assert_eq!(agent.client.request(method, params.clone())["error"]["code"], code, "{method} {params}");
    }
    agent.finish();
}

#[test]
fn requests_that_are_piped_in_at_once_are_all_answered() {
    let (fixture, _) = idle();
    let requests = [
        ("initialize", json!({ "protocolVersion": "one" })),
        ("initialize", json!({ "protocolVersion": 1 })),
        ("session/new", json!({ "cwd": fixture.project, "mcpServers": [] })),
    ];
    let line = |(id, (method, params))| {
        format!("{}\r\n", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
    };
    let input: String = requests.into_iter().enumerate().map(line).collect();
    let run = Run::of(&mut fixture.command(&["agent"]), format!("\u{feff}{}", input.trim_end())).expect(0);
    let frames: Vec<Value> = run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(column(&frames, "id"), json!([0, 1, 2]), "{run:?}");
    assert!(frames[2]["result"]["sessionId"].is_string(), "{run:?}");
}

#[test]
fn a_client_of_a_later_version_is_offered_version_one() {
    let (fixture, _) = idle();
    let hello =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": { "protocolVersion": 2 } });
    let response = Run::of(&mut fixture.command(&["agent"]), hello.to_string()).json();
    assert_eq!(response["result"]["protocolVersion"], 1, "{response}");
}

#[test]
fn a_call_that_is_refused_or_unanswered_is_not_made() {
    for answer in [Some(false), None] {
        let mut fixture = patient();
        fixture.env("HOOKCAGE_PERMISSION_TIMEOUT_SECS", if answer.is_some() { 600 } else { 1 });
        let model = Model::playing(&mut fixture, vec![call("dev__work", json!({}))]);
        let server = Server::new(&fixture, "dev", json!({ "tools": { "work": ["worked"] } }));
        let mut agent = Agent::with(&fixture, &[&server]);
        agent.client.permit = Box::new(move |_| answer);
        agent.finish();
        assert_eq!(
            model.tool_results(),
            ["The call to dev.work was not made: the person did not permit it."]
        );
        assert!(server.got("tools/call").is_empty());
    }
}

#[test]
fn no_child_outlives_the_agent() {
    for signal in [None, Some(Signal::TERM), Some(Signal::INT), Some(Signal::KILL)] {
        let (fixture, _model) = idle();
        let plan = json!({ "stubborn": true, "tools": { "_Stop": [{ "do": "hang" }] } });
        let servers = ["hook", "tools"].map(|name| Server::new(&fixture, name, plan.clone()));
        fixture.config(servers[0].entry());
        let mut agent = Agent::with(&fixture, &[&servers[1]]);
        let prompt = agent.begin();
        servers.iter().for_each(|server| server.wait_for("tools/call"));
        match signal {
            Some(signal) => kill_process(Pid::from_child(&agent.client.child), signal).unwrap(),
            None => {
                assert_eq!(agent.client.close(), Some(0));
                assert_eq!(agent.client.response(&prompt)["result"]["stopReason"], "cancelled");
            }
        }
        eventually("the agent exits", || agent.client.child.try_wait().unwrap());
        servers.iter().for_each(Server::wait_until_gone);
    }
}

#[test]
fn a_server_that_is_still_starting_does_not_keep_the_agent_alive() {
    let (mut fixture, _) = idle();
    fixture.env("HOOKCAGE_MCP_INIT_TIMEOUT_SECS", 600);
    let server = Server::new(&fixture, "hook", json!({ "start": "hang", "stubborn": true }));
    fixture.config(server.entry());
    let mut client = Client::start(&fixture, &[]);
    let opening = client.send("session/new", json!({ "cwd": fixture.project, "mcpServers": [] }));
    server.wait_for("initialize");
    assert_eq!(client.close(), Some(0));
    assert_has(&client.response(&opening)["error"], "standard input has closed");
    server.wait_until_gone();
}
