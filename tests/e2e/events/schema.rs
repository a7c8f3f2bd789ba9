//! `docs/event.schema.json` describes every field that hooks receive, and no other.

use std::{collections::BTreeSet, fs, os::unix::fs::symlink, path::Path};

use serde_json::{Value, json};

use super::{probing, received};
use crate::{
    adapt::{fire, payload, send},
    decisions::hooks::{at_terminal, recorded},
    support::*,
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SECRET: &str = "k9Xq2LmV7rTz4Wb8Np3";

/// A hook whose advice is the event that it got.
const ECHO: &str = r#"(component
  (core module $main
    (memory (export "memory") 1)
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
    (func (export "decide") (param i32 i32) (result i32)
      (i32.store (i32.const 4) (i32.const 1))
      (i32.store (i32.const 8) (local.get 0))
      (i32.store (i32.const 12) (local.get 1))
      (i32.const 0)))
  (core instance $main (instantiate $main))
  (alias core export $main "memory" (core memory $memory))
  (alias core export $main "realloc" (core func $realloc))
  (type $change (record (field "value" string) (field "reason" string)))
  (type $question (record (field "reason" string) (field "value" (option string))))
  (type $decision (variant (case "allow") (case "advise" string) (case "deny" string)
    (case "modify" $change) (case "escalate" $question)))
  (func $decide (param "event" string) (result (result $decision (error string)))
    (canon lift (core func $main "decide") (memory $memory) (realloc $realloc)))
  (instance $hook (export "change" (type $change)) (export "question" (type $question))
    (export "decision" (type $decision)) (export "decide" (func $decide)))
  (export "hookcage:hook/policy@1.1.0" (instance $hook)))"#;

fn words(list: &Value) -> BTreeSet<&str> {
    list.as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
}

fn keys<'a>(objects: impl IntoIterator<Item = &'a Value>) -> BTreeSet<&'a str> {
    objects.into_iter().flat_map(|object| object.as_object().unwrap().keys()).map(String::as_str).collect()
}

/// Sends every captured payload, and one for each kind of event or action that has no capture.
fn under_other_agents(fixture: &Fixture) {
    let folder = Path::new(ROOT).join("tests/clients/payloads");
    for path in files_below(&folder).iter().filter(|path| path.extension().is_some_and(|end| end == "json")) {
        fire(fixture, path.strip_prefix(&folder).unwrap().with_extension("").to_str().unwrap());
    }
    let notification = json!({
        "session_id": "s", "cwd": fixture.project, "hook_event_name": "Notification",
        "notification_type": "idle_prompt", "message": "Come back.",
    });
    send(fixture, &["claude"], notification);
    for (tool, input) in [
        ("TodoWrite", json!({ "todos": [{ "content": "Ship it", "status": "pending" }] })),
        ("Read", json!({ "file_path": fixture.project.join("link") })),
        ("mcp__dev__shell", json!({ "command": "true", "workdir": "/" })),
    ] {
        let mut call = payload(fixture, "claude/PreToolUse-shell");
        (call["tool_name"], call["tool_input"], call["tool_use_id"]) = (tool.into(), input, tool.into());
        send(fixture, &["claude"], call);
    }
}

fn under_our_agent(fixture: &mut Fixture) {
    let mut shell = call("dev__shell", json!({ "command": "echo hi" }));
    shell["usage"] = json!({ "prompt_tokens": 9, "completion_tokens": 1 });
    let _model = Model::playing(fixture, vec![shell, say("Done.")]);
    let mut client = Client::start(fixture, &[]);
    let session = client.session(&[("dev", &["python3", &peer("tools.py")])]);
    assert_eq!(client.prompt(&session, "Go.")["result"]["stopReason"], "end_turn");
}

