//! The agent in the place of `buzz-agent`: its command, its dialect of ACP, and its limits.

use serde_json::{Value, json};

use super::server::*;
use crate::support::*;

/// Starts the agent and greets it as `buzz-acp` does. Returns the version that the agent chose.
fn greet(fixture: &Fixture, name: &str) -> (Client, Value) {
    let mut client = Client::spawn(fixture, &["acp"]);
    let info = json!({ "name": name, "version": "0.1.0" });
    let hello = json!({ "protocolVersion": 2, "clientCapabilities": {}, "clientInfo": info });
    let version = client.request("initialize", hello)["result"]["protocolVersion"].take();
    (client, version)
}

fn new_session(client: &mut Client, fixture: &Fixture, system_prompt: Value) -> Value {
    client.request("session/new", json!({ "cwd": fixture.project, "systemPrompt": system_prompt }))
}

fn blocks(mode: &str, text: &str) -> Value {
    json!({ "mode": mode, "content": [{ "type": "text", "text": text }] })
}

#[test]
fn only_buzzs_client_is_answered_in_its_dialect() {
    let mut fixture = patient();
    Model::playing(&mut fixture, Vec::new());
    for (name, version) in [("buzz-acp", 2), ("sprout-acp", 2), ("an-editor", 1)] {
        assert_eq!(greet(&fixture, name).1, version, "{name}");
    }
}

#[test]
fn buzzs_client_cannot_approve_an_escalation() {
    let mut fixture = patient();
    Model::playing(&mut fixture, vec![call("dev__shell", json!({ "command": "make deploy" }))]);
    fixture.config("[[rule]]\ncommand = 'make deploy'\nask = 'Deploying needs a person.'");
    let server = Server::new(&fixture, "dev", json!({ "tools": { "shell": ["deployed"] } }));
    let (mut client, _) = greet(&fixture, "buzz-acp");
    let session = open(&mut client, &[&server]);
    let prompt = client.begin_prompt(&session, "Go.");
    let next = client.wait_for(|frame| frame["id"] == prompt || frame.to_string().contains("Deploying"));
    assert_has(next, "run `hookcage approve");
    assert!(client.asked().is_empty() && server.got("tools/call").is_empty());
}

#[test]
fn each_session_has_the_system_prompt_that_its_client_gave() {
    let mut fixture = patient();
    fixture.env("BUZZ_AGENT_SYSTEM_PROMPT", "Own.");
    let model = Model::playing(&mut fixture, Vec::new());
    let (mut client, _) = greet(&fixture, "buzz-acp");
    for (given, expected) in [
        (json!("Persona."), "Persona."),
        (blocks("override", "Persona."), "Persona."),
        (blocks("append", "More."), "Own.\n\nMore."),
        (json!(" \n"), "Own."),
        (Value::Null, "Own."),
    ] {
        let opened = new_session(&mut client, &fixture, given);
        client.prompt(opened["result"]["sessionId"].as_str().unwrap(), "Go.");
        assert_eq!(model.bodies().pop().unwrap()["messages"][0]["content"], expected);
    }
}

#[test]
fn a_system_prompt_that_cannot_be_applied_opens_no_session() {
    let mut fixture = patient();
    Model::playing(&mut fixture, Vec::new());
    let mut client = Client::start(&fixture, &[]);
    let offered = &client.seen[0]["result"]["agentCapabilities"]["sessionCapabilities"]["systemPrompt"];
    assert_eq!(*offered, json!({ "mode": { "override": {} } }));
    let image = json!({ "type": "image", "data": "", "mimeType": "image/png" });
    for (given, cause) in [
        (json!("x".repeat(512 * 1024 + 1)), "larger than 512 KiB"),
        (blocks("prepend", "First."), "`append` or `override`"),
        (json!({ "mode": "append", "content": [image] }), "only text"),
        (json!(7), "Invalid params"),
    ] {
        let error = new_session(&mut client, &fixture, given)["error"].take();
        assert_eq!(error["code"], -32602);
        assert_has(error, cause);
    }
}

