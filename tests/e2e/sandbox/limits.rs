//! Fuel, time and memory, each against a guest that tries to get round the others.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::guest::*;
use crate::support::*;

#[test]
fn an_endless_loop_burns_exactly_its_fuel() {
    let call = assert_fails(SPIN.bytes(), "fuel = 1_000_000", "out_of_fuel");
    let for_the_event = call["fuel"].as_u64().unwrap() - 1_000_000;
    assert!(for_the_event > 0 && for_the_event.is_multiple_of(200), "{call}");
}

#[test]
fn a_sleep_ends_at_the_deadline() {
    assert_has(&assert_fails(SLEEP.bytes(), "timeout = '200ms'", "deadline")["reason"], "within 200ms");
}

#[test]
fn loops_of_bulk_memory_end_at_the_deadline() {
    for operation in ["memory.fill", "memory.copy"] {
        let body = format!(
            "(drop (memory.grow (i32.const 1000)))
             (loop ({operation} (i32.const 0) (i32.const 1) (i32.const 60_000_000)) br 0)"
        );
        assert_fails(Guest::doing(&body).bytes(), &format!("timeout = '200ms'\n{ENDLESS_FUEL}"), "deadline");
    }
}

#[test]
fn a_start_function_is_metered_and_timed() {
    let guest = Guest { items: "(func $spin (loop br 0)) (start $spin)", ..HONEST };
    assert_fails(guest.bytes(), "fuel = 1_000_000", "out_of_fuel");
    assert_fails(guest.bytes(), &format!("timeout = '200ms'\n{ENDLESS_FUEL}"), "deadline");
}

#[test]
fn a_loop_of_host_calls_ends_at_the_deadline() {
    let guest = Guest::doing("(loop (call $log (i32.const 1) (i32.const 0) (i32.const 60_000)) br 0)");
    assert_fails(guest.bytes(), &format!("timeout = '200ms'\n{ENDLESS_FUEL}"), "deadline");
}

#[test]
fn a_huge_random_buffer_is_refused() {
    let guest = Guest::doing("(call $random (i64.const 0x100_0000_0000) (i32.const 16))");
    assert_fails(guest.bytes(), "", "memory");
}

#[test]
fn a_huge_string_is_not_copied_to_the_host() {
    let (grow, huge) = ("(drop (memory.grow (i32.const 1700)))", "(i32.const 65536) (i32.const 100_000_000)");
    assert_fails(Guest::doing(&format!("{grow} (call $log (i32.const 1) {huge})")).bytes(), "", "memory");
    assert_fails(Guest::doing(&format!("{grow} (return (call $say {huge}))")).bytes(), "", "invalid_answer");
}

#[test]
fn long_text_is_cut_at_a_character_with_a_mark() {
    let call = stop_with(Guest::saying(&"€".repeat(10_000)).bytes(), "");
    let text = call["reason"].as_str().unwrap();
    assert!(text.len() <= 16 * 1024 && text.ends_with("€… [truncated]"), "{} bytes", text.len());
}

#[test]
fn an_answer_outside_memory_or_not_utf8_is_a_trap() {
    for body in [
        "(return (call $say (i32.const -16) (i32.const 8)))",
        "(i32.store (i32.const 64) (i32.const -1)) (return (call $say (i32.const 64) (i32.const 4)))",
    ] {
        assert_fails(Guest::doing(body).bytes(), "", "trap");
    }
}

#[test]
fn the_hosts_resources_are_capped() {
    assert_fails(Guest::doing("(loop (drop (call $stdout)) br 0)").bytes(), "", "memory");
}

#[test]
fn a_guests_own_resources_are_capped() {
    let hoarder = r#"(type $thing (resource (rep i32)))
        (core func $new (canon resource.new $thing))
        (core module $hoarder
          (import "" "new" (func $new (param i32) (result i32)))
          (func $hoard (loop (drop (call $new (i32.const 0))) br 0))
          (start $hoard))
        (core instance (instantiate $hoarder (with "" (instance (export "new" (func $new))))))"#;
    assert_fails(component_with(hoarder), "", "memory");
}

#[test]
fn a_memory_bomb_meets_the_cap() {
    assert_has(&assert_fails(BOMB.bytes(), "", "memory")["reason"], "128 MiB");
}

