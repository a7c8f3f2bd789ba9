//! Escalations at the terminal, and those that wait for `hookcage approve`.

use serde_json::{Value, json};

use super::hooks::*;
use crate::support::*;

fn escalating(approvals: &str) -> Fixture {
    let fixture = machine();
    let hook = Kind::Wasm.hook("careful", "pre_tool_call", "answer = 'escalate', text = 'a file'");
    fixture.config(format!("[approvals]\n{approvals}{hook}"));
    fixture
}

fn pending(fixture: &Fixture) -> Vec<Value> {
    fixture.run(&["approve", "--json"]).json()["approvals"].as_array().unwrap().clone()
}

fn next_id(fixture: &Fixture) -> String {
    eventually("an approval is pending", || Some(pending(fixture).pop()?["id"].as_str()?.to_owned()))
}

/// The arguments of one job whose model makes the file `made`.
fn one_job(fixture: &Fixture) -> Vec<String> {
    fixture.write("script.json", r#"[{"shell": "touch made"}]"#);
    let server = format!("dev=python3 '{}'", peer("tools.py"));
    ["agent", "-p", "Go.", "--yes", "--script", "script.json", "--mcp", &server].map(str::to_owned).into()
}

#[test]
fn a_single_job_asks_at_the_terminal_even_with_yes() {
    for (answer, made) in [("y", true), ("n", false), ("", false)] {
        let fixture = escalating("");
        let args = one_job(&fixture);
        let run =
            at_terminal(&fixture, answer, &args.iter().map(String::as_str).collect::<Vec<_>>()).expect(0);
        assert_has(&run.stdout, "Hook careful asks: a file.\n  {\"command\":\"touch made\"}");
        assert_eq!(fixture.project.join("made").exists(), made);
    }
}

#[test]
fn a_single_job_without_a_terminal_waits_for_approve() {
    let fixture = escalating("");
    let mut command = fixture.command(&[]);
    command.args(one_job(&fixture));
    let job = std::thread::spawn(move || Run::of(&mut command, "y\n"));
    let id = next_id(&fixture);
    at_terminal(&fixture, "", &["approve", &id]).expect(0);
    assert_has(job.join().unwrap().expect(0).stderr, &format!("hookcage approve {id}"));
    assert!(fixture.project.join("made").exists());
}

#[test]
fn a_client_that_says_yes_to_everything_is_not_asked_and_an_approval_counts_once() {
    let mut fixture = escalating("");
    let add = || call("dev__shell", json!({ "command": "echo line >> made" }));
    let mut agent = Agent::under("buzz-acp", &mut fixture, vec![add(), add()]);
    let prompt = agent.client.begin_prompt(&agent.session, "Go.");
    let first = next_id(&fixture);
    let listed = fixture.run(&["approve"]).expect(0).stdout;
    [&first, "Hook careful asks: a file.", "echo line >> made"]
        .iter()
        .for_each(|part| assert_has(&listed, part));
    at_terminal(&fixture, "", &["approve", &first]).expect(0);
    agent.client.wait_for(|frame| frame["method"] == "session/request_permission");
    let second = next_id(&fixture);
    assert_has(at_terminal(&fixture, "", &["approve", &first]).expect(2).stdout, "no approval");
    at_terminal(&fixture, "", &["approve", &second, "--deny"]).expect(0);
    agent.client.response(&prompt);
    assert_eq!(fixture.read("made"), "line\n");
    assert_has(&agent.model.tool_results()[1], "A person said no");
    assert_has(agent.client.shown(), &format!("hookcage approve {first}"));
    assert_lacks(json!(agent.client.asked()), "careful");
}

#[test]
fn approve_works_only_at_a_terminal_and_a_cancel_withdraws_the_approval() {
    let mut fixture = escalating("via = 'queue'");
    let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
    let prompt = agent.client.begin_prompt(&agent.session, "Go.");
    assert_has(fixture.run(&["approve", &next_id(&fixture)]).expect(2).stderr, "only at a terminal");
    assert_eq!(pending(&fixture).len(), 1);
    let cancel =
        json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": agent.session } });
    agent.client.send_line(cancel.to_string());
    assert_eq!(agent.client.response(&prompt)["result"]["stopReason"], "cancelled");
    assert!(pending(&fixture).is_empty() && !fixture.project.join("made").exists());
}

#[test]
fn an_approval_that_nobody_gives_expires_as_a_denial() {
    let mut fixture = escalating("via = 'queue'\nwait = '200ms'");
    let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
    assert_has(agent.work(), "hook careful denied it: a file. Nobody approved it within 200ms.");
    assert!(pending(&fixture).is_empty() && !fixture.project.join("made").exists());
}

#[test]
fn via_client_asks_even_a_client_that_says_yes_to_everything() {
    let mut fixture = escalating("via = 'client'");
    let mut agent = Agent::under("buzz-acp", &mut fixture, vec![touch("made")]);
    agent.work();
    assert_has(&agent.client.asked()[0]["title"], "Hook careful asks");
}

#[test]
fn a_pending_approval_holds_no_known_secret() {
    let mut fixture = escalating("via = 'queue'\n[secrets]\nenv = ['TOKEN']");
    fixture.env("TOKEN", "hunter2-hunter2");
    // The second is its hex, broken over two lines.
    let arguments = json!({ "plain": "hunter2-hunter2", "hex": "68756e746572322d\n68756e74657232" });
    let mut agent = Agent::start(&mut fixture, vec![call("dev__echo", arguments)]);
    agent.client.begin_prompt(&agent.session, "Go.");
    next_id(&fixture);
    assert_eq!(pending(&fixture)[0]["shown"], r#"{"plain":"[secret:TOKEN]","hex":"[secret:TOKEN]"}"#);
}
