//! Peers that others wrote the protocol for.

use serde_json::json;

use super::server::*;
use crate::support::*;

#[test]
#[ignore = "needs the official MCP SDK for Python"]
fn a_server_on_the_official_mcp_sdk_supplies_a_hook_and_a_tool() {
    let mut fixture = patient();
    fixture.use_python_packages();
    let model = Model::playing(&mut fixture, vec![say("Early."), call("tasks__finish", json!({}))]);
    let mut client = Client::start(&fixture, &[]);
    let session = client.session(&[("tasks", &["python3", &peer("sdk_server.py")])]);
    assert_eq!(client.prompt(&session, "Go.")["result"]["stopReason"], "end_turn");
    assert_eq!(reported(&model, "text"), json!(["Still open: write the changelog."]), "{}", client.shown());
    assert_eq!(model.tool_results()[1], "Finished: write the changelog.");
    assert_eq!(column(&fixture.audit(), "answer"), json!(["text", "allow"]));
}

#[test]
#[ignore = "needs the official MCP SDK for TypeScript"]
fn a_server_on_the_typescript_sdk_that_speaks_only_the_stateless_version_is_a_tool_server_and_a_hook() {
    let mut fixture = patient();
    fixture.use_node_packages();
    let script = peer("sdk_tools.cjs");
    fixture
        .config(format!("[[hook]]\nname = 'policy'\ntimeout = '30s'\nmcp = ['node', {script:?}, 'reject']"));
    let calls = [("job", "a task"), ("echo", "forbidden"), ("grow", ""), ("grown", "new")];
    let calls = calls.map(|(tool, message)| call(&format!("ts__{tool}"), json!({ "message": message })));
    let model = Model::playing(&mut fixture, calls.to_vec());
    let mut client = Client::start(&fixture, &[]);
    let session = client.session(&[("ts", &["node", &script, "reject"])]);
    assert_eq!(client.prompt(&session, "Go.")["result"]["stopReason"], "end_turn");
    let denied = "The call to ts.echo was not made: hook policy denied it: not that.";
    assert_eq!(model.tool_results(), ["Echo: a task", denied, "grown", "Echo: new"], "{}", client.shown());
}

#[test]
#[ignore = "needs the reference MCP server"]
fn the_reference_server_s_tool_that_runs_only_as_a_task_gives_its_result() {
    let mut fixture = patient();
    fixture.use_python_packages();
    let model = Model::playing(
        &mut fixture,
        vec![call("all__simulate-research-query", json!({ "topic": "cheese" }))],
    );
    let mut client = Client::start(&fixture, &[]);
    let session = client.session(&[("all", &["mcp-server-everything", "stdio"])]);
    assert_eq!(client.prompt(&session, "Go.")["result"]["stopReason"], "end_turn");
    assert_has(&model.tool_results()[0], "Research Report: cheese");
}

#[test]
#[ignore = "needs the official ACP SDK for Python"]
fn a_client_on_the_official_acp_sdk_runs_a_turn() {
    let mut fixture = patient();
    fixture.use_python_packages();
    let model = Model::playing(&mut fixture, vec![call("dev__echo", json!({ "a": 1 }))]);
    let args = [&peer("sdk_client.py"), binary(), &peer("tools.py")];
    let seen = Run::of(fixture.program("python3").args(args), "").expect(0).json();
    let updates = ["tool_call", "tool_call_update", "tool_call_update", "agent_message_chunk"];
    assert_eq!(seen, json!({ "stop": "end_turn", "asked": ["dev__echo"], "updates": updates }));
    assert_eq!(model.tool_results(), [r#"{"a": 1}"#]);
}
