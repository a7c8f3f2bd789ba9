//! The bundled hooks: their cases, their fuel, their page, and each at work under `agent`.

mod approval_gate;
mod catalogue;
mod ci_gate;
mod fail_open;
mod formatting;
mod fuel;
mod limits;
mod situations;
pub mod test_gate;
mod todo_gate;
mod tool_calls;

use serde_json::{Value, json};

use crate::support::*;

/// A machine whose config has one bundled hook, with these further keys.
fn machine(hook: &str, keys: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.config(format!("[[hook]]\nuse = 'builtin:{hook}'\n{keys}"));
    fixture
}

/// The agent, with a session that has real tools.
fn agent(fixture: &Fixture) -> (Client, String) {
    let mut client = Client::start(fixture, &[]);
    let session = client.session(&[("dev", &["python3", &peer("tools.py")])]);
    (client, session)
}

/// Plays one prompt to its end.
#[track_caller]
fn play(fixture: &mut Fixture, replies: Vec<Value>) -> (Model, Client) {
    let model = Model::playing(fixture, replies);
    let (mut client, session) = agent(fixture);
    let response = client.prompt(&session, "Tidy the project.");
    assert_eq!(response["result"]["stopReason"], "end_turn", "{response}");
    (model, client)
}

fn write(path: &str, content: &str) -> Value {
    call("dev__write_file", json!({ "path": path, "content": content }))
}

fn shell(command: &str) -> Value {
    call("dev__shell", json!({ "command": command }))
}

/// The text of each objection that the model has read.
fn objections(model: &Model) -> Vec<String> {
    let reports =
        model.tool_results().into_iter().filter_map(|text| serde_json::from_str::<Value>(&text).ok());
    reports.filter(|report| report["hook"] == "_Stop").map(|report| report["text"].to_string()).collect()
}
