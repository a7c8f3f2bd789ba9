//! `serve`, alone and as a proxy.

mod bad_upstream;
pub mod caller;
mod long_jobs;
mod official_sdks;
mod order;
mod other_routes;
mod resources;
mod scripts;
mod tasks;
mod versions;

use caller::{Caller, STATELESS};
use serde_json::{Value, json};

use crate::support::*;

/// A fixture with a probe for each of these entries. It is compiled already.
fn probing(entries: &[&str]) -> Fixture {
    let fixture = Fixture::new();
    fixture.run(&["inspect", fixture.probe().to_str().unwrap()]).expect(0);
    let entry = |(number, rest)| {
        format!(
            "[[hook]]\nname = 'h{number}'\nuse = 'probe.wasm'\ntimeout = '30s'\ngrant.modify = true\n{rest}\n"
        )
    };
    fixture.config(entries.iter().enumerate().map(entry).collect::<String>());
    fixture
}

fn scripted(fixture: &Fixture, flags: &[&str], plan: Value) -> Caller {
    let log = fixture.root.join("upstream.log");
    let upstream = ["--", "python3", &peer("scripted.py"), log.to_str().unwrap(), &plan.to_string()];
    Caller::start(fixture, &[flags, &upstream].concat(), json!({}))
}

const SECRET: &str = "Zq81mXv0KaT5";

/// A fixture that redacts [`SECRET`] in results, and has these further entries.
fn redacting(entries: &str) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.probe();
    fixture.env("TOKEN", SECRET).config(format!(
        "[secrets]\nenv = ['TOKEN']\n[[hook]]\nuse = 'builtin:redact-secrets'\ntimeout = '30s'\n\
         grant = {{ secrets = true, modify = true }}\n{entries}"
    ));
    fixture
}

/// Starts `serve` for a client of one era, in front of `versioned.py` of the same or another.
fn between(fixture: &Fixture, client: Era, upstream: Era, tools: Value) -> (Caller, Versioned) {
    let server = Versioned::new(fixture, upstream, json!({ "tools": tools }));
    (Caller::in_front_of(fixture, &server, client, json!({ "elicitation": {}, "sampling": {} })), server)
}

/// Every pair of a client's and an upstream's era.
const PAIRS: [(Era, Era); 4] = [
    (Era::Handshake, Era::Handshake),
    (Era::Handshake, Era::Stateless),
    (Era::Stateless, Era::Handshake),
    (Era::Stateless, Era::Stateless),
];

fn proxy(fixture: &Fixture, capabilities: Value) -> Caller {
    Caller::start(fixture, &["--name", "dev", "--", "python3", &peer("tools.py")], capabilities)
}

