//! A job that never ends, and requests that stay open.

use super::*;
use crate::decisions::hooks::at_terminal;

#[test]
fn the_config_and_a_pause_are_read_again_while_a_stop_hook_keeps_objecting() {
    let fixture = probing(&["events = ['stop']\nconfig.text = 'Old.'"]);
    let mut caller = Caller::start(&fixture, &["--deadline", "1m"], json!({}));
    assert_has(caller.call("_Stop", json!({})), "Old.");
    fixture.config(fixture.read("../store/hookcage.toml").replace("Old.", "New."));
    assert_has(caller.call("_Stop", json!({})), "New.");
    let jobs = column(&fixture.audit(), "job");
    assert_eq!(jobs[0], jobs[1]);
    at_terminal(&fixture, "", &["pause", "10m"]).expect(0);
    assert_eq!(caller.call("_Stop", json!({})), "");
}

#[test]
fn a_new_guard_and_a_pause_apply_to_the_next_tool_call_of_a_job() {
    let fixture = probing(&["events = ['stop']\nconfig.text = 'Not yet.'"]);
    let mut caller = scripted(&fixture, &["--deadline", "1m"], json!({ "tools": { "work": ["worked"] } }));
    caller.request("tools/list", json!({}));
    assert_has(caller.call("_Stop", json!({})), "Not yet.");
    assert_eq!(caller.call("work", json!({})), "worked");
    fixture.config("[[hook]]\nuse = 'probe.wasm'\ntimeout = '30s'\nconfig.answer = 'deny'");
    assert_has(caller.call("work", json!({})), "was not made");
    at_terminal(&fixture, "", &["pause", "10m"]).expect(0);
    assert_eq!(caller.call("work", json!({})), "worked");
    fixture.run(&["pause", "off"]).expect(0);
    assert_has(caller.call("work", json!({})), "was not made");
}

#[test]
fn reading_the_config_again_gives_no_fresh_model_budget() {
    let mut fixture = probing(&[]);
    let model = Model::playing(&mut fixture, Vec::new());
    let hook = "use = 'probe.wasm'\nevents = ['stop']\ntimeout = '30s'\ngrant.model = true";
    fixture.config(format!("[model]\nmax_calls = 1\n[[hook]]\n{hook}\nconfig.steps = [['ask', 'Done?']]"));
    let mut caller = Caller::start(&fixture, &["--deadline", "1m"], json!({}));
    assert_has(caller.call("_Stop", json!({})), "Done.");
    caller.call("_PostCompact", json!({}));
    assert_has(caller.call("_Stop", json!({})), "model budget");
    assert_eq!(model.bodies().len(), 1);
}

#[test]
fn a_reused_id_is_refused_and_the_first_request_can_still_be_cancelled() {
    let fixture = Fixture::new();
    let hook = "use = 'probe.wasm'\nevents = ['stop']\ntimeout = '5m'\nconfig.steps = [['run', 'plain']]";
    let grant = "grant.commands.plain = ['sh', '-c', 'echo $$ > draft; mv draft pid; exec sleep 280']";
    fixture.probe();
    fixture.config(format!("[[hook]]\n{hook}\n{grant}"));
    let mut caller = Caller::start(&fixture, &["--deadline", "5m"], json!({}));
    caller.send(json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": { "name": "_Stop" } }));
    let pid =
        eventually("the hook's command runs", || std::fs::read_to_string(fixture.project.join("pid")).ok());
    caller.send(json!({ "jsonrpc": "2.0", "id": 7, "method": "ping" }));
    assert_eq!(caller.response()["error"]["code"], -32600);
    caller
        .send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 7 } }));
    eventually("the first request is cancelled", || (!is_running(&pid)).then_some(()));
}

#[test]
fn an_upstream_s_result_is_read_past_stray_output_and_its_death_has_a_status() {
    let tools = json!({ "work": [{ "before": "working", "text": "worked" }], "fatal": [{ "do": "crash" }] });
    let fixture = Fixture::new();
    let mut caller = scripted(&fixture, &[], json!({ "tools": tools }));
    assert_eq!(caller.call("work", json!({})), "worked");
    let death = caller.request("tools/call", json!({ "name": "fatal" }));
    assert_has(&death["error"]["message"], "has ended with exit status 1");
}
