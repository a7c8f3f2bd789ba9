//! The clients for the model APIs.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::{apis::*, server::*};
use crate::support::*;

#[test]
fn each_api_takes_a_history_of_parallel_calls_errors_empty_replies_and_objections() {
    for api in APIS {
        let mut fixture = patient();
        let calls = &["my_dev__work", "my_dev__fail", "my_dev__blank", "my_dev__a_b", "ghost"];
        let steps =
            vec![Step { text: "Working.", ..Step::calling(calls) }, Step::default(), Step::saying("Over.")];
        let model = api.playing(&mut fixture, steps);
        let tools = json!({
            "work": ["worked"], "fail": [{ "do": "error", "text": "" }], "blank": ["\n"],
            "a.b": ["dotted"], "a_b": [""], "long".repeat(20): [""], "_Stop": ["Not yet.", ""],
        });
        let server = Server::new(&fixture, "my dev", json!({ "tools": tools }));
        let mut agent = Agent::with(&fixture, &[&server]);
        agent.finish().finish();
        assert_eq!(agent.client.shown(), "Working.Over.Done.");
        assert_eq!(server.got("tools/call")[0]["arguments"], json!({ "n": 1 }));
        let last = model.bodies().pop().unwrap();
        ["worked", "dotted", "unknown tool: ghost", "Not yet.", "Over."]
            .iter()
            .for_each(|part| assert_has(&last, part));
    }
}

#[test]
fn each_api_takes_an_objection_in_a_session_with_no_tools() {
    for api in APIS {
        let mut fixture = patient();
        let model = api.playing(&mut fixture, Vec::new());
        fixture.config(Server::stopping(&fixture, "gate", json!(["Not yet.", ""])).entry());
        Agent::with(&fixture, &[]).finish();
        assert_has(&model.bodies()[1], "Not yet.");
    }
}

/// One job on a provider that gives these responses first, and how many requests it got.
fn after(responses: Vec<Response>) -> (Run, usize) {
    let (mut fixture, count) = (Fixture::new(), AtomicUsize::new(0));
    let next = move |_: &_| {
        responses.get(count.fetch_add(1, Ordering::SeqCst)).cloned().unwrap_or(Response::json(&say("Done.")))
    };
    let model = Model::behind(&mut fixture, Web::start(next));
    (fixture.run(&["agent", "-p", "Go."]), model.bodies().len())
}

