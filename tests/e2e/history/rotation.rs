//! Old log files are compressed and then reduced to their holds, and every reader sees them in order.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    os::unix::fs::PermissionsExt,
    process::Stdio,
    time::{Duration, SystemTime},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::{Value, json};

use super::log::{line, listed};
use crate::{decisions::hooks::*, sandbox::guest::*, support::*};

fn objecting() -> Fixture {
    let fixture = Fixture::new();
    install(&fixture, HONEST.bytes(), "");
    fixture
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// A denial and an allowed call, which both took `mark` microseconds.
fn two_calls(mark: u64) -> String {
    line("s", "old", "pre_tool_call", "deny", mark) + &line("s", "old", "pre_tool_call", "allow", mark)
}

/// Makes a log so long that its next line rotates it.
fn overfill(fixture: &Fixture, name: &str) {
    let file = File::options().append(true).create(true).open(fixture.home.join(name)).unwrap();
    file.set_len(32 << 20).unwrap();
}

fn rotated_files(fixture: &Fixture, log: &str) -> Vec<String> {
    let names = fs::read_dir(&fixture.home).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names = Vec::from_iter(names.map(|name| name.into_string().unwrap()));
    names.retain(|name| name.starts_with(&format!("{log}-")));
    names.sort();
    names
}

fn wait_for_compression(fixture: &Fixture, log: &str) -> Vec<String> {
    let is_done = |names: &Vec<String>| !names.is_empty() && names.iter().all(|name| name.ends_with(".gz"));
    eventually("old files are compressed", || Some(rotated_files(fixture, log)).filter(is_done))
}

fn rotate(fixture: &Fixture) -> Vec<String> {
    overfill(fixture, "audit.jsonl");
    fixture.call("stop", json!({}));
    wait_for_compression(fixture, "audit")
}

fn marks(fixture: &Fixture, outcome: &str) -> Value {
    column(&listed(fixture, &["--hook", "old", "--outcome", outcome]), "micros")
}

#[test]
fn the_first_release_s_old_files_are_read_and_then_compressed_in_order() {
    let fixture = objecting();
    for (name, mark) in [("audit.3.jsonl", 1), ("audit.2.jsonl", 2), ("audit.1.jsonl", 3), ("audit.jsonl", 4)]
    {
        fixture.write(fixture.home.join(name), two_calls(mark));
    }
    assert_eq!(marks(&fixture, "allow"), json!([1, 2, 3, 4]));
    let names = rotate(&fixture);
    assert_eq!(names, [1, 2, 3, 4].map(|number| format!("audit-00000{number}.jsonl.gz")));
    assert_eq!(marks(&fixture, "allow"), json!([1, 2, 3, 4]));
    let (file, mut text) = (File::open(fixture.home.join(&names[0])).unwrap(), String::new());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    GzDecoder::new(file).read_to_string(&mut text).unwrap();
    assert_eq!(text, two_calls(1));
}

#[test]
fn holds_and_failures_outlast_the_other_calls_by_a_year() {
    let fixture = objecting();
    for (number, days) in [(1, 366), (2, 364)] {
        let name = format!("audit-{number:06}.holds.jsonl.gz");
        let path =
            fixture.write(fixture.home.join(name), gzip(&line("s", "old", "job_start", "deny", number)));
        let file = File::options().append(true).open(path).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 3600)).unwrap();
    }
    for number in 3..=14 {
        let text = two_calls(number) + &line("s", "old", "stop", "trap", number);
        fixture.write(fixture.home.join(format!("audit-{number:06}.jsonl.gz")), gzip(&text));
    }
    let names = rotate(&fixture);
    assert_eq!(names.iter().filter(|name| !name.contains("holds")).count(), 10);
    assert_eq!(marks(&fixture, "held"), Value::from_iter(2..=14));
    assert_eq!(marks(&fixture, "failed"), Value::from_iter(3..=14));
    assert_eq!(marks(&fixture, "allow"), Value::from_iter(6..=14));
    assert_eq!(listed(&fixture, &["--stats", "--hook", "old"])[0]["hooks"][0]["holds"], 13);
}

#[test]
fn whatever_a_killed_helper_left_is_read_once_and_finished_by_the_next() {
    let fixture = objecting();
    let write = |name: &str, bytes: &[u8]| fixture.write(fixture.home.join(name), bytes);
    write("audit-000001.jsonl", two_calls(1).as_bytes());
    write("audit-000001.jsonl.gz", &gzip(&two_calls(1)));
    write("audit-000002.jsonl", two_calls(2).as_bytes());
    let draft = write(".audit.jsonl.0.draft", &gzip(&two_calls(2))[..20]);
    assert_eq!(marks(&fixture, "deny"), json!([1, 2]));
    assert_eq!(rotate(&fixture).len(), 3);
    assert_eq!(marks(&fixture, "deny"), json!([1, 2]));
    assert!(!draft.exists());
}

