//! The `effect` of each audit line: what became of the hook's answer.

use std::{io::Write, process::Stdio};

use serde_json::{Value, json};

use super::hooks::*;
use crate::support::*;

fn effects(fixture: &Fixture) -> Value {
    column(&fixture.audit(), "effect")
}

/// A config with one `pre_tool_call` hook for each answer. Further keys of its entry follow a `;`.
fn answering(answers: &[&str]) -> Fixture {
    let hooks = answers.iter().enumerate().map(|(index, answer)| {
        let (answer, more) = answer.split_once(';').unwrap_or((answer, ""));
        let append = if answer == "modify" { ", append = '!'" } else { "" };
        Kind::Wasm.hook(&format!("hook-{index}"), "pre_tool_call", &format!("answer = '{answer}'{append}"))
            + more
    });
    let fixture = machine();
    fixture.config(hooks.collect::<String>());
    fixture
}

#[test]
fn an_answer_s_effect_depends_on_the_hooks_after_it() {
    for (answers, expected) in [
        (&["allow", "deny"][..], json!(["obeyed", "obeyed"])),
        (&["deny;mode = 'monitor'", "allow"], json!(["ignored", "obeyed"])),
        (&["escalate", "allow"], json!(["asked", "obeyed"])),
        (&["escalate", "deny"], json!(["ignored", "obeyed"])),
        (&["modify", "deny"], json!(["ignored", "obeyed"])),
        (&["advise", "modify"], json!(["obeyed", "obeyed", "ignored"])),
        (&["panic;on_timeout = 'allow'", "panic"], json!(["ignored", "obeyed"])),
        (&["panic;on_timeout = 'escalate'"], json!(["asked"])),
    ] {
        let fixture = answering(answers);
        fixture.call("pre_tool_call", shell_event("ls"));
        assert_eq!(effects(&fixture), expected, "{answers:?}");
    }
}

#[test]
fn the_agent_logs_what_the_person_answered() {
    for (answer, effect) in [("y", "approved"), ("n", "refused")] {
        let fixture = answering(&["escalate"]);
        fixture.write("script.json", r#"[{"shell": "true"}]"#);
        let server = format!("dev=python3 '{}'", peer("tools.py"));
        at_terminal(
            &fixture,
            answer,
            &["agent", "-p", "Go.", "--yes", "--script", "script.json", "--mcp", &server],
        )
        .expect(0);
        assert_eq!(effects(&fixture), json!([effect]));
    }
}

#[test]
fn serve_logs_a_pending_approval_as_asked_and_its_retry_as_approved() {
    let fixture = answering(&["escalate"]);
    let mut command = fixture.command(&["serve", "--name", "dev", "--", "python3", &peer("tools.py")]);
    let mut serve =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let request = |id: usize, method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        writeln!(serve.stdin.as_ref().unwrap(), "{request}").unwrap();
    };
    let about = json!({ "name": "test", "version": "1" });
    request(
        0,
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about }),
    );
    let call = |number| {
        request(number, "tools/call", json!({ "name": "echo", "arguments": {} }));
        let lines = || std::fs::read_to_string(fixture.home.join("audit.jsonl")).ok();
        eventually("the call is logged", || lines().filter(|lines| lines.matches('\n').count() == number));
    };
    let approve = || {
        let id = fixture.run(&["approve", "--json"]).json()["approvals"][0]["id"].take();
        at_terminal(&fixture, "", &["approve", id.as_str().unwrap()]).expect(0);
    };
    call(1);
    approve();
    call(2);
    serve.wait().unwrap();
    assert_eq!(effects(&fixture), json!(["asked", "approved"]));
}

#[test]
fn an_event_that_is_cancelled_while_it_waits_for_a_person_is_still_logged() {
    let mut fixture = answering(&["modify", "escalate;[approvals]\nvia = 'queue'"]);
    let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
    let prompt = agent.client.begin_prompt(&agent.session, "Go.");
    eventually("an approval is pending", || {
        fixture.run(&["approve"]).stdout.contains("hook-1").then_some(())
    });
    let cancel =
        json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": agent.session } });
    agent.client.send_line(cancel.to_string());
    agent.client.response(&prompt);
    assert_eq!(effects(&fixture), json!(["ignored", "asked"]));
}

#[test]
fn log_shows_the_effect_and_filters_by_it_and_still_shows_lines_without_one() {
    let fixture = answering(&["deny;mode = 'monitor'", "deny"]);
    fixture.call("pre_tool_call", shell_event("ls"));
    let (mut old, log) = (fixture.audit().remove(0), fixture.home.join("audit.jsonl"));
    old.as_object_mut().unwrap().remove("effect");
    fixture.write(&log, format!("{old}\n{}", fixture.read(&log)));
    let shown = |flags: &[&str]| {
        let table = fixture.run(&[&["log"], flags].concat()).expect(0).stdout;
        let effect = |row: &str| row.split_whitespace().nth(7).unwrap().to_owned();
        table.lines().map(effect).collect::<Vec<_>>()
    };
    assert_eq!(shown(&[]), ["EFFECT", "-", "ignored", "obeyed"]);
    assert_eq!(shown(&["--effect", "obeyed"]), ["EFFECT", "obeyed"]);
}
