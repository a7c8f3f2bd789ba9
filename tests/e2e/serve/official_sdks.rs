//! The official SDKs on both sides of `serve`, in each protocol era.

use super::*;

const ASKING: &str = "[[hook]]\nname = 'asker'\nuse = 'probe.wasm'\ntimeout = '30s'\nevents = ['pre_tool_call']\n\
    config = { answer = 'escalate', when = 'risky' }\n\
    [[hook]]\nname = 'denier'\nuse = 'probe.wasm'\ntimeout = '30s'\nevents = ['pre_tool_call']\n\
    config = { answer = 'deny', when = 'forbidden' }";

/// Makes the calls with a client of `tests/peers`, and returns what it saw.
fn drive(client: &str, mode: &str, calls: &Value, upstream: &[&str]) -> Value {
    let mut fixture = redacting(ASKING);
    fixture.use_python_packages().use_node_packages();
    let mut command = fixture.program(if client.ends_with(".py") { "python3" } else { "node" });
    command.args([&peer(client), mode, &calls.to_string(), binary(), "serve", "--"]).args(upstream);
    Run::of(&mut command, "").expect(0).json()
}

/// Has both SDKs' clients, in both eras, use an upstream's tools `echo` and `asking`, and then those of `more`.
/// Returns what the TypeScript client saw in the stateless version.
fn assert_every_client_works(upstream: &[&str], asking: &str, more: &[&str]) -> Value {
    let echo = |tool: &str, message: &str| json!([tool, { "message": message }]);
    let mut calls =
        vec![echo("echo", SECRET), echo("echo", "risky"), echo("echo", "forbidden"), json!([asking, {}])];
    calls.extend(more.iter().map(|tool| echo(tool, SECRET)));
    let mut seen = Value::Null;
    for client in ["sdk_caller.py", "sdk_caller.cjs"] {
        for (mode, version) in [("legacy", "2025-11-25"), (STATELESS, STATELESS)] {
            seen = drive(client, mode, &json!(calls), upstream);
            let (texts, asked) = (seen["texts"].as_array().unwrap(), seen["asked"].as_array().unwrap());
            assert_eq!((&seen["version"], asked.len()), (&json!(version), 2), "{client} {seen}");
            assert_eq!(texts[..2], ["Echo: [redacted:TOKEN]", "Echo: risky"], "{client} {mode}");
            assert_has(&asked[0], "Hook asker asks");
            assert_has(&texts[2], "hook denier denied it");
            assert_has(&texts[3], "accept");
            assert_eq!(texts[4..], vec!["Echo: [redacted:TOKEN]"; more.len()]);
        }
    }
    seen
}

#[test]
#[ignore = "needs the official MCP SDKs"]
fn every_official_client_works_with_a_python_server() {
    assert_every_client_works(&["python3", &peer("sdk_tools.py")], "confirm", &[]);
}

#[test]
#[ignore = "needs the official MCP SDKs"]
fn every_official_client_works_with_a_typescript_server_that_speaks_only_the_stateless_version() {
    let seen = assert_every_client_works(&["node", &peer("sdk_tools.cjs"), "reject"], "confirm", &["job"]);
    assert_eq!(seen["tasks"], 1);
}

#[test]
#[ignore = "needs the official MCP SDKs and the reference server"]
fn every_official_client_works_with_the_reference_server_which_speaks_only_older_versions() {
    assert_every_client_works(&["mcp-server-everything", "stdio"], "trigger-elicitation-request", &[]);
}

#[test]
#[ignore = "needs the official MCP SDKs and the reference server"]
fn the_official_client_gets_a_task_of_the_reference_server_redacted_and_a_denial_as_a_task() {
    let calls =
        json!([SECRET, "forbidden"].map(|topic| json!(["simulate-research-query", { "topic": topic }])));
    let seen = drive("sdk_caller.cjs", "v1", &calls, &["mcp-server-everything", "stdio"]);
    assert_eq!(seen["tasks"], 2);
    assert_has(&seen["texts"][0], "Research Report: [redacted:TOKEN]");
    assert_has(&seen["texts"][1], "hook denier denied it");
}
