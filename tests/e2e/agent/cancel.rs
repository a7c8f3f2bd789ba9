//! Cancelling, wherever it falls, and sessions side by side. Each API checks the history afterwards.

use serde_json::json;

use super::{apis::*, server::*};
use crate::support::*;

const TWO_CALLS: &[&str] = &["dev__work", "dev__work"];

#[test]
fn cancel_ends_a_model_call() {
    for api in APIS {
        let mut fixture = patient();
        let model = api.playing(&mut fixture, vec![Step { hangs: true, ..Step::default() }]);
        let mut agent = Agent::with(&fixture, &[]);
        let prompt = agent.begin();
        eventually("the model is asked", || model.bodies().pop());
        agent.cancel(&prompt);
        assert_eq!(agent.finish().client.shown(), "Done.");
    }
}

#[test]
fn cancel_ends_a_tool_call_and_tells_its_server() {
    for api in APIS {
        let mut fixture = patient();
        let model = api.playing(&mut fixture, vec![Step::calling(TWO_CALLS)]);
        let server = Server::new(&fixture, "dev", json!({ "tools": { "work": [{ "do": "hang" }] } }));
        let mut agent = Agent::with(&fixture, &[&server]);
        let prompt = agent.begin();
        agent.client.wait_for(|frame| frame["params"]["update"]["status"] == "in_progress");
        server.wait_for("tools/call");
        agent.cancel(&prompt);
        server.wait_for("notifications/cancelled");
        agent.client.wait_for(|frame| frame["params"]["update"]["status"] == "failed");
        agent.finish();
        assert_eq!(model.bodies()[1].to_string().matches("was cancelled").count(), 2);
        assert_eq!(server.got("tools/call").len(), 1);
    }
}

#[test]
fn cancel_ends_a_permission_request_and_a_late_yes_runs_nothing() {
    let mut fixture = patient();
    Api::Messages.playing(&mut fixture, vec![Step::calling(TWO_CALLS)]);
    let server = Server::new(&fixture, "dev", json!({ "tools": { "work": ["worked"] } }));
    let mut agent = Agent::with(&fixture, &[&server]);
    agent.client.permit = Box::new(|_| None);
    let prompt = agent.begin();
    let asked = agent.client.wait_for(|frame| frame["method"] == "session/request_permission");
    agent.cancel(&prompt);
    let yes = json!({ "outcome": { "outcome": "selected", "optionId": "allow_once" } });
    agent.client.send_line(json!({ "jsonrpc": "2.0", "id": asked["id"], "result": yes }).to_string());
    agent.finish();
    assert!(server.got("tools/call").is_empty());
}

#[test]
fn cancel_ends_hooks_of_both_kinds_and_the_log_says_so() {
    let mut fixture = patient();
    Api::Messages.playing(&mut fixture, vec![Step::saying("early")]);
    fixture.probe();
    fixture.config(
        "[[hook]]\nuse = 'probe.wasm'\nevents = ['stop']\ntimeout = '10m'\ngrant = { notify = true }\n\
         config = { when = 'early', steps = [['notify', 'dozing'], ['sleep', '500000']] }",
    );
    let server = Server::stopping(&fixture, "dev", json!([{ "do": "hang" }, ""]));
    let mut agent = Agent::with(&fixture, &[&server]);
    let prompt = agent.begin();
    agent.client.wait_for(|frame| frame.to_string().contains("dozing"));
    server.wait_for("tools/call");
    agent.cancel(&prompt);
    let lines =
        eventually("both calls are logged", || Some(fixture.audit()).filter(|lines| lines.len() == 2));
    assert_eq!(column(&lines, "reason"), json!(vec!["the call was cancelled"; 2]));
    agent.finish();
}

#[test]
fn a_cancel_between_prompts_does_not_end_the_next() {
    let mut fixture = patient();
    Model::playing(&mut fixture, Vec::new());
    let mut agent = Agent::with(&fixture, &[]);
    for session in [agent.session.clone(), "unknown".to_owned(), agent.session.clone()] {
        let notice =
            json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": session } });
        agent.client.send_line(notice.to_string());
        assert_eq!(agent.prompt(), "end_turn");
    }
}

#[test]
fn a_session_that_waits_holds_up_no_other_and_takes_no_second_prompt() {
    let mut fixture = patient();
    let model = Api::Chat.playing(&mut fixture, vec![Step { hangs: true, ..Step::default() }]);
    let mut agent = Agent::with(&fixture, &[]);
    let stuck = agent.begin();
    eventually("the model is asked", || model.bodies().pop());
    assert_has(&agent.client.prompt(&agent.session, "More.")["error"], "a prompt is running");
    let sessions: Vec<_> = (0..4).map(|_| agent.client.session(&[])).collect();
    let prompts: Vec<_> =
        sessions.iter().map(|session| agent.client.begin_prompt(session, session)).collect();
    for prompt in &prompts {
        assert_eq!(agent.client.response(prompt)["result"]["stopReason"], "end_turn");
    }
    for session in &sessions {
        assert_eq!(model.bodies().iter().filter(|body| body.to_string().contains(session)).count(), 1);
    }
    agent.cancel(&stuck);
}
