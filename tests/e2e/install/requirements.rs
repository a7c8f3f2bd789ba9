//! What a manifest suggests and requires.

use serde_json::json;

use super::assert_refused;
use crate::support::*;

#[test]
fn a_suggested_argv_runs_only_once_it_was_shown_and_accepted() {
    let fixture = Fixture::new();
    let asks =
        |word: &str| json!({ "commands": { "plain": { "why": "to test", "suggest": ["echo", word] } } });
    fixture.probe_asking("a.wasm", asks("two words"));
    assert_has(fixture.run(&["inspect", "a.wasm"]).expect(0).stdout, "it suggests `echo 'two words'`");
    let reply = || fixture.call("stop", json!({}))["calls"][0]["reason"].to_string();
    fixture.config("[[hook]]\nuse = '../project/a.wasm'\ntimeout = '1m'\nconfig.steps = [['run', 'plain']]");
    assert_lacks(reply(), "two words");

    fixture.config("version = 1");
    let add = ["add", "a.wasm", "--set", "steps=[['run', 'plain']]", "--yes"];
    assert_has(fixture.run(&add[..4]).expect(1).stdout, "run `echo 'two words'` in a jail");
    fixture.run(&add).expect(0);
    assert_has(fixture.read("hookcage.toml"), r#"plain = ["echo", "two words"]"#);

    fixture.probe_asking("a.wasm", asks("another"));
    fixture.run(&["update", "probe", "--yes", "--accept-grants"]).expect(0);
    assert_lacks(fixture.read("hookcage.toml"), "another");
    fixture.run(&["add", "a.wasm", "--name", "b", "--grant", "commands.plain=true", "--yes"]).expect(0);
    assert_lacks(fixture.read("hookcage.toml"), "another");
}

#[test]
fn a_hook_that_lacks_what_it_requires_is_an_error_in_add_update_and_doctor() {
    let fixture = Fixture::new();
    let why = json!({ "why": "to test" });
    let grants = json!({ "state": why, "notify": why, "commands": { "plain": why } });
    fixture.probe_with(
        "a.wasm",
        json!({ "grants": grants, "requires": ["commands.plain", ["state", "notify"]] }),
    );
    assert_refused(&fixture, &["add", "a.wasm", "--yes"], "--grant 'commands.plain=COMMAND'");
    let add = [
        "add",
        "a.wasm",
        "--yes",
        "--grant=commands.plain=true",
        "--grant=state=false",
        "--grant=notify=false",
    ];
    assert_refused(&fixture, &add, "cannot work without the grant `state` or `notify`");
    fixture.run(&add[..5]).expect(0);
    assert_refused(&fixture, &["update", "probe", "--yes", "--grant=notify=false"], "cannot work without");
    fixture.run(&["doctor"]).expect(0);

    fixture.write("hookcage.toml", fixture.read("hookcage.toml").replace("notify = true", "notify = false"));
    fixture.run(&["trust", "--yes"]).expect(0);
    assert_has(fixture.run(&["doctor"]).expect(1).stdout, "fix: hookcage update probe --grant state");
    fixture.run(&["update", "probe", "--grant", "state", "--yes"]).expect(0);
    fixture.run(&["doctor"]).expect(0);
}

#[test]
fn a_bundled_hook_that_would_do_nothing_is_not_added() {
    let fixture = Fixture::new();
    for (hook, grants) in [
        ("test-gate", &[][..]),
        ("format-on-edit", &[]),
        ("notify", &["--grant=notify=false"]),
        ("todo-gate", &["--grant=read=false", "--grant=state=false"]),
        ("ci-gate", &["--grant=http=false"]),
        ("intent-check", &["--grant=model=false"]),
        ("redact-secrets", &["--grant=modify=false"]),
    ] {
        let source = format!("builtin:{hook}");
        assert_refused(&fixture, &[&["add", &source, "--yes"], grants].concat(), "cannot work without");
    }
}

#[test]
fn a_requirement_or_a_suggestion_that_makes_no_sense_is_refused() {
    let fixture = Fixture::new();
    let suggesting = |argv| json!({ "grants": { "commands": { "a": { "why": "", "suggest": argv } } } });
    for (keys, words) in [
        (json!({ "requires": ["state"] }), "`state` is not a key under `grants`"),
        (json!({ "requires": [[]] }), "can never be met"),
        (suggesting(json!([])), "give the program"),
        (suggesting(json!(["true", "a\n  may not  do harm"])), "control character"),
        (suggesting(json!(["true", " ".repeat(500)])), "too long to review"),
    ] {
        fixture.probe_with("a.wasm", keys);
        assert_refused(&fixture, &["add", "a.wasm", "--yes"], words);
    }
}
