//! MCP servers as hooks, well or badly behaved.

use serde_json::{Value, json};

use super::server::*;
use crate::support::*;

fn offered(model: &Model) -> Value {
    let tools = model.bodies()[0]["tools"].as_array().cloned().unwrap_or_default();
    tools.iter().map(|tool| tool["function"]["name"].clone()).collect()
}

#[test]
fn only_the_listed_servers_supply_hooks_and_hook_tools_are_hidden_either_way() {
    for (listed, heard) in [
        (None, json!([])),
        (Some(""), json!([])),
        (Some("*"), json!(["a", "ab"])),
        (Some("ab"), json!(["ab"])),
        (Some(" ab , ,a"), json!(["a", "ab"])),
    ] {
        let mut fixture = Fixture::new();
        fixture.env("HOOKCAGE_HOOK_TIMEOUT_MS", 80_000).env("HOOKCAGE_MCP_INIT_TIMEOUT_SECS", 80);
        if let Some(listed) = listed {
            fixture.env("MCP_HOOK_SERVERS", listed);
        }
        let model = Model::playing(&mut fixture, Vec::new());
        let [a, ab] = ["a", "ab"].map(|name| Server::stopping(&fixture, name, json!(["No.", ""])));
        Agent::with(&fixture, &[&a, &ab]).finish();
        assert_eq!(reported(&model, "server"), heard, "{listed:?}");
        assert_eq!(offered(&model), json!(["a__work", "ab__work"]));
    }
}

#[test]
fn the_models_own_call_to_a_hook_is_an_unknown_tool() {
    let mut fixture = patient();
    let names = ["dev___Stop", "_Stop", "dev___private", "untrusted_hook_report"];
    let model = Model::playing(&mut fixture, names.map(|name| call(name, json!({}))).to_vec());
    let server = Server::new(&fixture, "dev", json!({ "tools": { "_Stop": [""], "_private": ["secret"] } }));
    let mut agent = Agent::with(&fixture, &[&server]);
    agent.finish();
    assert_eq!(model.tool_results(), names.map(|name| format!("unknown tool: {name}")));
    assert!(agent.client.asked().is_empty());
    let calls = server.got("tools/call");
    assert_eq!((column(&calls, "name"), column(&calls, "arguments")), (json!(["_Stop"]), json!([{}])));
}

#[test]
fn second_timeout_in_a_row_kills_the_process_group_and_an_answer_between_resets_the_count() {
    let (fixture, server, mut agent) = with_shortest_timeout(250, |millis| {
        let mut fixture = patient();
        fixture.env("HOOKCAGE_HOOK_TIMEOUT_MS", millis);
        Model::playing(&mut fixture, Vec::new());
        let answers = json!([{ "do": "hang" }, "", { "do": "hang" }]);
        let server =
            Server::new(&fixture, "slow", json!({ "stubborn": true, "tools": { "_Stop": answers } }));
        let mut agent = Agent::with(&fixture, &[&server]);
        agent.finish().finish();
        (fixture.audit()[1]["failure"] != "deadline").then_some((fixture, server, agent))
    });
    agent.finish();
    assert_eq!(server.running(), [true, true]);
    agent.finish();
    server.wait_until_gone();
    agent.finish();
    let failures = json!(["deadline", null, "deadline", "deadline", "unavailable"]);
    assert_eq!(column(&fixture.audit(), "failure"), failures);
    assert_has(agent.client.shown(), "second time in a row, so the server was killed");
}

#[test]
fn a_server_that_crashes_in_a_hook_fails_open_though_its_child_holds_the_pipes() {
    let mut fixture = patient();
    let model = Model::playing(&mut fixture, Vec::new());
    let plan = json!({ "stubborn": true, "tools": { "_Stop": [{ "do": "crash" }] } });
    let (frail, sound) =
        (Server::new(&fixture, "frail", plan), Server::stopping(&fixture, "sound", json!(["No.", ""])));
    let mut agent = Agent::with(&fixture, &[&frail, &sound]);
    agent.finish();
    assert_eq!(reported(&model, "server"), json!(["sound"]));
    assert_has(agent.client.shown(), "Hook frail failed on stop (unavailable): the server ended");
    frail.wait_until_gone();
}

#[test]
fn a_server_that_crashes_in_a_tool_is_started_again_for_the_next_call() {
    let mut fixture = patient();
    let model =
        Model::playing(&mut fixture, vec![call("dev__work", json!({})), call("dev__work", json!({}))]);
    let server = Server::new(&fixture, "dev", json!({ "tools": { "work": [{ "do": "crash" }, "worked"] } }));
    Agent::with(&fixture, &[&server]).finish();
    assert_has(&model.tool_results()[0], "The tool failed: the server ended");
    assert_eq!(model.tool_results()[1], "worked");
}

#[test]
fn a_server_that_does_not_start_is_reported_and_left_out() {
    for (plan, seconds, why) in [
        (json!({ "start": "crash" }), 80, ""),
        (json!({ "paged": "endless" }), 80, "it did not start as an MCP server"),
        (json!({ "start": "hang", "stubborn": true }), 1, "it did not start within 1s"),
    ] {
        let mut fixture = patient();
        fixture.env("HOOKCAGE_MCP_INIT_TIMEOUT_SECS", seconds);
        Model::playing(&mut fixture, Vec::new());
        let server = Server::new(&fixture, "bad", plan);
        // On a busy machine the time limit may pass before the server has recorded its start.
        let _agent = eventually("the server starts in time", || {
            let mut agent = Agent::with(&fixture, &[&server]);
            assert_has(agent.finish().client.shown(), &format!("The MCP server bad is left out: {why}"));
            (!server.got("start").is_empty()).then_some(agent)
        });
        server.wait_until_gone();
    }
}

