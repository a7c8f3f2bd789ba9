//! The limits that the manual states for files and guests: each is reached, and input past it is refused by name.

use serde_json::json;

use super::guest::*;
use crate::{decisions::hooks::*, support::*};

const MIB: usize = 1 << 20;

/// Returns the TOML with a comment that brings it to `size` bytes.
fn padded(text: &str, size: usize) -> String {
    format!("{text}\n#{}", "x".repeat(size - text.len() - 2))
}

/// Returns TOML that is within each of the parser's own limits, but thousands of levels deep.
fn too_deep() -> String {
    let table = format!("{{ {} = ", vec!["k"; 79].join("."));
    format!("version = 1\nk = {}1{}\n", table.repeat(70), " }".repeat(70))
}

#[test]
fn a_config_or_a_lock_may_have_one_mebibyte() {
    for name in ["hookcage.toml", "hookcage.lock"] {
        let fixture = Fixture::new();
        fixture.config("version = 1");
        fixture.write(fixture.home.join(name), padded("version = 1", MIB));
        fixture.run(&["lint"]).expect(0);
        fixture.write(fixture.home.join(name), padded("version = 1", MIB + 1));
        assert_has(
            fixture.run(&["lint"]).expect(2).stderr,
            &format!("{name}: it is too large: the limit is 1 MiB"),
        );
    }
}

#[test]
fn a_case_may_have_64_mebibytes() {
    let fixture = Fixture::new();
    fixture.write("guest.wasm", HONEST.bytes());
    let test = || fixture.run(&["test", "a.toml", "--hook", "guest.wasm"]);
    let path = fixture.write("a.toml", padded("event = 'stop'\nexpect = 'text'", MIB + 1));
    test().expect(0);
    std::fs::File::options().write(true).open(path).unwrap().set_len(64 * MIB as u64 + 1).unwrap();
    assert_has(test().expect(2).stderr, "a.toml: it is too large: the limit is 64 MiB");
}

#[test]
fn toml_that_is_too_deep_is_an_error_in_every_kind_of_file() {
    for (file, args) in [
        ("../store/hookcage.toml", &["lint"][..]),
        ("../store/hookcage.toml", &["add", "builtin:command-guard", "--user", "--yes"]),
        ("../store/hookcage.lock", &["lint"]),
        ("hookcage.toml", &["trust", "--yes"]),
        ("hook.toml", &["build", "."]),
        ("case.toml", &["test", "case.toml", "--hook", "builtin:command-guard"]),
    ] {
        let fixture = Fixture::new();
        fixture.config("version = 1");
        let name = fixture.write(file, too_deep()).file_name().unwrap().display().to_string();
        let wanted = format!("{name}:2: this is nested too deeply: the limit is 64 levels");
        assert_has(fixture.run(args).expect(2).stderr, &wanted);
    }
}

#[test]
fn the_last_good_config_runs_while_the_config_is_too_deep() {
    let fixture = machine();
    fixture.config(Kind::Wasm.hook("guard", "pre_tool_call", "answer = 'deny'"));
    let call = crate::adapt::payload(&fixture, "claude/PreToolUse-shell").to_string();
    fixture.call("pre_tool_call", shell_event("ls"));
    fixture.config(too_deep());
    let answer = Run::of(&mut fixture.command(&["adapt", "claude"]), call).expect(0).json();
    assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny");
    assert_has(&answer["systemMessage"], "hookcage.toml:2: this is nested too deeply");
}

#[test]
fn a_guest_reaches_each_limit_of_the_cage_and_is_told_which_it_passed() {
    let random = |bytes| format!("(call $random (i64.const {bytes}) (i32.const 16))");
    let log = |bytes| format!("(call $log (i32.const 1) (i32.const 65536) (i32.const {bytes}))");
    let handles = |count| "(drop (call $stdout))".repeat(count);
    for (most, past, name) in [
        (random(MIB), random(MIB + 1), "1 MiB of random bytes"),
        (log(32 * MIB), log(32 * MIB + 1), "32 MiB"),
        (handles(1024), handles(1025), "1,024 handles"),
    ] {
        let fixture = Fixture::new();
        let stop = |body: String| {
            install(
                &fixture,
                Guest::doing(&format!("(drop (memory.grow (i32.const 600))) {body}")).bytes(),
                "",
            );
            fixture.call("stop", json!({}))["calls"][0].take()
        };
        let (reached, passed) = (stop(most), stop(past));
        assert!(reached["failure"].is_null(), "{name}: {reached}");
        assert_eq!(passed["failure"], "memory");
        assert_has(&passed["reason"], name);
    }
}

#[test]
fn each_of_thousands_of_invalid_entries_gets_its_line_without_another_parse() {
    let fixture = Fixture::new();
    fixture.config((0..3000).map(|n| format!("[[hook]]\nuse = 'h{n}.wasm'\n")).collect::<String>());
    // One parse for each entry would take many minutes.
    let findings = Run::of(&mut fixture.after("ulimit -t 60", &["lint", "--json"]), "").expect(2).json();
    assert_has(&findings["errors"][2999], "hookcage.toml:6000: ");
}