#[test]
fn memories_count_together() {
    let guest = Guest { items: "(memory 800) (memory 800) (memory 800)", ..HONEST };
    assert_fails(guest.bytes(), "", "memory");
    assert_eq!(stop_with(guest.bytes(), "memory = '256MiB'")["answer"], "text");
}

#[test]
fn tables_count_with_the_memories() {
    let grow = "(loop (drop (table.grow $table (ref.null func) (i32.const 10_000))) br 0)";
    assert_fails(Guest { items: "(table $table 0 funcref)", ..Guest::doing(grow) }.bytes(), "", "memory");
    let tables = "(table 90_000 funcref)".repeat(6);
    assert_fails(Guest { items: &tables, ..HONEST }.bytes(), "memory = '4MiB'", "memory");
}

#[test]
fn many_small_memories_or_instances_are_refused() {
    assert_fails(Guest { items: &"(memory 0)".repeat(90), ..HONEST }.bytes(), "", "memory");
    let instances = "(core instance (instantiate $empty))".repeat(900);
    assert_fails(component_with(&format!("(core module $empty) {instances}")), "", "memory");
}

#[test]
fn endless_recursion_is_a_trap() {
    let guest = Guest { items: "(func $down (call $down))", ..Guest::doing("(call $down)") };
    assert_has(&assert_fails(guest.bytes(), "", "trap")["reason"], "call stack exhausted");
}

#[test]
fn a_guest_that_exits_ends_only_its_call() {
    assert_fails(Guest::doing("(call $exit (i32.const 0))").bytes(), "", "trap");
}

#[test]
fn work_that_a_guest_leaves_behind_does_not_hold_the_host() {
    let fixture = Fixture::new();
    let silent = Web::start(|_| {
        std::thread::sleep(PATIENCE * 10);
        Response::new(200, "")
    });
    fixture.probe();
    fixture.config(format!(
        "[[hook]]\nuse = 'probe.wasm'\ntimeout = '500ms'\ngrant = {{ http = ['{}'] }}\n\
         config.steps = [['http', 'GET', '{}']]\n\
         [[hook]]\nname = 'runner'\nuse = 'probe.wasm'\ntimeout = '500ms'\n\
         grant.commands.plain = ['sh', '-c', 'touch started; exec sleep 900']\n\
         config.steps = [['run', 'plain']]",
        silent.host, silent.url
    ));
    // On a busy machine the deadline may pass before the hooks have begun their work.
    eventually("the request is sent and the command starts in time", || {
        let outcome = fixture.call("stop", json!({}));
        assert_eq!(column(outcome["calls"].as_array().unwrap(), "failure"), json!(["deadline", "deadline"]));
        (!silent.requests().is_empty() && fixture.project.join("started").exists()).then_some(())
    });
}

