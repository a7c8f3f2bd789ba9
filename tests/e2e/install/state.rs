//! State belongs to one hook: it follows that hook to a new source, and no other hook inherits it.

use super::*;

const COUNT: &str = r#"steps=[["count", "workspace", "n"]]"#;
const PLACES: [&[&str]; 2] = [&["--user"], &[]];

fn counter(name: &str, version: &str) -> Vec<u8> {
    let command = json!({ "why": "to test", "background": true });
    let grants = json!({ "state": { "why": "to count" }, "commands": { "full": command } });
    guard(version, json!({ "name": name, "grants": grants, "timeout": "30s" }))
}

fn add(fixture: &Fixture, steps: &str, place: &[&str]) {
    let add = ["add", "a.wasm", "--name", "h", "--yes", "--set", steps, "--grant", "commands.full=echo done"];
    fixture.run(&[&add, place].concat()).expect(0);
}

/// A machine whose hook has counted to one.
fn counting(place: &[&str]) -> Fixture {
    let fixture = Fixture::new();
    fixture.write("a.wasm", counter("first", "1.0"));
    add(&fixture, COUNT, place);
    assert_eq!(reply(&fixture), 1);
    fixture
}

/// The reply to the hook's first step.
#[track_caller]
fn reply(fixture: &Fixture) -> Value {
    running(fixture)[0].as_str().unwrap().parse::<Value>().unwrap()[0]["ok"].take()
}

#[test]
fn remove_deletes_the_state_and_the_next_hook_starts_empty() {
    for place in PLACES {
        let fixture = counting(place);
        fixture.run(&["remove", "h", "--yes"]).expect(0);
        assert_eq!(files_below(&fixture.home.join("state")), Vec::<std::path::PathBuf>::new());
        add(&fixture, COUNT, place);
        assert_eq!([reply(&fixture), reply(&fixture)], [1, 2]);
        add(&fixture, COUNT, place);
        assert_eq!(reply(&fixture), 3);
    }
}

#[test]
fn the_next_hook_does_not_get_the_result_of_a_background_run() {
    let fixture = counting(&[]);
    add(&fixture, r#"steps=[["start", "full"]]"#, &[]);
    reply(&fixture);
    let poll = r#"steps=[["poll", "full"]]"#;
    add(&fixture, poll, &[]);
    eventually("the run has ended", || (reply(&fixture) != "Running").then_some(()));
    assert_ne!(reply(&fixture), "NotStarted");
    fixture.run(&["remove", "h", "--yes"]).expect(0);
    add(&fixture, poll, &[]);
    assert_eq!(reply(&fixture), "NotStarted");
}

#[test]
fn a_new_entry_starts_empty_after_the_old_one_was_deleted_by_hand() {
    let fixture = counting(&["--user"]);
    fixture.config("version = 1\n");
    add(&fixture, COUNT, &["--user"]);
    assert_eq!(reply(&fixture), 1);
}

#[test]
fn another_hook_at_the_same_path_starts_empty_however_it_got_there() {
    let fixture = counting(&["--user"]);
    fixture.write("a.wasm", counter("second", "2.0"));
    fixture.run(&["update", "--yes", "--accept-grants"]).expect(0);
    assert_eq!(reply(&fixture), 1);
    std::fs::remove_file(fixture.home.join("hookcage.lock")).unwrap();
    assert_eq!(reply(&fixture), 2);
    fixture.write("a.wasm", counter("third", "3.0"));
    assert_eq!(reply(&fixture), 1);
}

#[test]
fn state_follows_a_hook_to_its_new_source() {
    for place in PLACES {
        let fixture = counting(place);
        fixture.write("b.wasm", counter("first", "2.0"));
        fixture.run(&["update", "h", "--to", "b.wasm", "--yes"]).expect(0);
        assert_eq!(reply(&fixture), 2);
        assert_eq!(std::fs::read_dir(fixture.home.join("state")).unwrap().count(), 1);
    }
}

#[test]
fn state_follows_a_source_that_a_teammate_changed() {
    let fixture = counting(&[]);
    fixture.write("b.wasm", counter("first", "1.0"));
    for name in ["hookcage.toml", "hookcage.lock"] {
        fixture.write(name, fixture.read(name).replace("a.wasm", "b.wasm"));
    }
    fixture.run(&["trust", "--yes"]).expect(0);
    assert_eq!(reply(&fixture), 2);
}

#[test]
fn the_first_release_s_state_follows_the_same_hook_and_no_other() {
    for (name, count) in [("first", 2), ("second", 1)] {
        let fixture = counting(&[]);
        // That release named the folder after the entry alone, as in `tests/formats/v1`.
        let store = std::fs::read_dir(fixture.home.join("state")).unwrap().next().unwrap().unwrap();
        std::fs::rename(
            store.path(),
            fixture.home.join("state").join(&store.file_name().to_str().unwrap()[..32]),
        )
        .unwrap();
        fixture.write("b.wasm", counter(name, "2.0"));
        fixture.run(&["update", "h", "--to", "b.wasm", "--yes", "--accept-grants"]).expect(0);
        assert_eq!(reply(&fixture), count);
    }
}

#[test]
fn the_same_entry_in_another_config_file_leaves_the_user_s_state_alone() {
    let fixture = counting(&["--user"]);
    add(&fixture, COUNT, &["--config", "trial.toml"]);
    fixture.run(&["remove", "h", "--yes", "--config", "trial.toml"]).expect(0);
    assert_eq!(reply(&fixture), 2);
}
