//! The audit log, and `log`.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, BufWriter, Write},
    os::unix::fs::PermissionsExt,
    process::Stdio,
};

use serde_json::{Value, json};

use crate::{decisions::hooks::*, sandbox::guest::*, support::*};

pub fn line(session: &str, hook: &str, event: &str, outcome: &str, micros: u64) -> String {
    let (answer, failure) = if outcome == "trap" { (None, Some(outcome)) } else { (Some(outcome), None) };
    let fields = json!({
        "version": 1, "time": "2026-01-01T00:00:00.000Z", "session": session, "job": "j", "agent": "a",
        "event": event, "hook": hook, "answer": answer, "failure": failure, "fuel": micros * 10,
        "micros": micros,
    });
    format!("{fields}\n")
}

fn with_calls() -> Fixture {
    let fixture = Fixture::new();
    let lines = [
        line("s1", "guard", "pre_tool_call", "allow", 1),
        line("s1", "guard", "pre_tool_call", "deny", 2),
        line("s10", "guard", "pre_tool_call", "trap", 9),
        line("s10", "gate", "stop", "text", 4),
    ];
    fixture.write(fixture.home.join("audit.jsonl"), lines.concat());
    fixture
}

pub fn listed(fixture: &Fixture, args: &[&str]) -> Vec<Value> {
    let run = fixture.run(&[&["log", "--json"], args].concat()).expect(0);
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn filters_pick_calls() {
    let fixture = with_calls();
    let picks: [(&[&str], Value); 7] = [
        (&[], json!([1, 2, 9, 4])),
        (&["--session", "s1"], json!([1, 2])),
        (&["--hook", "gate"], json!([4])),
        (&["--event", "pre_tool_call", "--session", "s10"], json!([9])),
        (&["--outcome", "held"], json!([2, 4])),
        (&["--outcome", "Deny", "--outcome", "failed"], json!([2, 9])),
        (&["--hook", "guard", "-n", "2"], json!([2, 9])),
    ];
    for (args, micros) in picks {
        assert_eq!(column(&listed(&fixture, args), "micros"), micros, "{args:?}");
    }
    assert_has(fixture.run(&["log", "--outcome", "deni"]).expect(2).stderr, "deny");
}

#[test]
fn stats_sum_up_each_hook() {
    let guard = json!({
        "hook": "guard", "calls": 3, "holds": 1, "failures": 1,
        "median_micros": 2, "worst_micros": 9, "median_fuel": 20, "worst_fuel": 90,
    });
    assert_eq!(listed(&with_calls(), &["--stats"])[0]["hooks"][1], guard);
}

#[test]
fn a_hook_can_neither_forge_a_line_nor_move_the_cursor_nor_log_a_secret() {
    let mut fixture = machine();
    let text =
        r#"text = "a\n{\"hook\":\"forged\"}\r\u001b[2J\u009b2J\u2028\u202e hunter2hunter2", answer = 'deny'"#;
    fixture
        .config(Kind::Wasm.hook("h", "job_start", text) + "[secrets]\nenv = ['TOKEN']\n[log]\nevents = true");
    fixture.env("TOKEN", "hunter2hunter2").call("job_start", json!({ "input": "Use hunter2hunter2." }));
    let stored = ["audit.jsonl", "events.jsonl"].map(|name| fixture.home.join(name));
    let shown =
        [&["log"][..], &["log", "--json"], &["replay"]].map(|args| fixture.run(args).expect(0).stdout);
    for text in stored.iter().map(|path| fixture.read(path)).chain(shown) {
        assert_has(&text, "forged");
        assert_lacks(&text, "hunter2");
        assert!(!text.contains(['\r', '\x1b', '\u{9b}', '\u{2028}', '\u{202e}']), "{text:?}");
        assert_lacks(&text, "\n{\"hook");
    }
    assert_eq!(stored.map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777), [0o600; 2]);
}

#[test]
fn a_torn_line_costs_that_line_alone() {
    let fixture = with_calls();
    install(&fixture, HONEST.bytes(), "");
    let path = fixture.home.join("audit.jsonl");
    fixture.write(&path, fixture.read(&path) + r#"{"version":1,"ti"#);
    assert_has(fixture.run(&["log"]).expect(0).stderr, "Left out 1 line");
    fixture.call("stop", json!({}));
    assert_eq!(column(&listed(&fixture, &[]), "hook"), json!(["guard", "guard", "guard", "gate", "guest"]));
}

/// Makes the log so long that one more line leads to its rotation.
fn fill(fixture: &Fixture) {
    let file = File::options().append(true).create(true).open(fixture.home.join("audit.jsonl")).unwrap();
    file.set_len((32 << 20) - 100).unwrap();
}

#[test]
fn fifty_processes_leave_fifty_whole_lines_across_a_rotation() {
    let fixture = Fixture::new();
    install(&fixture, HONEST.bytes(), "");
    fill(&fixture);
    std::thread::scope(|scope| (0..50).for_each(|_| drop(scope.spawn(|| fixture.call("stop", json!({}))))));
    assert_eq!(fixture.audit().len(), 49);
    assert_eq!(column(&listed(&fixture, &[]), "reason"), json!(vec!["Not yet."; 50]));
}

#[test]
fn follow_shows_each_new_call_across_a_rotation_and_ends_with_its_reader() {
    let fixture = Fixture::new();
    install(&fixture, HONEST.bytes(), "");
    fill(&fixture);
    let mut log = fixture.command(&["log", "--follow", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(log.stdout.take().unwrap()).lines();
    for event in ["stop", "post_compact", "stop"] {
        fixture.call(event, json!({}));
        assert_has(lines.next().unwrap().unwrap(), &format!(r#""event":"{event}""#));
    }
    drop(lines);
    assert!(eventually("log ends", || log.try_wait().unwrap()).success());
}

/// Keeping the lines, or the entries that are parsed from them, would take more than this limit.
#[test]
fn stats_on_a_hundred_thousand_lines_fit_in_10_mb() {
    assert_stats_fit(100, 10_000);
}

#[test]
#[ignore = "slow"]
fn stats_on_a_million_lines_fit_in_64_mb() {
    assert_stats_fit(1000, 48_000);
}

fn assert_stats_fit(thousands_of_lines: u32, data_limit_kib: u32) {
    let fixture = Fixture::new();
    let mut file = BufWriter::new(File::create(fixture.home.join("audit.jsonl")).unwrap());
    let thousand: String = (0..1000).map(|micros| line("s", "guard", "stop", "allow", micros)).collect();
    (0..thousands_of_lines).for_each(|_| file.write_all(thousand.as_bytes()).unwrap());
    drop(file);
    let mut log = fixture.after(&format!("ulimit -d {data_limit_kib}"), &["log", "--stats", "--json"]);
    assert_eq!(Run::of(&mut log, "").expect(0).json()["hooks"][0]["calls"], 1000 * thousands_of_lines);
}
