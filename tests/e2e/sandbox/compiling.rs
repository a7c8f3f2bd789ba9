//! What stops a compile, and which of those failures are remembered.

use std::{
    fs,
    process::{Child, Stdio},
    time::Duration,
};

use serde_json::json;

use super::guest::*;
use crate::support::*;

/// Returns a valid component whose time to compile grows with the square of `loops`.
fn slow(loops: usize) -> Vec<u8> {
    Guest::doing(&("loop ".repeat(loops) + &"local.get $n br_if 0 end ".repeat(loops))).bytes()
}

fn receipts(fixture: &Fixture) -> Vec<std::path::PathBuf> {
    let mut files = files_below(&fixture.home.join("cache/compiled"));
    files.retain(|path| path.extension().is_some_and(|end| end == "json"));
    files
}

fn signal(fixture: &Fixture, name: &str, pid: &str) {
    Run::of(fixture.program("sh").args(["-c", "kill -s \"$0\" \"$1\"", name, pid]), "").expect(0);
}

/// Starts `inspect` on a file, and returns it with the process id of its compiler.
fn compiling(fixture: &Fixture, file: &str) -> (Child, String) {
    let host =
        fixture.command(&["inspect", file]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let parent = host.id().to_string();
    let compiler = eventually("the compiler starts", || {
        let listed = Run::of(fixture.program("ps").args(["-A", "-o", "ppid=,pid=,args="]), "").stdout;
        let rows = listed.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        rows.filter(|row| row[0] == parent && row.contains(&"compile")).map(|row| row[1].to_owned()).next()
    });
    (host, compiler)
}

#[test]
fn a_hook_that_is_slow_to_compile_is_refused_and_the_refusal_is_remembered() {
    let mut fixture = Fixture::cold();
    fixture.write("slow.wasm", slow(20_000));
    let mut refusal = |seconds: u32| {
        fixture.env("HOOKCAGE_COMPILE_TIMEOUT_SECS", seconds).run(&["inspect", "slow.wasm"]).expect(2).stderr
    };
    assert_has(refusal(1), "slow.wasm: it takes more than 1s of processor time to compile");
    // A higher limit earns a new attempt. A lower one gets the old refusal, word for word.
    let second = refusal(2);
    assert_has(
        &second,
        "2s of processor time to compile; if you trust it, raise HOOKCAGE_COMPILE_TIMEOUT_SECS",
    );
    assert_eq!(refusal(1), second);
}

#[test]
fn time_in_which_the_compiler_is_suspended_does_not_count() {
    with_shortest_timeout(3000, |millis| {
        let mut fixture = Fixture::cold();
        fixture.env("HOOKCAGE_COMPILE_TIMEOUT_SECS", millis / 1000).probe_asking("probe.wasm", json!({}));
        let (mut host, compiler) = compiling(&fixture, "probe.wasm");
        signal(&fixture, "STOP", &compiler);
        std::thread::sleep(Duration::from_millis(millis + 500));
        assert_eq!(host.try_wait().unwrap(), None, "the host gave up on a compiler that was not running");
        signal(&fixture, "CONT", &compiler);
        host.wait().unwrap().success().then_some(())
    });
}

#[test]
fn a_compiler_that_is_killed_leaves_no_refusal() {
    let fixture = Fixture::cold();
    fixture.write("slow.wasm", slow(20_000));
    let (host, compiler) = compiling(&fixture, "slow.wasm");
    signal(&fixture, "KILL", &compiler);
    assert_has(String::from_utf8_lossy(&host.wait_with_output().unwrap().stderr), "the compiler ended with");
    assert!(receipts(&fixture).is_empty());
}

#[test]
fn a_limit_of_the_machine_is_named_and_leaves_no_refusal() {
    let fixture = Fixture::cold();
    fixture.write("slow.wasm", slow(20_000));
    for (limit, fix) in [("ulimit -S -t 2", "raise `ulimit -t`"), ("ulimit -d 60000", "raise `ulimit -d`")] {
        assert_has(Run::of(&mut fixture.after(limit, &["inspect", "slow.wasm"]), "").expect(2).stderr, fix);
        assert!(receipts(&fixture).is_empty());
    }
}

#[test]
fn a_refusal_for_wall_time_that_the_last_release_cached_does_not_count() {
    let fixture = Fixture::cold();
    install(&fixture, HONEST.bytes(), "");
    fixture.call("stop", json!({}));
    let why = "it takes more than 10m to compile; if you trust it, raise HOOKCAGE_COMPILE_TIMEOUT_SECS";
    let old = json!({ "Refused": { "why": why, "limit": { "secs": 600, "nanos": 0 } } });
    fs::write(&receipts(&fixture)[0], old.to_string()).unwrap();
    assert_eq!(fixture.call("stop", json!({}))["calls"][0]["reason"], "Not yet.");
}

#[test]
fn the_agent_and_serve_compile_every_hook_before_its_first_event() {
    let mut fixture = Fixture::cold();
    install(&fixture, HONEST.bytes(), "");
    Model::playing(&mut fixture, Vec::new());
    Client::start(&fixture, &[]).session(&[]);
    let receipt = receipts(&fixture).pop().unwrap();
    fs::remove_file(&receipt).unwrap();
    let mut serve = fixture.command(&["serve"]).stdin(Stdio::piped()).spawn().unwrap();
    eventually("serve has compiled the hook", || receipt.exists().then_some(()));
    assert!(serve.wait().unwrap().success() && fixture.audit().is_empty());
}