#[test]
fn alone_it_serves_the_two_hook_tools_and_leaves_the_budget_to_the_caller() {
    let fixture = probing(&["events = ['stop']\nconfig.text = 'Not yet.'", "events = ['job_end']"]);
    let mut caller = Caller::start(&fixture, &["--deadline", "1m", "--hook", "missing.wasm"], json!({}));
    let listed = caller.request("tools/list", json!({}));
    assert_eq!(
        column(listed["result"]["tools"].as_array().unwrap(), "name"),
        json!(["_Stop", "_PostCompact"])
    );
    (0..5).for_each(|_| assert_has(caller.call("_Stop", json!({})), r#""server":"h0","text":"Not yet.""#));
    assert_eq!(caller.call("_PostCompact", json!({})), "");
    caller.send("junk");
    assert_eq!(caller.response()["error"]["code"], -32700);
    assert_eq!(caller.request("resources/list", json!({}))["error"]["code"], -32601);
    let events = column(&fixture.audit(), "event");
    assert_has(&events, "stop");
    assert_lacks(events, "job_end");
}

#[test]
fn a_stop_that_is_let_through_ends_the_job_and_the_next_reads_the_config_again() {
    let fixture = probing(&["events = ['job_end']\nconfig.answer = 'deny'"]);
    let mut caller = Caller::start(&fixture, &["--deadline", "1m"], json!({}));
    assert_eq!(caller.call("_Stop", json!({})), "");
    eventually("job_end fires", || fixture.audit().pop());
    fixture.config("[[hook]]\nuse = 'probe.wasm'\ntimeout = '30s'\nconfig.text = 'New.'");
    assert_has(caller.call("_Stop", json!({})), "New.");
}

#[test]
fn the_upstream_s_hook_text_is_merged_and_a_slow_hook_does_not_cost_it() {
    let texts = with_shortest_timeout(600, |millis| {
        let fixture = probing(&[
            "events = ['stop']\nconfig.text = 'Ours.'",
            "events = ['stop']\nconfig.steps = [['sleep', '29000']]",
        ]);
        let plan = json!({ "paged": true, "tools": { "work": ["done"], "_Stop": ["Theirs."] } });
        let mut caller = scripted(&fixture, &["--deadline", &format!("{millis}ms")], plan);
        let first = caller.request("tools/list", json!({}))["result"].take();
        let second = caller.request("tools/list", json!({ "cursor": first["nextCursor"] }))["result"].take();
        assert_eq!(
            column(first["tools"].as_array().unwrap(), "name"),
            json!(["work", "_Stop", "_PostCompact"])
        );
        assert_eq!(second["tools"], json!([]));
        let texts: Vec<Value> =
            caller.call("_Stop", json!({})).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        // A text that is still missing after four seconds is not put down to a busy machine.
        (texts.len() >= 2 || millis > 4000).then_some(texts)
    });
    assert_eq!(column(&texts, "text"), json!(["Ours.", "Theirs."]));
}

#[test]
fn hooks_deny_change_and_advise_around_each_call_even_in_a_batch() {
    let fixture = probing(&[
        "events = ['pre_tool_call']\nconfig = { answer = 'deny', when = 'touch', text = 'no' }",
        "events = ['pre_tool_call']\nconfig = { answer = 'modify', append = ' two' }",
        "events = ['post_tool_call']\nconfig = { answer = 'modify', append = 'three' }",
        "events = ['post_tool_call']\nconfig.text = 'Mind.'",
    ]);
    let mut caller = proxy(&fixture, json!({}));
    let result = caller.call("shell", json!({ "command": "echo one" }));
    assert_has(result, "one two\nthree{\"hook\":\"_PostToolUse\",\"server\":\"h3\",\"text\":\"Mind.\"");
    let params = json!({ "name": "shell", "arguments": { "command": "touch ran" } });
    caller.send(json!([{ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }]));
    let denied =
        json!([{ "type": "text", "text": "The call to dev.shell was not made: hook h0 denied it: no." }]);
    assert_eq!(caller.response()["result"], json!({ "content": denied, "isError": true }));
    assert!(!fixture.project.join("ran").exists());
}

#[test]
fn a_person_is_asked_by_elicitation_or_else_through_a_pending_approval() {
    let fixture = probing(&["events = ['pre_tool_call']\nconfig = { answer = 'escalate', text = 'Sure?' }"]);
    let mut caller = proxy(&fixture, json!({ "elicitation": {} }));
    assert_eq!(caller.call("echo", json!({})), "{}");
    caller.action = "decline";
    assert_has(caller.call("echo", json!({})), "A person said no");
    assert_has(&caller.asked[0]["params"]["message"], "Hook h0 asks: Sure?");
    assert_has(proxy(&fixture, json!({})).call("echo", json!({})), "hookcage approve");
}

#[test]
fn the_upstream_has_our_environment_and_a_hook_s_command_does_not() {
    let mut fixture = Fixture::new();
    fixture.env("BUZZ_PRIVATE_KEY", "the-agent-s-key").probe();
    fixture.config("[[hook]]\nuse = 'probe.wasm'\ntimeout = '30s'\nevents = ['pre_tool_call']\ngrant.commands.plain = ['env']\nconfig.steps = [['run', 'plain']]");
    let result = proxy(&fixture, json!({})).call("shell", json!({ "command": "echo $BUZZ_PRIVATE_KEY" }));
    assert!(result.starts_with("the-agent-s-key\n") && result.contains("PATH="), "{result}");
    assert_lacks(result, "BUZZ_PRIVATE_KEY");
}

#[test]
fn a_cancel_reaches_the_upstream_and_its_death_is_an_error_and_no_hang() {
    let fixture = probing(&["events = ['stop']\nconfig.text = 'Ours.'"]);
    let plan =
        json!({ "stubborn": true, "tools": { "slow": [{ "do": "hang" }], "fatal": [{ "do": "crash" }] } });
    let mut caller = scripted(&fixture, &["--deadline", "1m"], plan);
    let logged =
        |text: &str| eventually(text, || fixture.read("../upstream.log").contains(text).then_some(()));
    caller.send(json!({ "jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": { "name": "slow" } }));
    logged("slow");
    caller.send(
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": "a" } }),
    );
    logged("notifications/cancelled");
    for _ in 0..2 {
        assert_has(
            &caller.request("tools/call", json!({ "name": "fatal" }))["error"]["message"],
            "has ended",
        );
    }
    assert_has(caller.call("_Stop", json!({})), "Ours.");
}

#[test]
#[ignore = "needs the official MCP SDK and the reference server"]
fn the_official_client_sees_a_third_party_server_as_it_is_but_for_stopped_calls() {
    let mut fixture = probing(&[
        "events = ['pre_tool_call']\nconfig = { answer = 'deny', when = 'forbidden', text = 'no' }",
    ]);
    fixture.use_python_packages();
    let mut client = fixture.program("python3");
    let seen = Run::of(client.args([&peer("proxy_client.py"), binary()]), "").expect(0).json();
    let (direct, mut proxied) = (&seen["direct"], seen["proxied"].clone());
    assert!(
        direct["tools"].as_array().unwrap().len() > 5 && direct["progress"].as_array().unwrap().len() == 2,
        "{direct}"
    );
    assert_has(&direct["stopped"], "Echo: forbidden");
    assert_has(&proxied["stopped"], "hook h0 denied it");
    proxied["stopped"] = direct["stopped"].clone();
    proxied["tools"].as_array_mut().unwrap().retain(|tool| !tool["name"].as_str().unwrap().starts_with('_'));
    assert_eq!(&proxied, direct);
}

#[test]
fn a_two_second_suite_has_its_result_within_three_stops_of_the_default_deadline() {
    // A machine that is too busy to finish the suite in that time gets another try.
    eventually("a stop has the result", || {
        let fixture = crate::bundled::test_gate::added_with_a_two_second_suite();
        // A first call compiles the hook.
        fixture.call("job_start", json!({}));
        let mut caller = Caller::start(&fixture, &[], json!({}));
        (0..3).find(|_| caller.call("_Stop", json!({})).contains("FAILED"))
    });
}

#[test]
fn a_config_s_rules_answer_the_hook_tools() {
    let fixture = Fixture::new();
    fixture.config("[[rule]]\nevent = 'stop'\ndeny = 'Write a summary.'\n");
    assert_eq!(fixture.call("stop", "{}")["outcome"], "object");
    assert_has(Caller::start(&fixture, &[], json!({})).call("_Stop", json!({})), "Write a summary.");
}
