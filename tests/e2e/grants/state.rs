//! The `state` grant.

use std::{fs, path::PathBuf, process::Stdio};

use super::*;

const STATE: &str = "state = true";

fn count() -> Value {
    json!([["count", "workspace", "n"]])
}

fn workspace_store(fixture: &Fixture) -> PathBuf {
    let hook = fs::read_dir(fixture.home.join("state")).unwrap().next().unwrap().unwrap().path();
    let mut files = fs::read_dir(hook.join("workspaces")).unwrap().map(|file| file.unwrap().path());
    files.find(|path| path.extension().is_some_and(|end| end == "json")).unwrap()
}

#[test]
fn state_is_kept_by_session_and_by_workspace() {
    let fixture = machine();
    fixture.config(entry(STATE, &json!([["count", "session", "n"], ["count", "workspace", "n"]])));
    for (session, counts) in [("a", [1, 1]), ("a", [2, 2]), ("b", [1, 3])] {
        assert_eq!(results(&fixture.call("job_start", json!({ "session": session }))), json!(counts));
    }
    fixture.write("../other/file", "");
    let elsewhere = fixture.run(&["call", "job_start", "--json", "--workspace", "../other"]);
    assert_eq!(results(&elsewhere.json()), json!([1, 1]));
    let steps = json!([["delete", "workspace", "n"], ["get", "workspace", "n"]]);
    assert_eq!(attempt(&fixture, STATE, steps), json!([null, null]));
    assert_eq!(attempt(&fixture, STATE, count()), json!([1]));
}

#[test]
fn fifty_processes_that_add_one_leave_fifty() {
    let fixture = machine();
    assert_eq!(attempt(&fixture, STATE, json!([["get", "workspace", "n"]])), json!([null]));
    fixture.config(entry(STATE, &count()));
    let add =
        |number: u32| results(&fixture.call("job_start", json!({ "session": (number % 5).to_string() })));
    let mut counts: Vec<u64> = std::thread::scope(|scope| {
        let running: Vec<_> = (0..50).map(|number| scope.spawn(move || add(number))).collect();
        running.into_iter().map(|one| one.join().unwrap()[0].as_u64().unwrap()).collect()
    });
    counts.sort();
    assert_eq!(counts, Vec::from_iter(1..=50));
    assert_eq!(attempt(&fixture, STATE, json!([["get", "workspace", "n"]])), json!([50]));
}

#[test]
fn state_is_kept_only_when_the_call_succeeds() {
    let fixture = machine();
    for (ending, kept) in
        [("'error'", 0), ("'panic'", 0), ("'modify', value = 'ungranted'", 0), ("'deny'", 1)]
    {
        fixture.config(entry(STATE, &count()).replace("steps =", &format!("answer = {ending}, steps =")));
        assert_eq!(fixture.call("job_start", json!({}))["outcome"], "deny");
        let left = attempt(&fixture, STATE, json!([["get", "workspace", "n"]]));
        assert_eq!(left[0].as_u64().unwrap_or(0), kept, "{ending}");
    }
}

#[test]
fn state_holds_one_mebibyte() {
    let fixture = machine();
    let fill = |key| json!(["fill", "workspace", key, "600000"]);
    assert_eq!(attempt(&fixture, STATE, json!([fill("a")])), json!([null]));
    let steps = json!([fill("b"), fill("a"), ["delete", "workspace", "a"], fill("b")]);
    assert_eq!(attempt(&fixture, STATE, steps), json!(["OverLimit", null, null, null]));
}

#[test]
fn a_kill_in_the_middle_of_a_write_leaves_the_state_whole_and_no_litter() {
    let fixture = machine();
    let steps = json!([
        ["count", "workspace", "a"],
        ["fill", "workspace", "big", "900000"],
        ["count", "workspace", "z"]
    ]);
    attempt(&fixture, STATE, steps);
    let dir = workspace_store(&fixture).parent().unwrap().to_owned();
    let files = || fs::read_dir(&dir).unwrap().count();
    let at_rest = files();
    let mut interrupted = 0;
    // A kill counts only if it leaves the draft behind. On a busy machine it often comes too late.
    eventually("three kills have interrupted a write", || {
        let mut child = fixture.command(&["call", "job_start"]).stdout(Stdio::null()).spawn().unwrap();
        // The draft of the new state is one more file.
        while files() == at_rest && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        interrupted += usize::from(files() > at_rest);
        let after = results(&fixture.call("job_start", json!({})));
        assert!(after[0].as_u64() > Some(1) && after[0] == after[2], "{after}");
        assert_eq!(files(), at_rest);
        (interrupted == 3).then_some(())
    });
}

#[test]
fn another_hooks_state_is_out_of_reach_even_under_its_name() {
    let fixture = machine();
    let own = entry(STATE, &count());
    fixture.config(&own);
    fixture.call("job_start", json!({}));
    fs::copy(fixture.home.join("probe.wasm"), fixture.home.join("twin.wasm")).unwrap();
    for other in [own.replace("'h'", "'other'"), own.replace("probe.wasm", "twin.wasm")] {
        fixture.config(other);
        assert_eq!(results(&fixture.call("job_start", json!({}))), json!([1]));
    }
}

#[test]
fn a_project_cannot_share_the_state_of_the_users_hook_by_naming_its_file() {
    let fixture = machine();
    fixture.config(entry(STATE, &count()));
    fixture.write("hookcage.toml", entry(STATE, &count()).replace("probe.wasm", "../store/probe.wasm"));
    fixture.run(&["trust", "--yes"]).expect(0);
    assert_eq!(results(&fixture.call("job_start", json!({}))), json!([1]));
}

#[test]
fn the_read_grant_does_not_open_state_that_lies_in_the_workspace() {
    let fixture = machine();
    attempt(&fixture, STATE, count());
    fixture.write("plain", "text");
    fixture.config(entry(
        "read = true",
        &json!([["read", workspace_store(&fixture)], ["read", "project/plain"]]),
    ));
    let outcome = fixture.run(&["call", "job_start", "--json", "--workspace", ".."]).json();
    assert_eq!(results(&outcome), json!([REFUSED, "text"]));
}
