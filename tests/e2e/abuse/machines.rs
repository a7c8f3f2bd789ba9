//! On a broken machine a guard still decides wherever it can, and says so where it cannot.

use std::{fs, os::unix::process::CommandExt, process::Command};

use rustix::process::geteuid;
use serde_json::{Value, json};

use crate::{adapt::payload, sandbox::guest::*, support::*};

const ADAPT: [&str; 2] = ["adapt", "claude"];

fn guarded(fixture: Fixture) -> Fixture {
    fixture.config("[[hook]]\nuse = 'builtin:command-guard'\ntimeout = '30s'");
    fixture
}

/// Returns the payload of a shell call. Nothing runs the command.
fn shell_call(fixture: &Fixture, command: &str) -> String {
    let mut call = payload(fixture, "claude/PreToolUse-shell");
    call["tool_input"]["command"] = command.into();
    call.to_string()
}

/// Returns the answer of `adapt` to a shell call.
#[track_caller]
fn judged(fixture: &Fixture, adapt: &mut Command, command: &str) -> Value {
    Run::of(adapt, shell_call(fixture, command)).expect(0).json()
}

/// Gives what the person is told beside the denial.
#[track_caller]
fn assert_decides(fixture: &Fixture, mut adapt: Command) -> String {
    assert_eq!(judged(fixture, &mut adapt, "ls")["hookSpecificOutput"], Value::Null);
    let answer = judged(fixture, &mut adapt, "git push --force");
    assert_has(&answer["hookSpecificOutput"], "command-guard");
    assert_lacks(&answer["hookSpecificOutput"], "it failed");
    answer["systemMessage"].to_string()
}

/// The binary, for a user whom file modes bind. Root becomes one who has no entry in the user list.
fn unprivileged(fixture: &Fixture, args: &[&str]) -> Command {
    let copy = fixture.root.join("hookcage");
    if !copy.exists() {
        // Another process copies it, since a file that this one has open for writing cannot be run.
        Run::of(fixture.program("cp").arg(binary()).arg(&copy), "").expect(0);
    }
    let mut command = fixture.program(copy.to_str().unwrap());
    if geteuid().is_root() {
        Run::of(fixture.program("chown").args(["-hR", "54321"]).arg(&fixture.root), "").expect(0);
        command.uid(54321).gid(54321);
    }
    command.args(args);
    command
}

#[test]
fn sixty_events_at_once_on_a_cold_cache_lose_no_count_no_line_and_no_answer() {
    let fixture = Fixture::cold();
    fixture.probe();
    let steps = "config = { answer = 'deny', steps = [['count', 'session', 'n']] }";
    fixture.config(format!("[[hook]]\nuse = 'probe.wasm'\ntimeout = '30s'\ngrant.state = true\n{steps}"));
    std::thread::scope(|scope| {
        for number in 0..60 {
            let fixture = &fixture;
            scope.spawn(move || {
                let mut adapt = fixture.command(&["adapt", "claude", "--deadline", "5m"]);
                assert_has(judged(fixture, &mut adapt, &format!("echo {number}")), "probe denied it: [{");
            });
        }
    });
    let mut counts: Vec<String> = fixture.audit().iter().map(|call| call["reason"].to_string()).collect();
    counts.sort_by_key(|count| (count.len(), count.clone()));
    let expected = (1..=60).map(|count| json!(json!([{ "ok": count }]).to_string()).to_string());
    assert_eq!(counts, expected.collect::<Vec<_>>());
}