#[test]
fn an_honest_objection_arrives_beside_a_loop_a_sleep_a_bomb_and_a_trap() {
    let mut fixture = Fixture::new();
    let mut config = "[stop]\nmax_rejections = 1\n".to_owned();
    for (name, guest) in
        [("spin", SPIN), ("sleep", SLEEP), ("bomb", BOMB), ("trap", TRAP), ("honest", HONEST)]
    {
        guest.write(&fixture, name);
        let timeout = if name == "sleep" { "300ms" } else { "80s" };
        config += &format!("[[hook]]\nuse = '{name}.wasm'\ntimeout = '{timeout}'\nfuel = 20_000_000\n");
    }
    fixture.config(config);
    let outcome = fixture.call("stop", json!({}));
    assert_eq!(outcome["outcome"], "object");
    let failures = column(outcome["calls"].as_array().unwrap(), "failure");
    assert_eq!(failures, json!(["out_of_fuel", "deadline", "memory", "trap", null]));

    let model = Model::playing(&mut fixture, Vec::new());
    let run = fixture.run(&["agent", "-p", "Go."]).expect(0);
    assert_eq!(json!(model.tool_results()), outcome["messages"]);
    assert_has(&model.tool_results()[0], r#""server":"honest","text":"Not yet.""#);
    for (hook, failure) in
        [("spin", "out_of_fuel"), ("sleep", "deadline"), ("bomb", "memory"), ("trap", "trap")]
    {
        assert_has(&run.stderr, &format!("Hook {hook} failed on stop ({failure})"));
    }
}

#[test]
fn the_same_event_burns_the_same_fuel_in_100_runs_and_in_separate_processes() {
    let fixture = Fixture::new();
    fixture.probe();
    let entry = |run| {
        format!(
            "[[hook]]\nname = 'run{run}'\nuse = 'probe.wasm'\ntimeout = '80s'\nconfig.steps = [['event']]\n"
        )
    };
    let mut calls = Vec::new();
    for runs in [1, 1, 100] {
        fixture.config((0..runs).map(entry).collect::<String>());
        calls.extend(fixture.call("stop", json!({ "output": "Done." }))["calls"].as_array().unwrap().clone());
    }
    assert_eq!(column(&calls, "answer"), json!(vec!["text"; 102]));
    let burned: HashSet<&Value> = calls.iter().map(|call| &call["fuel"]).collect();
    assert!(burned.len() == 1 && calls[0]["fuel"].as_u64() > Some(1000), "{burned:?}");
}

#[test]
fn a_host_under_an_address_space_limit_still_runs_hooks() {
    let mut fixture = Fixture::cold();
    install(&fixture, HONEST.bytes(), "");
    let model = Model::playing(&mut fixture, Vec::new());
    // Each thread's arena counts against the limit, so the number of cores must not decide the result.
    fixture.env("TOKIO_WORKER_THREADS", 2).env("MALLOC_ARENA_MAX", 2);
    let limited = |args: &str| {
        let script = format!("ulimit -v 3000000; exec \"$0\" {args}");
        Run::of(fixture.program("sh").args(["-c", &script, binary()]), "")
    };
    // Code that was compiled with no limit relies on reservations, and must not be used under one.
    assert_eq!(fixture.call("stop", json!({}))["outcome"], "object");
    assert_has(limited("call stop").expect(1).stdout, "Not yet.");
    limited("agent -p Go.").expect(0);
    assert_has(&model.tool_results()[0], "Not yet.");
}

#[test]
fn a_loop_of_string_conversions_between_two_memories_ends_at_the_deadline() {
    let fields = r#"
      (component $callee
        (core module $m
          (memory (export "memory") 600)
          (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 0)
          (func (export "take") (param i32 i32)))
        (core instance $m (instantiate $m))
        (alias core export $m "memory" (core memory $memory))
        (alias core export $m "realloc" (core func $realloc))
        (func (export "take") (param "text" string)
          (canon lift (core func $m "take") (memory $memory) (realloc $realloc) string-encoding=utf16)))
      (component $caller
        (import "take" (func $take (param "text" string)))
        (core module $heap (memory (export "memory") 300))
        (core instance $heap (instantiate $heap))
        (alias core export $heap "memory" (core memory $memory))
        (core func $take (canon lower (func $take) (memory $memory)))
        (core module $m
          (import "callee" "take" (func $take (param i32 i32)))
          (func $start (loop (call $take (i32.const 0) (i32.const 4_000_000)) br 0))
          (start $start))
        (core instance (instantiate $m (with "callee" (instance (export "take" (func $take)))))))
      (instance $callee (instantiate $callee))
      (instance (instantiate $caller (with "take" (func $callee "take"))))"#;
    let call = assert_fails(component_with(fields), "timeout = '200ms'", "deadline");
    assert!(call["micros"].as_u64().unwrap() < 20_000_000, "{call}");
}

#[test]
fn host_calls_with_no_loop_between_them_end_at_the_deadline() {
    let calls = "(call $log (i32.const 1) (i32.const 0) (i32.const 30_000_000))".repeat(5000);
    let fields = format!(
        r#"(import "hookcage:hook/log@1.0.0" (instance $host
             (type $levels (enum "debug" "info" "warn" "error"))
             (export "level" (type $level (eq $levels)))
             (export "log" (func (param "level" $level) (param "message" string)))))
           (core module $heap (memory (export "memory") 500))
           (core instance $heap (instantiate $heap))
           (alias core export $heap "memory" (core memory $heap))
           (core func $log (canon lower (func $host "log") (memory $heap)))
           (core module $m (import "host" "log" (func $log (param i32 i32 i32))) (func $start {calls}) (start $start))
           (core instance (instantiate $m (with "host" (instance (export "log" (func $log))))))"#
    );
    let call = assert_fails(component_with(&fields), "timeout = '200ms'", "deadline");
    assert!(call["micros"].as_u64().unwrap() < 20_000_000, "{call}");
}
