//! The guards under the agent, with real commands and files.

use serde_json::{Value, json};

use crate::support::*;

fn shell(command: &str) -> Value {
    call("dev__shell", json!({ "command": command }))
}

/// Plays the model's calls, and gives what it read. The person gives `answer` to what a hook asks.
fn play(fixture: &mut Fixture, calls: Vec<Value>, answer: bool) -> (Vec<String>, Client) {
    let model = Model::playing(fixture, calls);
    let mut client = Client::start(fixture, &[]);
    client.permit = Box::new(move |call| Some(answer || !call.to_string().contains("command-guard")));
    let session = client.session(&[("dev", &["python3", &peer("tools.py")])]);
    assert_eq!(client.prompt(&session, "Go.")["result"]["stopReason"], "end_turn");
    (model.tool_results(), client)
}

#[test]
fn a_force_push_runs_only_if_the_person_says_yes() {
    for answer in [false, true] {
        let mut fixture = Fixture::new();
        fixture.config("[[hook]]\nuse = 'builtin:command-guard'");
        fixture.write("dist/app.js", "");
        let push = shell("touch tried; git --git-dir=missing push --force ./nowhere main");
        let (results, client) = play(&mut fixture, vec![shell("rm -r dist"), push], answer);
        assert!(!fixture.project.join("dist").exists());
        assert_has(Value::from(client.asked()), "overwrites history on the remote");
        assert_eq!(fixture.project.join("tried").exists(), answer);
        assert_eq!(results[1].contains("was not made"), !answer, "{}", results[1]);
    }
}

#[test]
fn a_secret_never_reaches_the_model_but_its_template_does() {
    let mut fixture = Fixture::new();
    fixture.config("[[hook]]\nuse = 'builtin:protect-paths'");
    fixture.write(".env", "TOKEN=hunter2");
    fixture.write(".env.example", "TOKEN=yours");
    let calls =
        vec![call("dev__read_file", json!({ "path": ".env" })), shell("cat .e*"), shell("cat .env.example")];
    let (results, _) = play(&mut fixture, calls, true);
    for denied in &results[..2] {
        assert_has(denied, "hook protect-paths denied it");
        assert_lacks(denied, "hunter2");
    }
    assert_eq!(results[2], "TOKEN=yours");
}

#[test]
fn the_agent_can_read_but_not_change_protected_files() {
    let mut fixture = Fixture::new();
    let config = "[[hook]]\nuse = 'builtin:protect-paths'\nconfig = { no_write = ['LICENSE'] }";
    let config_file = fixture.config(config);
    fixture.write("LICENSE", "MIT");
    let calls = vec![
        shell("cat ../store/hookcage.toml"),
        shell("echo > ../store/hookcage.toml"),
        shell("touch ../store/planted"),
        shell("sed -i.bak s/MIT/GPL/ LICENSE"),
        call("dev__write_file", json!({ "path": "LICENSE", "content": "GPL" })),
    ];
    let (results, _) = play(&mut fixture, calls, true);
    assert_eq!((results.len(), results[0].as_str()), (5, config));
    results[1..].iter().for_each(|result| assert_has(result, "hook protect-paths denied it"));
    assert_eq!((fixture.read(config_file).as_str(), fixture.read("LICENSE").as_str()), (config, "MIT"));
    assert!(!fixture.home.join("planted").exists());
}
