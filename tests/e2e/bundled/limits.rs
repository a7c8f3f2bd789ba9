//! Each number on the bundled hooks' page, at its limit and past it.

use super::*;

/// Plays a case, which must pass.
#[track_caller]
fn passes(hook: &str, case: Value) {
    let fixture = Fixture::new();
    fixture.write("case.toml", toml::to_string(&case).unwrap());
    fixture.run(&["test", "case.toml", "--hook", &format!("builtin:{hook}")]).expect(0);
}

#[test]
fn todo_gate_lists_20_tasks_with_200_characters_of_each() {
    let stop = |list: String, says: &str, lacks: &str| {
        let given = json!({ "files": { "TODO.md": list } });
        passes(
            "todo-gate",
            json!({ "event": "stop", "given": given, "expect": "text", "says": says, "lacks": lacks }),
        );
    };
    let tasks = |count| (1..=count).map(|number| format!("- [ ] task {number}\n")).collect();
    stop(tasks(20), "task 20", "more");
    stop(tasks(21), "and 1 more", "task 21");
    stop(format!("- [ ] {}AB", "é".repeat(199)), "éA", "AB");
}

#[test]
fn todo_gate_keeps_500_of_the_agents_own_tasks() {
    for (count, says) in [(499, "and 479 more"), (500, "and 480 more"), (501, "and 480 more")] {
        let with = json!({ "tool": "dev.todo", "arguments": { "todos": vec!["Write docs"; count] } });
        let listed = json!({ "event": "post_tool_call", "with": with, "expect": "allow" });
        passes("todo-gate", json!({ "step": [listed, { "event": "stop", "expect": "text", "says": says }] }));
    }
}

#[test]
fn test_gate_starts_early_only_with_a_timeout_under_30_seconds() {
    for (timeout, did) in [("29999ms", json!(["start test"])), ("30s", json!([]))] {
        let with = json!({ "tool": "dev.write_file", "arguments": { "path": "a.py", "content": "x" } });
        let mut case = json!({ "event": "post_tool_call", "with": with, "expect": "allow", "did": did });
        (case["timeout"], case["given"]) = (timeout.into(), json!({ "commands": { "test": {} } }));
        passes("test-gate", case);
    }
}

#[test]
fn test_gate_waits_for_a_suite_of_up_to_two_minutes() {
    for (takes, expect) in [("117s", "allow"), ("120s", "text")] {
        let given = json!({ "commands": { "test": { "takes": takes } } });
        passes("test-gate", json!({ "event": "stop", "given": given, "expect": expect }));
    }
}

#[test]
fn ci_gate_polls_40_times_or_fewer_past_20_runs() {
    for (runs, polls) in [(1, 40), (20, 40), (21, 39)] {
        let runs: Value =
            (0..runs).map(|id| json!({ "id": id, "workflow_id": id, "status": "queued" })).collect();
        let http = json!([{ "url": "https://api.github.com/*", "json": { "workflow_runs": runs } }]);
        let mut case =
            json!({ "event": "stop", "timeout": "10m", "expect": "text", "did": vec!["GET *"; polls] });
        case["config"] = json!({ "repository": "acme/app", "poll_seconds": 1 });
        case["given"] = json!({ "files": { ".git/HEAD": "a".repeat(40) }, "http": http });
        passes("ci-gate", case);
    }
}

#[test]
fn notify_quotes_200_characters() {
    for (length, mark) in [(200, ""), (201, "…")] {
        let did = [format!("notify *: {}{mark}", "x".repeat(200))];
        let with = json!({ "output": "x".repeat(length) });
        passes("notify", json!({ "event": "job_end", "with": with, "expect": "allow", "did": did }));
    }
}

#[test]
fn intent_check_asks_a_question_of_up_to_40_000_bytes() {
    let empty =
        r#"{"request":"Go.","workspace":"/p","call":{"tool":"a.b","arguments":"","actions":[],"cwd":"/p"}}"#;
    for (length, expect) in [(40_000, "allow"), (40_001, "escalate")] {
        let mut with = json!({ "request": "Go.", "workspace": "/p", "cwd": "/p", "tool": "a.b" });
        with["arguments"] = json!({ "a": "x".repeat(length - empty.len() - r#"{"a":}"#.len()) });
        let given = json!({ "model": { "replies": ["YES"] } });
        passes(
            "intent-check",
            json!({ "event": "pre_tool_call", "with": with, "given": given, "expect": expect }),
        );
    }
}
