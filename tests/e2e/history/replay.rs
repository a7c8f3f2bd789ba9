//! Records, and what `replay` does with them.

use serde_json::json;

use crate::{decisions::hooks::*, sandbox::guest::*, support::*};

const RECORD: &str = "\n[log]\nevents = true\n";

#[test]
fn without_events_and_subjects_only_the_tool_and_the_reason_are_kept() {
    let fixture = machine();
    fixture.config(
        Kind::Wasm.hook("h", "pre_tool_call", "answer = 'deny', text = 'Too risky.'")
            + "[log]\nsubjects = false",
    );
    fixture.call("pre_tool_call", shell_event("cat diary"));
    let shown = fixture.run(&["replay"]).expect(0).stdout;
    ["dev.shell", "h: deny", "Too risky.", "[log] events = true"]
        .iter()
        .for_each(|part| assert_has(&shown, part));
    assert!(fixture.files().values().all(|bytes| !String::from_utf8_lossy(bytes).contains("cat diary")));
    assert_has(fixture.run(&["replay", "--save", "cases"]).expect(2).stderr, "[log] events = true");
}

#[test]
fn a_past_job_is_shown_without_calling_any_hook() {
    let fixture = machine();
    fixture.config(Kind::Mcp.hook("h", "pre_tool_call", "answer = 'deny'") + RECORD);
    for job in ["first", "second"] {
        fixture.call(
            "pre_tool_call",
            json!({ "job": job, "tool": "dev.shell", "arguments": { "command": job } }),
        );
    }
    let (before, job) = (fixture.files(), fixture.audit()[0]["job"].take());
    assert_has(fixture.run(&["replay"]).expect(0).stdout, "second");
    let shown = fixture.run(&["replay", job.as_str().unwrap(), "--json"]).expect(0).json();
    assert_eq!(shown["calls"][0]["recorded"]["event"]["arguments"]["command"], "first");
    assert!(fixture.files() == before);
}

#[test]
fn a_replay_gets_the_recorded_replies_and_touches_nothing_real() {
    let (fixture, web) = (machine(), Web::start(|_| Response::new(200, "pong")));
    fixture.write("a.txt", "as it was");
    fixture.write("inner/new", "");
    crate::projects::git(&fixture, &fixture.project.join("inner"), &["init", "-q"]);
    let steps = json!([
        ["read", "a.txt"],
        ["read", "gone.txt"],
        ["find", "*.txt"],
        ["count", "workspace", "n"],
        ["run", "plain"],
        ["http", "POST", web.url, "ping"],
        ["notify", "hi"],
        ["revision"],
        ["kind", "a.txt"],
        ["status", "a.txt"],
        ["status", "inner"],
        ["matching", fixture.project.join("inner/*")],
        ["poll", "full"],
        ["ask", "why?"],
    ]);
    let grant = format!(
        "grant = {{ read = true, status = true, state = true, notify = true, http = ['{}'], commands = {{ plain = ['mktemp', 'madeXXX'], \
         full = ['true'] }} }}",
        web.host
    );
    let entry = Kind::Wasm.hook("h", "job_start", &format!("steps = {steps}"));
    fixture.config(entry.replace("grant.modify = true", &grant) + RECORD);
    (0..2).for_each(|_| assert_has(fixture.call("job_start", json!({})), "pong"));
    fixture.write("a.txt", "changed since");
    let (before, probe) = (fixture.files(), fixture.home.join("probe.wasm"));
    let report = fixture.run(&["replay", "--hook", probe.to_str().unwrap(), "--json"]).expect(0).json();
    assert_eq!((&report["replayed"], &report["differences"]), (&json!(2), &json!([])));
    assert!(fixture.files() == before && web.requests().len() == 2);

    assert_has(fixture.run(&["replay", "--save", "cases"]).expect(0).stdout, "Saved 2 new cases");
    assert_has(fixture.run(&["test", "--hook", probe.to_str().unwrap()]).expect(0).stdout, "2 passed");
}

#[test]
fn a_call_whose_state_could_not_be_saved_is_left_out_and_not_listed_as_different() {
    let fixture = machine();
    let entry = Kind::Wasm.hook("h", "job_start", "steps = [['count', 'workspace', 'n']]");
    fixture.config(entry.replace("grant.modify = true", "grant.state = true") + RECORD);
    fixture.call("job_start", json!({}));
    // A folder in the place of the draft makes the next save fail.
    let mut stored = files_below(&fixture.home.join("state")).into_iter();
    let stored = stored.find(|path| path.extension().is_some_and(|end| end == "json")).unwrap();
    let draft = format!(".{}.0.draft", stored.file_name().unwrap().display());
    std::fs::create_dir(stored.with_file_name(draft)).unwrap();
    assert_eq!(fixture.call("job_start", json!({}))["calls"][0]["failure"], "error");

    let probe = fixture.home.join("probe.wasm");
    let report = fixture.run(&["replay", "--hook", probe.to_str().unwrap(), "--json"]).expect(0).json();
    assert_eq!((&report["replayed"], &report["left_out"]), (&json!(1), &json!(1)));
}

#[test]
fn a_new_version_is_listed_where_it_differs_and_fails_the_saved_cases() {
    let fixture = Fixture::new();
    install(&fixture, HONEST.bytes(), RECORD);
    fixture.call("stop", json!({ "output": "Done." }));
    fixture.write("next.wasm", Guest::saying("Never.").bytes());
    let shown = fixture.run(&["replay", "--hook", "next.wasm", "--save", "cases"]).expect(1).stdout;
    ["was text: Not yet.", "now text: Never.", "1 different"]
        .iter()
        .for_each(|part| assert_has(&shown, part));
    assert_has(fixture.run(&["test", "--hook", "next.wasm"]).expect(1).stdout, "Not yet.");
}
