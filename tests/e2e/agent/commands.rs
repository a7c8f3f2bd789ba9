//! `demo`, `call`, and the agent at a terminal.

use serde_json::json;

use super::server::*;
use crate::support::*;

#[test]
fn the_demo_shows_an_objection_a_runaway_and_a_restored_state_in_one_screen() {
    let fixture = Fixture::new();
    fixture.config("not a config");
    let shown = fixture.run(&["demo"]).expect(0).stdout;
    assert_has(&shown, "Only the model is scripted.");
    assert_has(&shown, "sends the model back to work");
    assert_has(&shown, "The call to demo.shell was not made");
    assert_lacks(&shown, "not-a-real-token");
    for row in [
        ["pre_tool_call", "command-guard", "escalate"],
        ["post_tool_call", "redact-secrets", "modify"],
        ["stop", "todo-gate", "text"],
        ["stop", "runaway", "out_of_fuel"],
        ["post_compact", "todo-gate", "text"],
    ] {
        let is_row = |line: &str| line.split_whitespace().skip(1).take(3).eq(row);
        assert!(
            shown.lines().any(|line| is_row(line) && line.contains(" fuel") && line.ends_with(" ms")),
            "{shown}"
        );
    }
    assert!(shown.lines().count() <= 40, "{shown}");
    assert!(fixture.audit().is_empty() && fixture.project.read_dir().unwrap().next().is_none());
}

#[test]
fn call_prints_one_object_and_exits_by_the_outcome() {
    let fixture = patient();
    fixture.probe();
    fixture.write("own.toml", "[[hook]]\nuse = '../store/probe.wasm'\nconfig = { text = 'Why.' }");
    for (asked, status, outcome, answer, failure) in [
        ("allow", 0, "allow", json!("allow"), json!(null)),
        ("advise", 1, "object", json!("text"), json!(null)),
        ("error", 0, "allow", json!(null), json!("error")),
    ] {
        let mut command =
            fixture.command(&["call", "stop", "--json", "--config", "own.toml", "--event", "-"]);
        let printed =
            Run::of(&mut command, json!({ "config": { "answer": asked } }).to_string()).expect(status).json();
        assert!(
            printed.as_object().unwrap().keys().eq(["outcome", "value", "messages", "calls"]),
            "{printed}"
        );
        assert_eq!(json!([printed["outcome"], printed["value"]]), json!([outcome, null]));
        assert_eq!(printed["messages"].as_array().unwrap().len(), status as usize);
        let call = &printed["calls"][0];
        assert_eq!(json!([call["hook"], call["answer"], call["failure"]]), json!(["probe", answer, failure]));
        assert!(call["fuel"].is_u64() && call["micros"].is_u64(), "{call}");
    }
}

#[test]
fn call_takes_the_rejections_so_far_from_the_event() {
    let fixture = patient();
    fixture.config(Server::stopping(&fixture, "nag", json!(["No."])).entry());
    assert_has(&fixture.call("stop", json!({ "rejections": 2 }))["messages"][0], r#"rejections_left\":0"#);
    assert_eq!(fixture.call("stop", json!({ "rejections": u64::MAX }))["outcome"], "allow");
}

#[test]
fn call_explains_an_event_or_a_config_that_it_cannot_use() {
    let fixture = Fixture::new();
    fixture.write("list.json", "[]");
    fixture.write("cut.json", "{\"output\":");
    for (args, explanation) in [
        (&["stpo"][..], "stop"),
        (&["stop", "--event", "list.json"], "list.json: this is a JSON"),
        (&["stop", "--event", "cut.json"], "an event is a JSON object"),
        (&["stop", "--event", "gone.json"], "gone.json"),
        (&["stop", "--config", "gone.toml"], "gone.toml"),
        (&["stop", "--workspace", "gone"], "no such folder"),
        (&["stop", "--shell", "ls"], "--shell goes with"),
    ] {
        assert_has(fixture.run(&[&["call"], args].concat()).expect(2).stderr, explanation);
    }
}

#[test]
fn one_job_prints_only_the_models_text_and_calls_tools_only_with_leave() {
    let fixture = patient();
    fixture.write(
        "script.json",
        r#"[{"say": "Early."}, {"tool": "work", "input": {"n": 1}}, {"say": "Over."}]"#,
    );
    for (flags, made) in [(&[][..], 0), (&["--yes"], 1)] {
        let server = Server::stopping(&fixture, &format!("dev{made}"), json!(["No.", ""]));
        let args = ["agent", "-p", "Go.", "--script", "script.json", "--mcp", &server.flag()];
        let run = fixture.run(&[&args, flags].concat()).expect(0);
        assert_eq!(run.stdout, "Early.\nOver.\n");
        assert_has(&run.stderr, "the model goes back to work");
        assert_eq!(run.stderr.contains("--yes permits"), made == 0);
        assert_eq!(server.got("tools/call").iter().filter(|call| call["arguments"]["n"] == 1).count(), made);
        server.wait_until_gone();
    }
}

#[test]
fn each_session_plays_a_script_from_its_beginning() {
    let fixture = Fixture::new();
    fixture.write("script.json", r#"[{"say": "One."}]"#);
    let mut client = Client::start(&fixture, &["--script", "script.json"]);
    let (first, second) = (client.session(&[]), client.session(&[]));
    for session in [&first, &second, &first] {
        client.prompt(session, "Go.");
    }
    assert_eq!(client.shown(), "One.One.Done.");
}

#[test]
fn a_bad_script_is_named_with_its_fault() {
    let fixture = Fixture::new();
    for (script, fault) in [("{", "a JSON list"), ("[{}]", "step 1 needs"), (r#"[{"sya": ""}]"#, "`sya`")] {
        fixture.write("script.json", script);
        let run = fixture.run(&["agent", "--script", "script.json"]).expect(2);
        ["script.json", fault].iter().for_each(|part| assert_has(&run.stderr, part));
    }
}

#[test]
fn two_servers_of_one_job_cannot_share_a_name() {
    let fixture = Fixture::new();
    fixture.write("script.json", "[]");
    let args = ["agent", "-p", "Go.", "--script", "script.json", "--mcp", "a=true", "--mcp", "a=true"];
    assert_has(fixture.run(&args).expect(2).stderr, "two MCP servers are named a");
}
