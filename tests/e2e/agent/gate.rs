//! The stop gate: order, budget, and what the model and the person read.

use serde_json::{Value, json};

use super::server::*;
use crate::support::*;

fn work() -> Value {
    call("nag__work", json!({}))
}

/// An agent whose one server always objects.
fn nagged(fixture: &mut Fixture, replies: Vec<Value>) -> (Model, Server, Agent) {
    let model = Model::playing(fixture, replies);
    let server = Server::stopping(fixture, "nag", json!(["No."]));
    let agent = Agent::with(fixture, &[&server]);
    (model, server, agent)
}

#[test]
fn an_objection_sends_the_model_back_to_work_as_a_tool_result() {
    let mut fixture = patient();
    fixture.probe();
    fixture.config(
        "[[hook]]\nuse = 'probe.wasm'\nevents = ['stop']\nconfig = { when = 'early', text = 'Not \"yet\".' }",
    );
    let model = Model::playing(
        &mut fixture,
        vec![say("early"), call("dev__echo", json!({ "a": 1 })), say("Finished.")],
    );
    let mut client = Client::start(&fixture, &[]);
    let session = client.session(&[("dev", &["python3", &peer("tools.py")])]);
    assert_eq!(client.prompt(&session, "Go.")["result"]["stopReason"], "end_turn");
    assert_has(
        &model.tool_results()[0],
        r#"{"hook":"_Stop","server":"probe","text":"Not \"yet\".","advisory":true,"rejections_left":2"#,
    );
    assert_eq!(model.tool_results()[1], r#"{"a": 1}"#);
    let roles = column(model.bodies()[2]["messages"].as_array().unwrap(), "role");
    assert_eq!(roles, json!(["system", "user", "assistant", "tool", "assistant", "tool"]));
    assert_eq!(column(&client.asked(), "title"), json!(["dev__echo"]));
    assert_has(client.shown(), "Finished.");
    assert_eq!(client.close(), Some(0));
}

#[test]
fn hooks_run_at_once_answer_in_registration_order_and_cost_one_rejection() {
    let mut fixture = patient();
    let model = Model::playing(&mut fixture, Vec::new());
    let last = Server::stopping(&fixture, "last", json!(["c", ""]));
    let waiting = |text| json!([{ "do": "after", "path": last.log, "text": text }, ""]);
    let blank = Server::stopping(&fixture, "blank", json!([" \n"]));
    let second = Server::stopping(&fixture, "second", waiting("b"));
    fixture.probe();
    let first = Server::stopping(&fixture, "first", waiting("a")).entry();
    fixture.config(first + "[[hook]]\nuse = 'probe.wasm'\nevents = ['stop']\nconfig = { text = 'w' }");
    Agent::with(&fixture, &[&second, &blank, &last]).finish();
    assert_eq!(reported(&model, "text"), json!(["a", "w", "b", "c", "w", "w"]));
    assert_eq!(reported(&model, "rejections_left"), json!([2, 2, 2, 2, 1, 0]));
}

#[test]
fn a_hook_that_always_objects_is_overruled_and_named_even_with_tool_calls_between() {
    let replies = vec![say("a"), work(), say("b"), work(), say("c"), work(), say("d")];
    let mut fixture = patient();
    let (model, _, mut agent) = nagged(&mut fixture, replies);
    agent.finish();
    assert_eq!((model.bodies().len(), reported(&model, "rejections_left")), (7, json!([2, 1, 0])));
    assert_has(
        agent.client.shown(),
        "ends over an objection of hook nag, since the stop budget of 3 is spent: No.",
    );
}

#[test]
fn the_budget_starts_afresh_with_each_prompt() {
    let mut fixture = patient();
    fixture.config("[stop]\nmax_rejections = 2");
    let (model, _, mut agent) = nagged(&mut fixture, Vec::new());
    agent.finish().finish();
    assert_eq!(reported(&model, "rejections_left"), json!([1, 0, 1, 0]));
}

#[test]
fn a_session_budget_lasts_across_prompts_and_is_not_shared() {
    let mut fixture = patient();
    fixture.config("[stop]\nmax_rejections = 2\nbudget = 'session'");
    let (model, server, mut agent) = nagged(&mut fixture, Vec::new());
    agent.finish().finish();
    assert_eq!(model.bodies().len(), 4);
    agent.session = open(&mut agent.client, &[&server]);
    agent.finish();
    assert_eq!((model.bodies().len(), reported(&model, "rejections_left")), (7, json!([1, 0])));
}

#[test]
fn a_budget_of_zero_turns_the_gate_off() {
    let mut fixture = patient();
    fixture.env("HOOKCAGE_STOP_MAX_REJECTIONS", 0).env("HOOKCAGE_REQUIRE_REPLY", 1);
    let (model, server, mut agent) = nagged(&mut fixture, Vec::new());
    agent.finish();
    assert_eq!((model.bodies().len(), server.got("tools/call").len()), (1, 0));
}

#[test]
fn accept_repeat_lets_go_a_model_that_ends_again_with_no_tool_call() {
    let mut fixture = patient();
    fixture.config("[stop]\naccept_repeat = true\nmax_rejections = 9");
    let (model, _, mut agent) = nagged(&mut fixture, vec![say("a"), work(), say("b"), say("c")]);
    agent.finish();
    assert_eq!((model.bodies().len(), reported(&model, "rejections_left")), (4, json!([8, 7])));
    assert_has(agent.client.shown(), "ends over an objection of hook nag, since the model ended again");
}

#[test]
fn variables_win_over_the_config_and_the_newest_spelling_over_the_others() {
    let mut fixture = patient();
    fixture.config("[stop]\nmax_rejections = 9");
    for (prefix, budget) in [("SPROUT_AGENT", 4), ("BUZZ_AGENT", 2), ("HOOKCAGE", 1)] {
        fixture.env(&format!("{prefix}_STOP_MAX_REJECTIONS"), budget);
        fixture.env(&format!("{prefix}_SYSTEM_PROMPT"), prefix);
        let (model, _, mut agent) = nagged(&mut fixture, Vec::new());
        agent.finish();
        assert_eq!(model.bodies().len(), budget + 1);
        assert_eq!(model.bodies()[0]["messages"][0]["content"], prefix);
    }
}

#[test]
fn a_turn_that_runs_out_of_rounds_says_that_an_objection_stands_and_keeps_it_with_that_turn() {
    let mut fixture = patient();
    fixture.env("BUZZ_AGENT_MAX_ROUNDS", 1);
    let (model, _, mut agent) = nagged(&mut fixture, Vec::new());
    assert_eq!(agent.prompt(), "max_turn_requests");
    assert_has(agent.client.shown(), "ends over an objection of hook nag, since it is out of rounds");
    agent.prompt();
    let roles = column(model.bodies()[1]["messages"].as_array().unwrap(), "role");
    assert_eq!(roles, json!(["system", "user", "assistant", "tool", "user"]));
}

#[test]
fn a_failure_is_never_an_objection_and_never_silent() {
    let mut fixture = patient();
    let model = Model::playing(&mut fixture, Vec::new());
    let server = Server::stopping(&fixture, "sick", json!([{ "do": "error", "text": "no database" }]));
    let mut agent = Agent::with(&fixture, &[&server]);
    agent.finish();
    assert_eq!(model.bodies().len(), 1);
    assert_has(agent.client.shown(), "Hook sick failed on stop (error): no database");
}

#[test]
fn the_audit_log_has_one_line_for_each_call() {
    let mut fixture = patient();
    fixture.probe();
    fixture.config("[[hook]]\nuse = 'probe.wasm'\nevents = ['stop']\nconfig = { answer = 'panic' }");
    Model::playing(&mut fixture, Vec::new());
    let mut agent = Agent::with(&fixture, &[&Server::stopping(&fixture, "mcp", json!(["No.", ""]))]);
    agent.finish();
    let (wasm, mcp): (Vec<_>, Vec<_>) = fixture.audit().into_iter().partition(|line| line["hook"] == "probe");
    assert_eq!(column(&wasm, "failure"), json!(["trap", "trap"]));
    assert_eq!(
        (column(&mcp, "answer"), column(&mcp, "fuel")),
        (json!(["text", "allow"]), json!([null, null]))
    );
    assert!(wasm[0]["fuel"].is_u64() && wasm[0]["digest"].is_string(), "{}", wasm[0]);
    for line in wasm.iter().chain(&mcp) {
        assert_eq!(
            json!([line["session"], line["job"], line["event"]]),
            json!([agent.session, wasm[0]["job"], "stop"])
        );
        assert!(line["micros"].is_u64() && humantime::parse_rfc3339(line["time"].as_str().unwrap()).is_ok());
    }
}

/// Who sent the model back, in a turn with the reply guard on that begins with these replies.
fn reminded(mut fixture: Fixture, replies: Vec<Value>, objection: &str) -> Value {
    fixture.env("BUZZ_AGENT_REQUIRE_REPLY", 1);
    let model = Model::playing(&mut fixture, replies);
    let tools = json!({ "shell": ["ok"], "other": ["ok"], "_Stop": [objection] });
    Agent::with(&fixture, &[&Server::new(&fixture, "dev", json!({ "tools": tools }))]).finish();
    reported(&model, "server")
}

#[test]
fn the_reply_guard_reminds_twice_unless_a_real_shell_tool_posted() {
    for (tool, command, reminders) in [
        ("dev__shell", "buzz messages send hello", 0),
        ("dev__shell", "buzz reactions add +1", 0),
        ("dev__shell", "buzz messages get", 2),
        ("dev__other", "buzz messages send hello", 2),
        ("ghost__shell", "buzz messages send hello", 2),
    ] {
        let replies = vec![call(tool, json!({ "command": command }))];
        assert_eq!(
            reminded(patient(), replies, ""),
            json!(vec!["reply-guard"; reminders]),
            "{tool} {command}"
        );
    }
}

#[test]
fn the_reply_guard_shares_the_stop_budget() {
    let mut fixture = patient();
    fixture.env("HOOKCAGE_STOP_MAX_REJECTIONS", 1);
    assert_eq!(reminded(fixture, Vec::new(), "No."), json!(["dev", "reply-guard"]));
}

#[test]
fn an_objection_outlasts_the_reminders_and_needs_no_permission() {
    let mut fixture = patient();
    fixture.env("BUZZ_AGENT_REQUIRE_REPLY", 1).env("BUZZ_AGENT_STOP_MAX_REJECTIONS", 10);
    let model = Model::playing(&mut fixture, Vec::new());
    let server = Server::stopping(&fixture, "dev", json!(["No.", "No.", "No.", ""]));
    assert!(Agent::with(&fixture, &[&server]).finish().client.asked().is_empty());
    assert_eq!(reported(&model, "server"), json!(["dev", "reply-guard", "dev", "reply-guard", "dev"]));
}

#[test]
fn a_known_secret_in_an_objection_does_not_reach_the_model() {
    let mut fixture = Fixture::new();
    fixture.env("TOKEN", "hunter2-hunter2").probe();
    fixture.config(
        "secrets.env = ['TOKEN']\n[[hook]]\nuse = 'probe.wasm'\nconfig.text = 'It is hunter2-hunter2.'",
    );
    assert_has(&fixture.call("stop", json!({}))["messages"][0], "It is [secret:TOKEN].");
}