#[test]
fn a_call_does_not_wait_for_compression() {
    let fixture = objecting();
    let helpers_lock = File::create(fixture.home.join("audit.jsonl.lock")).unwrap();
    helpers_lock.lock().unwrap();
    overfill(&fixture, "audit.jsonl");
    assert_eq!(fixture.call("stop", json!({}))["outcome"], "object");
    assert_eq!(rotated_files(&fixture, "audit"), ["audit-000001.jsonl"]);
    helpers_lock.unlock().unwrap();
    assert_eq!(wait_for_compression(&fixture, "audit"), ["audit-000001.jsonl.gz"]);
}

#[test]
fn a_full_log_whose_lock_is_stuck_still_gets_the_line() {
    let fixture = objecting();
    overfill(&fixture, "audit.jsonl");
    let stuck = File::open(fixture.home.join("audit.jsonl")).unwrap();
    stuck.lock().unwrap();
    fixture.call("stop", json!({}));
    assert_eq!(column(&listed(&fixture, &[]), "reason"), json!(["Not yet."]));
}

#[test]
fn a_damaged_file_does_not_hide_the_others() {
    let fixture = Fixture::new();
    fixture.write(fixture.home.join("audit-000001.jsonl.gz"), &gzip(&two_calls(1))[..20]);
    fixture.write(fixture.home.join("audit-000002.jsonl.gz"), "not gzip at all");
    fixture.write(fixture.home.join("audit-000003.jsonl.gz"), gzip(&two_calls(3)));
    assert_eq!(marks(&fixture, "deny"), json!([3]));
    assert_has(fixture.run(&["log"]).expect(0).stderr, "Left out 2 lines");
}

#[test]
fn follow_misses_and_repeats_nothing_while_it_is_suspended_for_two_rotations() {
    let fixture = objecting();
    fixture.write(fixture.home.join("audit.1.jsonl"), line("s", "old", "job_start", "deny", 1));
    let mut log = fixture.command(&["log", "--follow", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(log.stdout.take().unwrap()).lines();
    let mut next_event = || lines.next().unwrap().unwrap().parse::<Value>().unwrap()["event"].take();
    fixture.call("post_compact", json!({}));
    assert_eq!([next_event(), next_event()], ["job_start", "post_compact"]);
    let pid = rustix::process::Pid::from_child(&log);
    rustix::process::kill_process(pid, rustix::process::Signal::STOP).unwrap();
    rotate(&fixture);
    rotate(&fixture);
    fixture.call("post_compact", json!({}));
    rustix::process::kill_process(pid, rustix::process::Signal::CONT).unwrap();
    assert_eq!([next_event(), next_event(), next_event()], ["stop", "stop", "post_compact"]);
    drop(lines);
    assert!(eventually("log ends", || log.try_wait().unwrap()).success());
}

#[test]
fn replay_reads_a_job_and_its_events_from_compressed_files() {
    let fixture = machine();
    fixture.config(Kind::Wasm.hook("h", "job_start", "answer = 'deny'") + "[log]\nevents = true");
    fixture.call("job_start", json!({ "input": "The first prompt." }));
    let job = fixture.audit()[0]["job"].as_str().unwrap().to_owned();
    for log in ["audit", "events"] {
        let path = fixture.home.join(format!("{log}.jsonl"));
        fixture.write(&path, fixture.read(&path) + &(" ".repeat(1023) + "\n").repeat(32 << 10));
    }
    fixture.call("job_start", json!({ "input": "The second prompt." }));
    for log in ["audit", "events"] {
        wait_for_compression(&fixture, log);
    }
    assert_has(fixture.run(&["replay", &job]).expect(0).stdout, "The first prompt.");
}

#[test]
fn shippers_get_the_current_and_the_previous_file_under_names_that_never_change() {
    let fixture = objecting();
    let links = || {
        let mut paths = files_below(&fixture.home.join("audit"));
        paths.sort();
        Vec::from_iter(paths.iter().map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()))
    };
    let is_current = |name: &str| {
        fixture.read(fixture.home.join("audit").join(name)) == fixture.read(fixture.home.join("audit.jsonl"))
    };
    fixture.call("stop", json!({}));
    fixture.call("stop", json!({}));
    assert!(links() == ["000001.jsonl"] && is_current("000001.jsonl"));
    rotate(&fixture);
    rotate(&fixture);
    assert!(links() == ["000002.jsonl", "000003.jsonl"] && is_current("000003.jsonl"));
    assert_eq!(listed(&fixture, &[]).len(), 4);
    // A log that the user has deleted leaves no copy behind.
    fs::remove_file(fixture.home.join("audit.jsonl")).unwrap();
    fixture.call("stop", json!({}));
    assert!(links() == ["000004.jsonl"] && is_current("000004.jsonl"));
}

#[test]
fn a_running_agent_starts_a_new_log_when_the_old_one_is_deleted() {
    let mut fixture = machine();
    fixture.config(Kind::Wasm.hook("h", "job_start", "answer = 'deny'"));
    let mut agent = Agent::start(&mut fixture, Vec::new());
    agent.prompt("One.");
    fs::remove_file(fixture.home.join("audit.jsonl")).unwrap();
    agent.prompt("Two.");
    assert_eq!(fixture.audit().len(), 1);
}