#[test]
fn a_server_whose_command_is_missing_is_reported_and_left_out() {
    let mut fixture = patient();
    Model::playing(&mut fixture, Vec::new());
    let run = fixture.run(&["agent", "-p", "Go.", "--mcp", "bad=./no-such-server"]).expect(0);
    assert_has(run.stderr, "The MCP server bad is left out: cannot start `./no-such-server`");
}

#[test]
fn junk_from_a_server_is_skipped() {
    let mut fixture = patient();
    let model = Model::playing(&mut fixture, Vec::new());
    let plan = json!({ "start": "junk", "tools": { "_Stop": [{ "do": "junk", "text": "No." }, ""] } });
    let mut agent = Agent::with(&fixture, &[&Server::new(&fixture, "noisy", plan)]);
    agent.finish();
    assert_eq!(reported(&model, "text"), json!(["No."]), "{}", agent.client.shown());
    assert_eq!(agent.client.stderr(), "");
}

#[test]
fn a_paged_tool_list_is_read_to_its_end() {
    let mut fixture = patient();
    let model = Model::playing(&mut fixture, Vec::new());
    let plan = json!({ "paged": true, "tools": { "a": [""], "b": [""], "_Stop": ["No.", ""] } });
    Agent::with(&fixture, &[&Server::new(&fixture, "dev", plan)]).finish();
    assert_eq!((offered(&model), reported(&model, "text")), (json!(["dev__a", "dev__b"]), json!(["No."])));
}

#[test]
fn a_hook_whose_first_start_failed_is_started_again_and_takes_only_its_own_events() {
    let mut fixture = patient();
    let model = Model::playing(&mut fixture, vec![call("dev__work", json!({}))]);
    let plan = json!({ "start": "crash", "first_only": true, "tools": { "_Stop": ["No.", ""] } });
    fixture.config(Server::new(&fixture, "late", plan).entry() + "timeout = '30s'");
    let tools = Server::new(&fixture, "dev", json!({ "tools": { "work": ["worked"] } }));
    assert_has(Agent::with(&fixture, &[&tools]).finish().client.shown(), "Hook late cannot load");
    assert_eq!(model.tool_results()[0], "worked");
    assert_eq!(column(&fixture.audit(), "answer"), json!(["text", "allow"]));
}

#[test]
fn the_deadline_covers_writing_to_a_server_that_never_reads() {
    let fixture = patient();
    let server = Server::new(&fixture, "deaf", json!({ "deaf": true, "tools": { "_PreToolUse": [""] } }));
    fixture.config(server.entry() + "timeout = '1s'");
    // The event is much larger than a pipe's buffer, so the write blocks.
    let event = json!({ "tool": "dev.work", "arguments": { "text": "x".repeat(2_000_000) } });
    assert_eq!(fixture.call("pre_tool_call", event)["calls"][0]["failure"], "deadline");
    server.wait_until_gone();
}

#[test]
fn a_hook_of_the_config_is_started_again_after_a_crash() {
    let mut fixture = patient();
    let model = Model::playing(&mut fixture, Vec::new());
    let server = Server::stopping(&fixture, "frail", json!([{ "do": "crash" }, "No.", ""]));
    fixture.config(server.entry());
    Agent::with(&fixture, &[]).finish().finish();
    assert_eq!(column(&fixture.audit(), "failure"), json!(["unavailable", null, null]));
    assert_eq!((reported(&model, "text"), server.got("start").len()), (json!(["No."]), 2));
}

#[test]
fn a_hook_that_keeps_crashing_waits_longer_for_each_start() {
    let mut fixture = patient();
    Model::playing(&mut fixture, Vec::new());
    let server = Server::new(&fixture, "frail", json!({ "start": "crash" }));
    fixture.config(server.entry() + "timeout = '300ms'");
    let mut agent = Agent::with(&fixture, &[]);
    eventually("a start is put off", || {
        agent.finish().client.shown().contains("it starts again in").then_some(())
    });
    assert!(server.got("start").len() > 1);
}

#[test]
fn no_child_gets_the_providers_key() {
    let mut fixture = patient();
    fixture
        .env("ANTHROPIC_API_KEY", "provider-key-4567")
        .env("BUZZ_PRIVATE_KEY", "for-tools")
        .env("LISTED", "1");
    Model::playing(&mut fixture, Vec::new());
    let [hook, tools] = ["hook", "tools"].map(|name| Server::stopping(&fixture, name, json!([""])));
    fixture.config(hook.entry() + "env = ['LISTED']");
    Agent::with(&fixture, &[&tools]).finish();
    let [hook, tools] = [hook, tools].map(|server| server.got("start")[0]["env"].clone());
    assert_lacks(json!([hook, tools]), "provider-key");
    assert_eq!(json!([hook["LISTED"], hook["BUZZ_PRIVATE_KEY"]]), json!(["1", null]));
    assert_eq!(json!([tools["LISTED"], tools["BUZZ_PRIVATE_KEY"]]), json!([null, "for-tools"]));
}