#[test]
fn code_from_another_engine_is_compiled_again_even_under_a_true_receipt() {
    let fixture = Fixture::cold();
    install(&fixture, HONEST.bytes(), "");
    let code = || {
        let all = files_below(&fixture.home.join("cache/compiled")).into_iter();
        all.filter(|path| path.extension().unwrap() == "cwasm").collect::<Vec<_>>()
    };
    // Under this limit the engine has other settings.
    Run::of(&mut fixture.after("ulimit -v 8000000", &["call", "stop"]), "").expect(1);
    let foreign = code().remove(0);
    fixture.run(&["call", "stop"]).expect(1);
    let own = code().into_iter().find(|path| *path != foreign).unwrap();
    let whole = fs::read(&own).unwrap();
    for path in [&own, &own.with_extension("json")] {
        fs::remove_file(path).unwrap();
        std::os::unix::fs::symlink(foreign.with_extension(path.extension().unwrap()), path).unwrap();
    }
    assert_has(fixture.run(&["call", "stop"]).expect(1).stdout, "Not yet.");
    assert!(fs::read(own).unwrap() == whole);
}

#[test]
fn a_damaged_cache_of_any_kind_changes_no_answer() {
    let fixture = guarded(Fixture::cold());
    assert_decides(&fixture, fixture.command(&ADAPT));
    for dir in ["cache", "sessions"] {
        let files = files_below(&fixture.home.join(dir));
        assert!(!files.is_empty(), "there is nothing to damage in {dir}");
        for path in files {
            let bytes = fs::read(&path).unwrap();
            fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
        }
    }
    assert_decides(&fixture, fixture.command(&ADAPT));
}

#[test]
fn with_a_read_only_home_a_guard_decides_and_says_that_nothing_is_logged() {
    let fixture = guarded(Fixture::cold());
    let chmod = |mode| Run::of(fixture.program("chmod").args(["-R", mode]).arg(&fixture.home), "").expect(0);
    // Once with nothing in the cache, and once with all.
    for _ in 0..2 {
        chmod("a-w");
        assert_has(assert_decides(&fixture, unprivileged(&fixture, &ADAPT)), "are not being logged");
        chmod("u+w");
        assert_eq!(assert_decides(&fixture, unprivileged(&fixture, &ADAPT)), "null");
    }
}

#[test]
fn on_a_full_disk_a_guard_decides_and_says_that_nothing_is_logged() {
    let fixture = guarded(Fixture::new());
    assert_decides(&fixture, fixture.command(&ADAPT));
    assert_has(assert_decides(&fixture, fixture.on_full_disk(0, &ADAPT)), "are not being logged");
    assert_eq!(assert_decides(&fixture, fixture.command(&ADAPT)), "null");
}

#[test]
fn with_no_home_a_given_guard_decides() {
    let fixture = guarded(Fixture::new());
    let mut adapt = fixture.command(&ADAPT);
    adapt.env_remove("HOME");
    assert_decides(&fixture, adapt);
    // Anyone else would be found in the user list, and their real home would be written to.
    if geteuid().is_root() {
        let mut adapt = unprivileged(&fixture, &["adapt", "claude", "--config", "../store/hookcage.toml"]);
        adapt.env_remove("HOME").env_remove("HOOKCAGE_HOME");
        assert_has(assert_decides(&fixture, adapt), "HOOKCAGE_HOME");
        let mut adapt = unprivileged(&fixture, &ADAPT);
        let answer = judged(&fixture, adapt.env_remove("HOME").env_remove("HOOKCAGE_HOME"), "ls");
        assert_has(&answer["systemMessage"], "HOOKCAGE_HOME");
    }
}

#[test]
fn under_any_address_space_limit_a_call_is_judged_or_held() {
    let fixture = guarded(Fixture::new());
    let limited = |mib: u32| fixture.after(&format!("ulimit -v {}", mib * 1024), &ADAPT);
    assert_decides(&fixture, limited(2000));
    for mib in [120, 140, 160, 200, 300] {
        // With so little memory the host may panic, and `adapt` must then still hold the call.
        let run = Run::unchecked(&mut limited(mib), shell_call(&fixture, "git push --force")).expect(0);
        let decision = &run.json()["hookSpecificOutput"]["permissionDecision"];
        assert!(decision == "ask" || decision == "deny", "{mib} MiB: {run:?}");
    }
}
