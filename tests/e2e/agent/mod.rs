//! The agent, with its stop and compaction hooks.

use serde_json::json;

use crate::support::*;

#[test]
fn an_objection_sends_the_model_back_to_work() {
    let mut fixture = Fixture::new();
    fixture.probe();
    fixture.config(
        "[[hook]]\nuse = 'probe.wasm'\nevents = ['stop']\nconfig = { when = 'early', text = 'Not yet.' }",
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
        r#"{"hook":"_Stop","server":"probe","text":"Not yet.","advisory":true,"rejections_left":2"#,
    );
    assert_eq!(model.tool_results()[1], r#"{"a": 1}"#);
    assert_has(client.shown(), "Finished.");
    assert_eq!(client.close(), Some(0));
}