/// Returns the whole events that an escalate-only hook of a nested config gets. A recording lacks `config` and
/// `timeout_ms`.
fn whole_events() -> Vec<Value> {
    let mut fixture = Fixture::new();
    fixture.write(".git/HEAD", "ref: refs/heads/main\n");
    fixture.write(
        "part/hookcage.toml",
        format!(
            "[[hook]]\nname = 'server'\nmcp = ['python3', '{}']\ncall = 'check'\nevents = ['job_start']\n\
             decisions = ['allow', 'escalate']\ntimeout = '30s'\njail = false\n\
             config = {{ record = {:?}, answer = 'allow' }}",
            peer("policy.py"),
            fixture.home.join("seen"),
        ),
    );
    fixture.project.push("part");
    at_terminal(&fixture, "y", &["trust"]).expect(0);
    let _model = Model::playing(&mut fixture, vec![say("Done.")]);
    fixture.run(&["agent", "-p", "Go."]).expect(0);
    recorded(&fixture).into_iter().map(|mut call| call["event"].take()).collect()
}

/// Returns the whole event that a hook with the `secrets` grant and a formatter gets. A recording lacks `secrets` too.
fn event_with_secrets() -> Value {
    let mut fixture = Fixture::new();
    let hook = fixture.write("echo.wasm", wat::parse_str(ECHO).unwrap());
    fixture.write(
        "hook.toml",
        "name = 'echo'\nevents = ['post_tool_call']\ngrants.secrets.why = 'to test'\n\
         grants.commands.format = { why = 'to test', paths = true }",
    );
    fixture.run(&["build", "--component", "echo.wasm"]).expect(0);
    fixture.env("API_TOKEN", SECRET).config(format!(
        "[secrets]\nenv = ['API_TOKEN']\n[[hook]]\nuse = {hook:?}\ntimeout = '30s'\ngrant.secrets = true\n\
         grant.commands.format = ['gofmt', '-w']"
    ));
    let called = fixture.call("post_tool_call", json!({ "tool": "dev.look", "result": SECRET }));
    serde_json::from_str(called["calls"][0]["reason"].as_str().unwrap()).unwrap()
}

#[test]
#[ignore = "needs jsonschema"]
fn the_schema_fits_the_events_of_every_front_end() {
    let path = format!("{ROOT}/docs/event.schema.json");
    let schema: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let kinds = words(&schema["properties"]["event"]["enum"]);
    let secret_files = "config.answer = 'allow'\n[secrets]\nfiles = ['secret.env']";
    let mut fixture = probing(&Vec::from_iter(kinds.iter().copied()), secret_files);
    fixture.write(fixture.home.join("secret.env"), format!("TOKEN={SECRET}\n"));
    symlink(fixture.write("target.txt", ""), fixture.project.join("link")).unwrap();
    under_other_agents(&fixture);
    under_our_agent(&mut fixture);
    let mut events = received(&fixture);
    for event in &mut events {
        (event["config"], event["timeout_ms"]) = (json!({}), json!(30_000));
    }
    events.extend(whole_events());
    events.push(event_with_secrets());

    fixture.use_python_packages();
    let errors = |events: Value| {
        let mut validator = fixture.program("python3");
        Run::of(validator.args([&peer("validate_events.py"), &path]), events.to_string()).expect(0).stdout
    };
    assert_eq!(errors(json!(events)), "");
    let mut odd = events[0].clone();
    odd["novel"] = 1.into();
    assert_has(errors(json!([odd])), "'novel' was unexpected");

    let actions =
        Vec::from_iter(events.iter().filter_map(|event| event["actions"].as_array()).flatten().cloned());
    let action = &schema["$defs"]["action"]["properties"];
    assert_eq!(keys(&events), keys([&schema["properties"]]));
    assert_eq!(keys(&actions), keys([action]));
    assert_eq!(words(&column(&events, "event")), kinds);
    assert_eq!(words(&column(&actions, "kind")), words(&action["kind"]["enum"]));
    assert!(events.iter().any(|event| event["secrets"][0].is_object()));
}

#[test]
fn the_schema_lists_the_kinds_of_event_and_action_that_hookcage_knows() {
    let schema: Value = serde_json::from_str(include_str!("../../../docs/event.schema.json")).unwrap();
    let known = Fixture::new().run(&["lint", "--schema"]).expect(0).json();
    assert_eq!(schema["properties"]["event"]["enum"], known["definitions"]["EventKind"]["enum"]);
    assert_eq!(
        schema["$defs"]["action"]["properties"]["kind"]["enum"],
        known["definitions"]["ActionKind"]["enum"]
    );
}
