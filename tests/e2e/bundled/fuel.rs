//! Ten times the usual input burns at most twelve times the fuel.

use serde_json::{Value, json};

use crate::support::*;

/// `case` makes a case whose input is `scale` times the usual one.
#[track_caller]
fn assert_linear(hook: &str, case: impl Fn(usize) -> Value) {
    let fixture = Fixture::new();
    let [usual, tenfold] = [1, 10].map(|scale| {
        let file = fixture.write(format!("{scale}.toml"), toml::to_string(&case(scale)).unwrap());
        let args = ["test", file.to_str().unwrap(), "--hook", &format!("builtin:{hook}"), "--json"];
        fixture.run(&args).expect(0).json()["cases"][0]["fuel"].as_u64().unwrap()
    });
    println!("{hook}: {usual} and {tenfold} fuel, {:.1} times", tenfold as f64 / usual as f64);
    assert!(usual < tenfold && tenfold <= 12 * usual, "{hook}: {usual}, then {tenfold}");
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn prose(scale: usize) -> String {
    lines(100 * scale, |number| format!("Step {number} of the work is done, and it is described here."))
}

fn writing(scale: usize) -> Value {
    json!({ "tool": "dev.write_file", "arguments": { "path": "a.py", "content": prose(scale) }, "request": "Write." })
}

#[test]
fn todo_gate() {
    assert_linear("todo-gate", |scale| {
        let list = lines(50 * scale, |number| format!("- [x] Plan step {number}\n  - [ ] Do step {number}"));
        json!({ "event": "stop", "expect": "text", "given": { "files": { "TODO.md": list } } })
    });
}

#[test]
fn test_gate() {
    assert_linear("test-gate", |scale| {
        let stdout = lines(300 * scale, |number| format!("test errors::case_{number} ... ok")) + "1 FAILED";
        let given = json!({ "commands": { "test": { "status": 1, "stdout": stdout } } });
        json!({ "event": "stop", "says": "1 FAILED", "expect": "text", "given": given })
    });
}

#[test]
fn ci_gate() {
    assert_linear("ci-gate", |scale| {
        let run = |id| json!({ "id": id, "workflow_id": id, "status": "queued", "repository": { "about": prose(1) } });
        let runs: Value = (0..10 * scale).map(run).collect();
        let http = json!([{ "url": "https://api.github.com/*", "json": { "workflow_runs": runs } }]);
        let given = json!({ "files": { ".git/HEAD": "a".repeat(40) }, "http": http });
        json!({ "event": "stop", "expect": "text", "config": { "repository": "acme/app" }, "given": given })
    });
}

#[test]
fn approval_gate() {
    assert_linear("approval-gate", |scale| {
        let given =
            json!({ "commands": { "request": {}, "check": { "status": 1, "stdout": prose(scale) } } });
        json!({ "event": "stop", "expect": "text", "with": { "output": prose(scale) }, "given": given })
    });
}

#[test]
fn redact_secrets() {
    assert_linear("redact-secrets", |scale| {
        let result = (prose(1) + &format!("fake-password ghp_{}\n", "FAKE".repeat(9))).repeat(scale);
        let given = json!({ "secrets": { "PASSWORD": "fake-password" } });
        json!({ "event": "post_tool_call", "expect": "modify", "with": { "result": result }, "given": given })
    });
}

#[test]
fn redact_secrets_on_text_that_starts_a_rule_again_and_again() {
    for piece in
        ["password=", "a,password\n", "-eyJ", "://a:", "%253d", "Cookie: a=b;", "-----BEGIN PRIVATE KEY-----"]
    {
        assert_linear("redact-secrets", |scale| {
            let result = format!("ghp_{}\n{}", "FAKE".repeat(9), piece.repeat(500 * scale));
            json!({ "event": "post_tool_call", "expect": "modify", "with": { "result": result } })
        });
    }
}

#[test]
fn format_on_edit() {
    assert_linear("format-on-edit", |scale| {
        let given = json!({ "commands": { "format": {}, "lint": { "status": 1, "stdout": prose(scale) } } });
        json!({ "event": "post_tool_call", "expect": "advise", "with": writing(scale), "given": given })
    });
}

#[test]
fn notify() {
    assert_linear(
        "notify",
        |scale| json!({ "event": "job_end", "expect": "allow", "with": { "output": prose(scale) } }),
    );
}

#[test]
fn intent_check() {
    assert_linear("intent-check", |scale| {
        let (given, config) = (json!({ "model": { "replies": ["YES"] } }), json!({ "max_bytes": 100_000 }));
        json!({ "event": "pre_tool_call", "expect": "allow", "with": writing(scale), "config": config, "given": given })
    });
}

#[test]
fn a_listing_of_ten_megabytes_is_redacted_within_the_default_fuel() {
    let line = "node_modules/some-page-header/src/global.spec.helper.js\n";
    let result = json!({ "$repeat": line, "times": 10_000_000 / line.len() });
    let case = json!({ "event": "post_tool_call", "timeout": "30s", "expect": "allow", "with": { "result": result } });
    let fixture = Fixture::new();
    fixture.write("case.toml", toml::to_string(&case).unwrap());
    fixture.run(&["test", "case.toml", "--hook", "builtin:redact-secrets"]).expect(0);
}
