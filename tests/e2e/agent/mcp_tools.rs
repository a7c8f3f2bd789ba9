//! The tools that the model is offered: changes to a server's list, and the limits.

use serde_json::{Value, json};

use super::server::patient;
use crate::support::*;

/// Runs one prompt with these servers, and returns what the person was shown.
pub fn run(fixture: &Fixture, servers: &[(&str, &Versioned)]) -> String {
    let mut client = Client::start(fixture, &[]);
    let argvs: Vec<_> = servers.iter().map(|(name, server)| (*name, server.argv())).collect();
    let session = client.session(&argvs.iter().map(|(name, argv)| (*name, &argv[..])).collect::<Vec<_>>());
    let response = client.prompt(&session, "Go.");
    assert_eq!(response["result"]["stopReason"], "end_turn", "{response}");
    client.shown()
}

fn offered(body: &Value) -> Vec<Value> {
    body["tools"].as_array().unwrap().iter().map(|tool| tool["function"].clone()).collect()
}

#[test]
fn the_model_gets_a_server_s_new_tools_and_loses_the_withdrawn_ones() {
    for era in Era::BOTH {
        let mut fixture = patient();
        let model = Model::playing(
            &mut fixture,
            ["dev__login", "dev__deploy", "dev__login"].map(|name| call(name, json!({}))).to_vec(),
        );
        let login = json!({ "text": "in", "becomes": { "deploy": "deployed", "_hidden": "" } });
        let server = Versioned::new(&fixture, era, json!({ "tools": { "login": login } }));
        run(&fixture, &[("dev", &server)]);
        let names: Vec<_> = model.bodies().iter().map(|body| column(&offered(body), "name")).collect();
        assert_eq!(names[..2], [json!(["dev__login"]), json!(["dev__deploy"])], "{era:?}");
        assert_eq!(model.tool_results(), ["in", "deployed", "unknown tool: dev__login"]);
        assert_eq!(server.got("tools/list").len(), 2);
    }
}

#[test]
fn a_guard_whose_server_withdraws_its_tool_holds_the_next_call() {
    let mut fixture = patient();
    let model =
        Model::playing(&mut fixture, vec![call("dev__work", json!({})), call("dev__work", json!({}))]);
    let guard = json!({ "text": r#"{"decision":"allow"}"#, "becomes": { "_Stop": "" } });
    let hook = Versioned::new(&fixture, Era::Stateless, json!({ "tools": { "_PreToolUse": guard } }));
    fixture.config(hook.entry());
    run(
        &fixture,
        &[("dev", &Versioned::new(&fixture, Era::Handshake, json!({ "tools": { "work": "worked" } })))],
    );
    assert_eq!(model.tool_results()[0], "worked");
    assert_has(&model.tool_results()[1], "was not made");
    assert_eq!(fixture.audit().last().unwrap()["event"], "stop");
}

#[test]
fn tools_past_the_limit_are_left_out_with_one_notice_and_crowd_out_no_other_server() {
    let mut fixture = patient();
    let model = Model::playing(&mut fixture, vec![call("big__t0", json!({})), call("big__t199", json!({}))]);
    let mut tools: Value = (0..200).map(|number| (format!("t{number}"), "worked")).collect();
    tools["_Stop"] = "".into();
    let big = Versioned::new(&fixture, Era::Handshake, json!({ "tools": tools }));
    let small = Versioned::new(&fixture, Era::Handshake, json!({ "tools": { "a": "", "b": "" } }));
    let shown = run(&fixture, &[("big", &big), ("small", &small)]);
    let offered = offered(&model.bodies()[0]);
    assert_eq!((offered.len(), &offered[127]["name"]), (128, &json!("small__b")));
    assert_eq!(shown.matches("The MCP server big has 74 tools past the limit of 128").count(), 1, "{shown}");
    assert_has(shown, "t126, t127, t128, t129, t130 and 69 more");
    assert_eq!(model.tool_results(), ["worked", "unknown tool: big__t199"]);
    assert_eq!(column(&fixture.audit(), "event"), json!(["stop"]));
}

#[test]
fn a_long_description_is_cut_and_a_large_schema_simplified_each_with_a_notice() {
    let mut fixture = patient();
    let model = Model::playing(&mut fixture, Vec::new());
    let schema = |bytes: usize| {
        let path = json!({ "type": "string", "description": "x".repeat(bytes) });
        json!({ "type": "object", "properties": { "path": path }, "required": ["path"] })
    };
    let tools = json!({
        "wordy": { "listed": { "description": "é".repeat(2500) } },
        "large": { "listed": { "inputSchema": schema(20_000) } },
        "fitting": { "listed": { "description": "x".repeat(1024), "inputSchema": schema(16_000) } },
        "nameless": { "listed": { "name": 7 } },
    });
    let shown =
        run(&fixture, &[("dev", &Versioned::new(&fixture, Era::Handshake, json!({ "tools": tools })))]);
    let [wordy, large, fitting] = &offered(&model.bodies()[0])[..] else { panic!() };
    let description = wordy["description"].as_str().unwrap();
    assert!(
        description.len() <= 1024 && description.starts_with("éé") && description.ends_with("[truncated]")
    );
    let simple =
        json!({ "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] });
    assert_eq!(large["parameters"], simple);
    assert_eq!(
        (&fitting["description"], &fitting["parameters"]),
        (&json!("x".repeat(1024)), &schema(16_000))
    );
    assert_has(&shown, "1 tool whose description is cut to the limit of 1024 bytes: wordy.");
    assert_has(&shown, "1 tool whose schema is past the limit of 16 KiB, and is simplified: large.");
}
