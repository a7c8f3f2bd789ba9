//! A pause that starts or ends while a job runs.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::{decisions::hooks::*, support::*};

#[test]
fn a_running_job_follows_a_pause_but_not_an_edit_of_the_config() {
    let mut fixture = machine();
    let guard = Kind::Wasm.hook("guard", "pre_tool_call", "answer = 'deny'");
    fixture.config(&guard);
    let (reply, replies) = std::sync::mpsc::channel();
    let replies = Arc::new(Mutex::new(replies));
    let web = Web::start(move |_| Response::json(&replies.lock().unwrap().recv().unwrap()));
    let model = Model::behind(&mut fixture, web);
    let mut client = Client::start(&fixture, &[]);
    let session = client.session(&[("dev", &["python3", &peer("tools.py")])]);
    let prompt = client.begin_prompt(&session, "Go.");
    let asked = |count| eventually("the model is asked", || (model.bodies().len() == count).then_some(()));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            asked(1);
            fixture.config("version = 1");
            reply.send(touch("edited")).unwrap();
            asked(2);
            fixture.config(&guard);
            at_terminal(&fixture, "", &["pause", "10m"]).expect(0);
            reply.send(touch("paused")).unwrap();
            asked(3);
            fixture.run(&["pause", "off"]).expect(0);
            reply.send(touch("resumed")).unwrap();
            reply.send(say("Done.")).unwrap();
        });
        client.response(&prompt);
    });
    let made = ["edited", "paused", "resumed"].map(|name| fixture.project.join(name).exists());
    assert_eq!(made, [false, true, false]);
    assert_has(client.shown(), "All hooks are paused");
    let jobs = column(&fixture.audit(), "job");
    assert_eq!(jobs, json!([jobs[0], jobs[0]]));
}
