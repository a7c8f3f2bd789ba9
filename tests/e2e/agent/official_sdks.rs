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
