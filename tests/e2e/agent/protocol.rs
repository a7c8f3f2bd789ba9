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

/// A prompt whose `_meta` holds this JSON text. The id comes last, where it is hardest to find.
fn prompt_with_meta(session: &str, id: &str, meta: &[u8]) -> Vec<u8> {
    let params =
        format!(r#"{{"sessionId":"{session}","prompt":[{{"type":"text","text":"Go."}}],"_meta":{{"a":"#);
    let (start, end) =
        (r#"{"jsonrpc":"2.0","method":"session/prompt","params":"#, format!(r#"}}}},"id":"{id}"}}"#));
    [start.as_bytes(), params.as_bytes(), meta, end.as_bytes()].concat()
}

/// Nests a prompt this many levels deep in all.
fn nested(levels: usize) -> Vec<u8> {
    ["[".repeat(levels - 3), "]".repeat(levels - 3)].concat().into_bytes()
}

#[test]
fn a_request_that_cannot_be_read_gets_an_error_with_its_id() {
    let (fixture, _) = idle();
    let mut agent = Agent::with(&fixture, &[]);
    for (id, meta, cause) in [
        ("128", nested(128), "more than 127 levels deep"),
        ("130", nested(130), "more than 127 levels deep"),
        ("very deep", nested(100_000), "more than 127 levels deep"),
        ("latin-1", b"\"caf\xe9\"".to_vec(), "not UTF-8"),
    ] {
        agent.client.send_line(prompt_with_meta(&agent.session, id, &meta));
        let error = agent.client.response(&json!(id))["error"].take();
        assert_eq!(error["code"], -32600);
        assert_has(error, cause);
    }
    for (id, meta) in [("127", nested(127)), ("half a pair", br#""\ud83d""#.to_vec())] {
        agent.client.send_line(prompt_with_meta(&agent.session, id, &meta));
        assert_eq!(agent.client.response(&json!(id))["result"]["stopReason"], "end_turn");
    }
}

#[test]
fn a_line_past_the_limit_is_an_error_before_it_ends() {
    let (mut fixture, _) = idle();
    fixture.env("BUZZ_AGENT_MAX_LINE_BYTES", 1024);
    let mut agent = Agent::with(&fixture, &[]);
    let request = |id: &str, length: usize| {
        let start = format!(r#"{{"jsonrpc":"2.0","id":"{id}","method":"no/such","params":{{"a":""#);
        format!("{start:x<width$}\"}}}}", width = length - 3)
    };
    agent.client.send_line(request("fits", 1024));
    assert_eq!(agent.client.response(&json!("fits"))["error"]["code"], -32601);
    agent.client.send_bytes(request("long", 1025).as_bytes());
    assert_has(&agent.client.response(&json!("long"))["error"], "larger than 1 KiB; HOOKCAGE_MAX_LINE_BYTES");
    // The rest of that line is no message, whatever it looks like.
    agent.client.send_line(" ".repeat(5000) + &request("rest", 100));
    assert_eq!(agent.finish().client.seen.iter().filter(|frame| frame.get("error").is_some()).count(), 2);
}

#[test]
fn only_a_well_formed_yes_to_this_request_runs_the_tool() {
    let yes = r#"{"outcome":"selected","optionId":"allow_once"}"#;
    let too_deep = String::from_utf8(nested(200)).unwrap();
    let answers = [
        r#""result":{"outcome":{"outcome":"cancelled"}}"#.to_owned(),
        r#""result":{"outcome":{"outcome":"selected"}}"#.to_owned(),
        r#""result":{"outcome":{"outcome":"selected","optionId":"allow_always"}}"#.to_owned(),
        r#""result":{"outcome":{"outcome":"maybe","optionId":"allow_once"}}"#.to_owned(),
        r#""result":{}"#.to_owned(),
        r#""error":{"code":-32603,"message":"No."}"#.to_owned(),
        format!(r#""result":{{"outcome":{yes}}},"error":{{"code":-32603,"message":"No."}}"#),
        format!(r#""result":{{"outcome":{yes}}},"method":7"#),
        format!(r#""result":{{"outcome":{yes},"_meta":{{"a":{too_deep}}}}}"#),
        format!(r#""result":{{"outcome":{yes}"#),
        format!(r#""result":{{"outcome":{yes}}}"#),
    ];
    let mut fixture = patient();
    Model::playing(
        &mut fixture,
        (0..answers.len()).map(|index| call("dev__work", json!({ "index": index }))).collect(),
    );
    let server = Server::new(&fixture, "dev", json!({ "tools": { "work": ["worked"] } }));
    let mut agent = Agent::with(&fixture, &[&server]);
    agent.client.permit = Box::new(|_| None);
    let prompt = agent.begin();
    for (index, answer) in answers.iter().enumerate() {
        let asked = agent.client.wait_for(|frame| frame["params"]["toolCall"]["rawInput"]["index"] == index);
        for stranger in [r#""another""#, "7", "null"] {
            agent
                .client
                .send_line(format!(r#"{{"jsonrpc":"2.0","id":{stranger},"result":{{"outcome":{yes}}}}}"#));
        }
        agent.client.send_line(format!(r#"{{"jsonrpc":"2.0","id":{},{answer}}}"#, asked["id"]));
    }
    assert_eq!(agent.client.response(&prompt)["result"]["stopReason"], "end_turn");
    assert_eq!(column(&server.got("tools/call"), "arguments"), json!([{ "index": answers.len() - 1 }]));
}

#[test]
fn a_client_may_initialize_again() {
    let (fixture, _) = idle();
    let mut agent = Agent::with(&fixture, &[]);
    for version in [99, 1] {
        let hello = json!({ "protocolVersion": version, "clientInfo": { "name": "test" } });
        assert_eq!(agent.client.request("initialize", hello)["result"]["protocolVersion"], 1);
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
