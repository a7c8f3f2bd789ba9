//! `adapt` loads only the hooks that can match a tool call. This prefilter must never change its answer.

use std::time::Duration;

use super::*;
use crate::decisions::hooks::{Kind, machine};

/// Returns the hooks that a shell call reaches. The call is sent three times, so that the last one
/// uses the prefilter's cache.
fn reached(fixture: &Fixture) -> Vec<Value> {
    // The prefilter does not cache a file that was written in the last 50 ms.
    std::thread::sleep(Duration::from_millis(100));
    let mut calls = (0..3).map(|_| {
        let before = fixture.audit().len();
        fire(fixture, "claude/PreToolUse-shell");
        fixture.audit()[before..].iter().map(|call| call["hook"].clone()).collect::<Vec<_>>()
    });
    let first = calls.next().unwrap();
    calls.for_each(|later| assert_eq!(later, first));
    first
}

#[test]
fn a_file_that_comes_to_take_the_call_gets_it_and_one_that_vanishes_holds_it() {
    let fixture = machine();
    let path =
        fixture.write(fixture.home.join("a.wasm"), include_bytes!("../../../assets/hooks/runaway.wasm"));
    fixture.config("[[hook]]\nuse = 'a.wasm'\ntimeout = '30s'");
    assert!(reached(&fixture).is_empty());
    std::fs::copy(fixture.probe(), &path).unwrap();
    assert_eq!(reached(&fixture), ["a"]);
    std::fs::remove_file(path).unwrap();
    assert_has(fire(&fixture, "claude/PreToolUse-shell"), "deny");
}

#[test]
fn a_guard_that_matches_only_the_changed_call_is_opened_too() {
    let fixture = machine();
    let guard =
        Kind::Wasm.hook("guard", "pre_tool_call", "answer = 'deny'").replace("grant.modify = true", "");
    let guard = guard + "match.actions = ['unknown']\n";
    fixture.config(&guard);
    assert!(reached(&fixture).is_empty());
    fixture
        .config(guard + &Kind::Wasm.hook("changer", "pre_tool_call", "answer = 'modify', value = { a = 1 }"));
    assert_eq!(reached(&fixture), ["changer", "guard"]);
}

#[test]
fn a_hook_that_is_not_opened_keeps_its_name() {
    let fixture = machine();
    fixture.config(Kind::Wasm.hook("h", "stop", ""));
    fixture.write("hookcage.toml", "[[hook]]\nname = 'h'\nuse = 'builtin:command-guard'\ntimeout = '30s'");
    fixture.run(&["trust", "--yes"]).expect(0);
    assert_eq!(reached(&fixture), ["h-2"]);
}