#[test]
fn sessions_and_servers_past_their_limits_are_refused() {
    let mut fixture = patient();
    fixture.env("BUZZ_AGENT_MAX_SESSIONS", 2);
    Model::playing(&mut fixture, Vec::new());
    let mut client = Client::start(&fixture, &[]);
    let servers: Vec<_> =
        (0..17).map(|index| Server::new(&fixture, &format!("s{index}"), json!({}))).collect();
    let listed: Value = servers.iter().map(Server::for_acp).collect();
    let refused = client.request("session/new", json!({ "cwd": fixture.project, "mcpServers": listed }));
    assert_has(&refused["error"], "too many MCP servers: a session may have 16");
    assert!(servers.iter().all(|server| server.got("start").is_empty()));
    // The refused request has not used up a session.
    let ids = [(); 3].map(|()| client.send("session/new", json!({ "cwd": fixture.project })));
    let responses = ids.map(|id| client.response(&id));
    assert!(
        responses[..2].iter().all(|response| response["result"]["sessionId"].is_string()),
        "{responses:?}"
    );
    assert_has(&responses[2]["error"], "too many sessions");
}

#[test]
fn a_variable_sets_how_much_of_a_result_the_model_gets() {
    let mut fixture = patient();
    fixture.env("BUZZ_AGENT_MAX_TOOL_RESULT_TEXT_BYTES", 8);
    let model = Model::playing(&mut fixture, vec![call("dev__work", json!({}))]);
    let server = Server::new(&fixture, "dev", json!({ "tools": { "work": ["head and then the tail"] } }));
    Agent::with(&fixture, &[&server]).finish();
    assert_eq!(model.tool_results(), ["head\n[… 14 bytes left out …]\ntail"]);
}

#[test]
fn a_failed_call_has_its_error_where_buzz_agent_puts_it() {
    let mut fixture = patient();
    Model::playing(&mut fixture, vec![call("dev__none", json!({}))]);
    let mut agent = Agent::with(&fixture, &[]);
    let failed = agent.finish().client.wait_for(|frame| frame["params"]["update"]["status"] == "failed");
    assert_eq!(failed["params"]["update"]["rawOutput"]["error"], "unknown tool: dev__none");
}

#[test]
fn buzzs_variables_size_the_context() {
    // The first reply alone fills the window. The second does so only with its tool's result.
    for (mut first, used) in [(say("Noted."), 9500), (call("dev__work", json!({})), 8500)] {
        let mut fixture = patient();
        fixture.env("BUZZ_AGENT_MAX_CONTEXT_TOKENS", 10_000).env("BUZZ_AGENT_MAX_OUTPUT_TOKENS", 1000);
        first["usage"] = json!({ "prompt_tokens": used, "completion_tokens": 1 });
        let model = Model::playing(&mut fixture, vec![first, say("The gist.")]);
        let tools = json!({ "work": ["word ".repeat(1200)], "_PostCompact": ["Still open."] });
        let server = Server::new(&fixture, "dev", json!({ "tools": tools }));
        Agent::with(&fixture, &[&server]).finish().finish();
        assert_has(&model.bodies()[2], "The gist.");
        assert_eq!(reported(&model, "text"), json!(["Still open."]), "{used}");
    }
}

#[test]
fn a_post_that_the_limit_on_calls_drops_does_not_satisfy_the_reply_guard() {
    let mut fixture = patient();
    fixture.env("BUZZ_AGENT_REQUIRE_REPLY", 1);
    let calls = "/choices/0/message/tool_calls";
    let mut reply = call("dev__shell", json!({ "command": "buzz messages send hello" }));
    let fillers = (0..64).map(|_| call("dev__none", json!({})).pointer(calls).unwrap()[0].clone());
    reply.pointer_mut(calls).unwrap().as_array_mut().unwrap().splice(..0, fillers);
    let model = Model::playing(&mut fixture, vec![reply]);
    let server = Server::new(&fixture, "dev", json!({ "tools": { "shell": ["sent"] } }));
    Agent::with(&fixture, &[&server]).finish();
    assert_eq!(reported(&model, "server"), json!(["reply-guard", "reply-guard"]));
}
