//! A full context, and the hooks that restore state into the fresh one.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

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
        let model = api.playing(&mut fixture, vec![working(880), working(900), Step::saying("The gist.")]);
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
fn a_failed_hook_is_reported_and_the_turn_goes_on() {
    let (mut fixture, server) = cramped(json!([{ "do": "crash" }]));
    Api::Messages.playing(&mut fixture, vec![working(950), Step::saying("The gist.")]);
    let shown = Agent::with(&fixture, &[&server]).finish().client.shown();
    ["Hook dev failed on post_compact", "Done."].iter().for_each(|part| assert_has(&shown, part));
}

#[test]
fn a_missing_or_refused_summary_loses_no_history_and_is_asked_for_again() {
    for failure in [Step::default(), Step { refuses: true, ..Step::saying("No.") }] {
        let (mut fixture, server) = cramped(json!(["Open tasks."]));
        let model = Api::Messages.playing(&mut fixture, vec![working(950), failure]);
        let mut agent = Agent::with(&fixture, &[&server]);
        assert_has(agent.finish().client.shown(), "did not summarise");
        assert_has(&model.bodies()[2], "old result");
        assert_eq!(post_compacts(&server), 0);
        agent.finish();
        assert_has(&model.bodies()[3], "old result");
        assert_eq!(post_compacts(&server), 1);
    }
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

fn post_compacts(server: &Server) -> usize {
    server.got("tools/call").iter().filter(|call| call["name"] == "_PostCompact").count()
}

fn is_summary_request(body: &Value) -> bool {
    body.to_string().contains("Summarise")
}

/// A server whose `work` returns 50 KiB.
fn verbose(fixture: &Fixture) -> Server {
    let result = format!("head {} tail", "x".repeat(50 * 1024 - 10));
    Server::new(fixture, "dev", json!({ "tools": { "work": [result], "_PostCompact": ["Open tasks."] } }))
}

/// A model with a real window, in which a token is four bytes of the request.
struct Window {
    tokens: usize,
    counts: bool,
    summary: &'static str,
    /// Whether its refusal names the size of the window.
    names_size: bool,
}

impl Window {
    const LARGE: Self = Self { tokens: 200_000, counts: true, summary: "The gist.", names_size: true };

    /// Becomes the agent's model. Also returns how many requests it has refused.
    fn playing(self, api: Api, fixture: &mut Fixture, steps: Vec<Step>) -> (Model, Arc<AtomicUsize>) {
        let (steps, refusals) = (Mutex::new(steps.into_iter()), Arc::new(AtomicUsize::new(0)));
        let refused = refusals.clone();
        let model = api.serving(fixture, move |body| {
            let (tokens, most) = (body.to_string().len() / 4, self.tokens);
            if tokens > most {
                refused.fetch_add(1, SeqCst);
                return match api {
                    Api::Messages if self.names_size => error(400, &format!("prompt is too long: {tokens} tokens > {most} maximum")),
                    Api::Chat if self.names_size => error(400, &format!("This model's maximum context length is {most} tokens.")),
                    Api::Responses => {
                        let error = json!({ "code": "context_length_exceeded", "message": "Your input exceeds the context window." });
                        stream_of(&api.events(&json!({ "status": "failed", "error": error })))
                    }
                    _ => Response::new(413, "<html>Request Entity Too Large</html>"),
                };
            }
            let next = || steps.lock().unwrap().next().unwrap_or(Step::saying("Done."));
            let step = if is_summary_request(body) { Step::saying(self.summary) } else { next() };
            let mut reply = api.reply(Step { tokens: tokens as u64, ..step });
            if !self.counts {
                reply["usage"].take();
            }
            api.respond(body, &reply)
        });
        (model, refusals)
    }
}

const FOUR_CALLS: &[&str] = &["dev__work"; 4];

#[test]
fn results_that_the_provider_has_not_counted_yet_start_a_compaction_whose_request_fits() {
    for api in APIS {
        let mut fixture = patient();
        let (model, refusals) = Window::LARGE.playing(api, &mut fixture, vec![Step::calling(FOUR_CALLS); 4]);
        let server = verbose(&fixture);
        Agent::with(&fixture, &[&server]).finish();
        assert_eq!((refusals.load(SeqCst), post_compacts(&server)), (0, 1), "{api:?}");
        let [.., asked, fresh] = &model.bodies()[..] else { panic!() };
        assert_eq!(asked.to_string().matches("x tail").count(), 16);
        ["The gist.", "Open tasks."].iter().for_each(|part| assert_has(fresh, part));
    }
}

#[test]
fn a_provider_that_reports_no_usage_is_compacted_in_time_and_each_time_the_hooks_run() {
    for api in APIS {
        let mut fixture = patient();
        fixture.env("HOOKCAGE_MAX_CONTEXT_TOKENS", 30_000);
        let window = Window { tokens: 30_000, counts: false, ..Window::LARGE };
        let (model, refusals) = window.playing(api, &mut fixture, vec![working(0); 4]);
        let server = verbose(&fixture);
        Agent::with(&fixture, &[&server]).finish();
        let summaries = model.bodies().iter().filter(|body| is_summary_request(body)).count();
        assert_eq!((refusals.load(SeqCst), summaries, post_compacts(&server)), (0, 2, 2), "{api:?}");
    }
}

#[test]
fn after_an_overflow_the_summary_request_is_trimmed_until_it_fits_and_the_job_goes_on() {
    for (api, names_size) in
        [(Api::Messages, true), (Api::Chat, true), (Api::Chat, false), (Api::Responses, false)]
    {
        let mut fixture = patient();
        let window = Window { tokens: 8000, names_size, ..Window::LARGE };
        let (model, _) = window.playing(api, &mut fixture, vec![Step::calling(FOUR_CALLS)]);
        let server = verbose(&fixture);
        let shown = Agent::with(&fixture, &[&server]).finish().finish().client.shown();
        assert_eq!(shown.contains("HOOKCAGE_MAX_CONTEXT_TOKENS=8000"), names_size, "{shown}");
        assert_eq!(post_compacts(&server), 1);
        let last = model.bodies().pop().unwrap();
        ["The gist.", "Open tasks."].iter().for_each(|part| assert_has(&last, part));
    }
}

#[test]
fn an_overflow_with_no_summary_sends_a_shortened_copy_and_keeps_the_history() {
    let mut fixture = patient();
    let window = Window { tokens: 8000, summary: "", names_size: false, ..Window::LARGE };
    let (model, _) = window.playing(Api::Chat, &mut fixture, vec![working(0)]);
    let server = verbose(&fixture);
    let mut agent = Agent::with(&fixture, &[&server]);
    assert_has(agent.finish().client.shown(), "shortened copy");
    assert_has(&model.tool_results()[0], "bytes left out");
    let requests = model.bodies().len();
    agent.finish();
    assert_has(&model.bodies()[requests], &"x".repeat(50_000));
    assert_eq!(post_compacts(&server), 0);
}

#[test]
fn a_prompt_that_can_never_fit_is_an_error_and_leaves_the_history_as_it_was() {
    let mut fixture = patient();
    let window = Window { tokens: 8000, ..Window::LARGE };
    let (model, _) = window.playing(Api::Messages, &mut fixture, vec![Step::saying("First answer.")]);
    let mut agent = Agent::with(&fixture, &[]);
    agent.finish();
    let message = &agent.client.prompt(&agent.session, &"huge ".repeat(10_000))["error"]["message"];
    ["prompt is too long", "shorten the prompt"].iter().for_each(|part| assert_has(message, part));
    agent.finish();
    let last = model.bodies().pop().unwrap();
    assert_has(&last, "First answer.");
    assert_lacks(&last, "huge");
}

#[test]
fn an_objection_that_overflows_the_context_is_read_after_the_compaction() {
    let mut fixture = patient();
    let model = Api::Chat.serving(&mut fixture, |body| match body.to_string() {
        _ if is_summary_request(body) => Response::json(&say("The gist.")),
        text if text.contains("Not yet.") && !text.contains("The gist.") => {
            error(400, "context_length_exceeded")
        }
        _ => Response::json(&say("Done.")),
    });
    Agent::with(&fixture, &[&Server::stopping(&fixture, "dev", json!(["Not yet.", ""]))]).finish();
    assert_has(&model.bodies()[3], "The gist.");
    assert_eq!(reported(&model, "text"), json!(["Not yet."]));
}

#[test]
fn a_refusal_after_a_compaction_also_drops_the_summary_that_covers_the_prompt() {
    let (mut fixture, server) = cramped(json!(["Open tasks."]));
    let refusal = Step { refuses: true, ..Step::default() };
    let steps = vec![Step::saying("First answer."), working(950), Step::saying("The gist."), refusal];
    let model = Api::Chat.playing(&mut fixture, steps);
    let mut agent = Agent::with(&fixture, &[&server]);
    agent.finish();
    assert_eq!(agent.client.prompt(&agent.session, "Wicked.")["result"]["stopReason"], "refusal");
    agent.finish();
    assert_eq!(
        column(&list(&model.bodies()[4]["messages"])[1..], "content"),
        json!(["Go.", "First answer.", "Go."])
    );
}