fn busy(status: u16) -> Response {
    Response::new(status, r#"{"error":{"message":"try later"}}"#).header("retry-after", "0")
}

#[test]
fn a_busy_provider_is_tried_again() {
    let (run, requests) = after(vec![Response::new(500, ""), busy(429), busy(529)]);
    assert_eq!((run.expect(0).stdout.as_str(), requests), ("Done.\n", 4));
}

#[test]
fn retries_are_bounded() {
    let (run, requests) = after(vec![busy(503); 9]);
    assert_eq!(requests, 4);
    assert_has(run.expect(1).stderr, "503 Service Unavailable: try later");
}

#[test]
fn other_failures_are_explained_at_once_and_never_show_the_key() {
    let elsewhere = Web::start(|_| Response::new(200, ""));
    for (response, explanation) in [
        (Response::new(401, "bad key provider-key-0123"), "check the API key: bad key [key]"),
        (Response::new(404, ""), "check the model and the base URL"),
        (busy(400), "400 Bad Request: try later"),
        (error(400, "Your credit balance is too low."), "is too low. (check your account's credit)"),
        (Response::new(200, r#"{"error":"No provider-key-0123"}"#), "reported an error: No [key]"),
        (Response::new(200, "<html>"), "is not JSON"),
        (Response::new(200, "{}"), "makes no sense"),
        (Response::new(307, "").header("location", &elsewhere.url), "307"),
    ] {
        let (run, requests) = after(vec![response]);
        assert_has(run.expect(1).stderr, explanation);
        assert_eq!((requests, elsewhere.requests().len()), (1, 0));
    }
}

#[test]
fn a_model_that_never_answers_fails_the_prompt_at_the_time_limit() {
    let mut fixture = Fixture::new();
    fixture.env("HOOKCAGE_LLM_TIMEOUT_SECS", 1);
    Api::Messages.playing(&mut fixture, vec![Step { hangs: true, ..Step::default() }]);
    let mut agent = Agent::with(&fixture, &[]);
    assert_has(&agent.client.prompt(&agent.session, "Go.")["error"]["message"], "did not answer in time");
    assert_eq!(agent.client.close(), Some(0));
}

#[test]
fn a_session_goes_on_after_the_provider_failed() {
    let (mut fixture, count) = (Fixture::new(), AtomicUsize::new(0));
    let fail_once = move |_: &_| match count.fetch_add(1, Ordering::SeqCst) {
        0 => busy(400),
        _ => Response::json(&say("Done.")),
    };
    Model::behind(&mut fixture, Web::start(fail_once));
    let mut agent = Agent::with(&fixture, &[]);
    assert_eq!(agent.client.prompt(&agent.session, "Go.")["error"]["code"], -32603);
    agent.finish();
}

#[test]
fn a_prompt_that_the_provider_rejects_does_not_fail_the_next_one() {
    for (words, replies_first) in
        [("Invalid text.", false), ("It triggered the content management policy.", true)]
    {
        let mut fixture = Fixture::new();
        Api::Chat.serving(&mut fixture, move |body| match body.to_string() {
            text if !text.contains("Poison") => Response::json(&say("Done.")),
            text if replies_first && !text.contains("ghost") => Response::json(&call("ghost", json!({}))),
            _ => error(400, words),
        });
        let mut agent = Agent::with(&fixture, &[]);
        let message = &agent.client.prompt(&agent.session, "Poison")["error"]["message"];
        [words, "dropped"].iter().for_each(|part| assert_has(message, part));
        agent.finish();
    }
}

#[test]
fn a_prompt_stays_in_the_history_when_the_provider_was_only_down() {
    let mut fixture = Fixture::new();
    let model = Api::Chat.serving(&mut fixture, |body| {
        if body.to_string().contains("Go.") { Response::json(&say("Done.")) } else { busy(503) }
    });
    let mut agent = Agent::with(&fixture, &[]);
    assert_has(&agent.client.prompt(&agent.session, "The task.")["error"]["message"], "try again later");
    agent.finish();
    assert_has(model.bodies().pop().unwrap(), "The task.");
}

#[test]
fn each_api_takes_a_tool_whose_schema_is_a_union() {
    let by = |name: &str| json!({ "properties": { name: { "type": "array" } }, "required": [name] });
    let schemas = json!({ "work": { "oneOf": [by("ids"), by("names")] }, "both": { "allOf": [by("ids")] } });
    for api in APIS {
        let mut fixture = patient();
        let model = api.playing(&mut fixture, vec![Step::calling(&["dev__work"])]);
        let plan = json!({ "tools": { "work": ["worked"], "both": [""] }, "schemas": schemas });
        Agent::with(&fixture, &[&Server::new(&fixture, "dev", plan)]).finish();
        assert_has(&model.bodies()[0]["tools"], r#""names":{"type":"array","items":{}}"#);
        assert_has(&model.bodies()[1], "worked");
    }
}

#[test]
fn a_setting_that_makes_no_sense_stops_the_agent_and_is_named() {
    for (name, value) in [
        ("HOOKCAGE_PROVIDER", ""),
        ("HOOKCAGE_PROVIDER", "parrot"),
        ("OPENAI_COMPAT_MODEL", ""),
        ("OPENAI_COMPAT_API", "soap"),
        ("OPENAI_COMPAT_BASE_URL", "nowhere"),
        ("BUZZ_AGENT_MAX_CONTEXT_TOKENS", "0"),
        ("HOOKCAGE_REQUIRE_REPLY", "maybe"),
    ] {
        let mut fixture = Fixture::new();
        Model::playing(&mut fixture, Vec::new());
        assert_has(fixture.env(name, value).run(&["agent"]).expect(2).stderr, name);
    }
}
