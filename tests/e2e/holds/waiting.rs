//! Holds under the front ends that keep running: our own agent, `serve`, and the real clients.

use serde_json::json;

use super::*;
use crate::{
    decisions::hooks::{Agent, Kind, machine, touch},
    serve::caller::Caller,
};

fn waiting_agent() -> (Fixture, Agent, Value) {
    let mut fixture = machine();
    let hook = Kind::Wasm.hook("careful", "pre_tool_call", "answer = 'escalate', text = 'Sure?'");
    fixture.config(format!("approvals.via = 'queue'{hook}"));
    let mut agent = Agent::start(&mut fixture, vec![touch("made"), touch("made")]);
    let prompt = agent.client.begin_prompt(&agent.session, "Go.");
    eventually("an approval is pending", || (last_hold(&fixture)["pending"] == true).then_some(()));
    (fixture, agent, prompt)
}

#[test]
fn an_exception_ends_the_agent_s_wait_and_covers_its_next_call() {
    let (fixture, mut agent, prompt) = waiting_agent();
    approve_always(&fixture).expect(0);
    agent.client.response(&prompt);
    assert!(fixture.project.join("made").exists());
    assert_eq!(column(&fixture.audit(), "effect"), json!(["approved", "approved"]));
    assert_eq!(last_hold(&fixture)["effect"], "approved");
}

#[test]
fn a_running_job_follows_the_pause_of_one_hook() {
    let (fixture, mut agent, prompt) = waiting_agent();
    at_terminal(&fixture, "", &["pause", "--hook", "careful"]).expect(0);
    at_terminal(&fixture, "", &["approve", &last_id(&fixture), "--deny"]).expect(0);
    agent.client.response(&prompt);
    assert!(fixture.project.join("made").exists());
    assert_has(agent.client.shown(), "Hook careful is paused");
    assert_eq!(last_hold(&fixture)["effect"], "refused");
}

#[test]
fn under_serve_a_question_and_an_objection_are_explained_and_lifted() {
    let fixture = machine();
    let careful = Kind::Wasm.hook("careful", "pre_tool_call", "answer = 'escalate'");
    fixture.config(careful + &Kind::Wasm.hook("gate", "stop", "text = 'Not yet.'"));
    let flags = ["--deadline", "1m", "--name", "dev", "--", "python3", &peer("tools.py")];
    let mut caller = Caller::start(&fixture, &flags, json!({}));
    let held = caller.call("shell", json!({ "command": "touch made" }));
    assert_has(held, &format!("hookcage approve {}", last_id(&fixture)));
    approve_always(&fixture).expect(0);
    caller.call("shell", json!({ "command": "touch made" }));
    assert!(fixture.project.join("made").exists());

    assert_has(caller.call("_Stop", json!({})), "Not yet.");
    assert_has(fixture.run(&["why"]).stdout, "Hook gate objected");
    at_terminal(&fixture, "", &["pause", "--hook", "gate"]).expect(0);
    assert_eq!(caller.call("_Stop", json!({})), "");
}

#[test]
#[ignore = "needs the clients"]
fn under_a_real_client_a_denied_command_runs_once_it_has_an_exception() {
    let fixture = Fixture::new();
    fixture.config("[[rule]]\ncommand = 'touch'\ndeny = 'No new files.'\n");
    let steps = json!([{ "shell": "touch made" }, { "shell": "touch other" }]);
    for client in ["claude", "codex"] {
        fixture.run(&["setup", client]).expect(0);
    }
    fixture.drive("claude", &fixture.project, json!([steps[0]]), &[]);
    assert!(!fixture.project.join("made").exists());
    approve_always(&fixture).expect(0);
    fixture.drive("codex", &fixture.project, steps, &[]);
    assert_eq!(["made", "other"].map(|name| fixture.project.join(name).exists()), [true, false]);
}
