//! A full context, and the hooks that restore state into the fresh one.

use serde_json::{Value, json};

use super::{apis::*, server::*};
use crate::support::*;

/// The context holds 1,000 tokens.
fn cramped(post_compact: Value) -> (Fixture, Server) {
    let mut fixture = patient();
    fixture.env("BUZZ_AGENT_MAX_CONTEXT_TOKENS", 1000);
    let tools = json!({ "work": ["old result"], "_PostCompact": post_compact });
    let server = Server::new(&fixture, "dev", json!({ "tools": tools }));
    (fixture, server)
}

fn working(tokens: u64) -> Step {
    Step { tokens, ..Step::calling(&["dev__work"]) }
}

#[test]
fn at_nine_tenths_the_context_starts_afresh_with_a_summary_and_the_hooks_text() {
    for api in APIS {
        let (mut fixture, server) = cramped(json!(["Open tasks."]));
        let model = api.playing(&mut fixture, vec![working(898), working(900), Step::saying("The gist.")]);
        let mut agent = Agent::with(&fixture, &[&server]);
        assert_eq!(agent.finish().client.shown(), "Done.");
        let [_, _, asked, fresh] = &model.bodies()[..] else { panic!("{:?}", model.bodies()) };
        assert_has(asked, "Summarise");
        ["The gist.", "Go.", "Open tasks."].iter().for_each(|part| assert_has(fresh, part));
        assert_lacks(fresh, "old result");
    }
}

#[test]
fn restored_text_is_an_untrusted_tool_result_and_never_in_the_system_prompt() {
    let (mut fixture, server) = cramped(json!(["From MCP."]));
    fixture.probe();
    fixture
        .config("[[hook]]\nuse = 'probe.wasm'\nevents = ['post_compact']\nconfig = { text = 'From Wasm.' }");
    let model = Api::Chat.playing(&mut fixture, vec![working(950), Step::saying("The gist.")]);
    Agent::with(&fixture, &[&server]).finish();
    assert_eq!(reported(&model, "text"), json!(["From Wasm.", "From MCP."]));
    assert_eq!(reported(&model, "hook"), json!(vec!["_PostCompact"; 2]));
    assert_eq!(reported(&model, "untrusted"), json!([true, true]));
    let bodies = model.bodies();
    assert_eq!(bodies[2]["messages"][0], bodies[0]["messages"][0]);
    assert_lacks(&bodies[2]["messages"][1], "From ");
}

#[test]
fn a_missing_summary_and_a_failed_hook_are_reported_and_the_turn_goes_on() {
    let (mut fixture, server) = cramped(json!([{ "do": "crash" }]));
    Api::Messages.playing(&mut fixture, vec![working(950), Step::default()]);
    let shown = Agent::with(&fixture, &[&server]).finish().client.shown();
    ["did not summarise", "Hook dev failed on post_compact", "Done."]
        .iter()
        .for_each(|part| assert_has(&shown, part));
}

#[test]
fn a_cancel_during_compaction_does_not_lose_the_hooks_text() {
    let (mut fixture, server) = cramped(json!([{ "do": "hang" }, "Open tasks."]));
    let model = Api::Chat.playing(&mut fixture, vec![Step { tokens: 950, ..Step::saying("Full.") }]);
    let mut agent = Agent::with(&fixture, &[&server]);
    let prompt = agent.finish().begin();
    server.wait_for("tools/call");
    agent.cancel(&prompt);
    agent.finish();
    assert_eq!(reported(&model, "text"), json!(["Open tasks."]));
}
