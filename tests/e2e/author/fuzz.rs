//! `fuzz`, on `guest-examples/faulty`, which has a planted fault for each event.

use std::fs;

use serde_json::Value;

use crate::support::*;

const FAULTY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guests/faulty.wasm");

/// Fuzzes the hook as if it took this event alone.
fn fuzz(fixture: &Fixture, event: &str, runs: u32, flags: &[&str]) -> Run {
    let mut bytes = fs::read(FAULTY).unwrap();
    let start = bytes.windows(10).rposition(|window| window == br#""events":["#).unwrap() + 10;
    let length = bytes[start..].iter().position(|byte| *byte == b']').unwrap();
    bytes[start..start + length].copy_from_slice(format!("{:length$}", format!("{event:?}")).as_bytes());
    fixture.write("hook.wasm", bytes);
    fixture
        .run(&[&["fuzz", "hook.wasm", "--json", "--seed", "1", "--runs", &runs.to_string()], flags].concat())
}

fn findings(event: &str, runs: u32) -> Vec<(Value, String)> {
    let fixture = Fixture::new();
    let report = fuzz(&fixture, event, runs, &[]).expect(1).json();
    saved_findings(&fixture, &report, runs)
}

/// Returns each finding with the text of its case, after checking that `test` fails every case.
fn saved_findings(fixture: &Fixture, report: &Value, runs: u32) -> Vec<(Value, String)> {
    assert_eq!(report["runs"], runs);
    let found = report["findings"].as_array().unwrap();
    assert_has(
        fixture.run(&["test", "fuzz-findings"]).expect(1).stdout,
        &format!("0 passed, {} failed", found.len()),
    );
    found.iter().map(|finding| (finding.clone(), fixture.read(finding["case"].as_str().unwrap()))).collect()
}

/// The one finding's case, which has been shrunk.
#[track_caller]
fn only(event: &str, runs: u32, failure: &str, detail: &str) -> String {
    only_of(findings(event, runs), event, failure, detail)
}

#[track_caller]
fn only_of(found: Vec<(Value, String)>, event: &str, failure: &str, detail: &str) -> String {
    let [(finding, case)] = found.try_into().unwrap();
    assert_eq!((&finding["failure"], &finding["event"]), (&failure.into(), &event.into()));
    assert_has(&finding["detail"], detail);
    case
}

#[test]
fn a_slice_inside_a_character_is_found_once_and_shrunk() {
    let case = only("stop", 400, "trap", "is not a char boundary");
    assert!(case.len() < 700, "{case}");
    assert_lacks(case, "given");
}

#[test]
fn a_grant_s_error_that_is_unwrapped_is_found() {
    assert_has(only("post_compact", 100, "trap", "the notes can be read"), "broken = [\"read\"]");
}

#[test]
fn a_missing_field_and_a_trap_behind_keywords_are_told_apart() {
    // With this seed, the keywords are found within 6,000 runs.
    let found = findings("pre_tool_call", 6000);
    let [(missing, _), (_, keywords)] = found.try_into().unwrap();
    assert_has(&missing["detail"], "Option::unwrap()");
    assert_has(keywords, "command = \"terraform obliterate\"");
}

#[test]
#[ignore = "slow"]
fn a_trap_on_an_input_of_200_kb_is_saved_as_a_short_case() {
    let case = only("post_tool_call", 400, "trap", "the result fits the buffer");
    assert!(case.len() < 700 && case.contains("$repeat"), "{case}");
}

#[test]
fn unbounded_recursion_is_found_and_its_large_input_is_saved_as_a_short_case() {
    let case = only("job_start", 200, "trap", "depth");
    assert_has(&case, "\"$repeat\" = \"(\"");
    assert!(case.len() < 700, "{case}");
}

#[test]
fn quadratic_time_is_found_and_named() {
    only("job_end", 200, "out_of_fuel", "its fuel grows faster than its input");
}

#[test]
fn a_fault_that_needs_earlier_calls_is_found_as_a_sequence_and_alike_on_any_number_of_threads() {
    let (fixture, runs) = (Fixture::new(), 400);
    let [one, three] =
        ["1", "3"].map(|jobs| fuzz(&fixture, "session_start", runs, &["--jobs", jobs]).expect(1));
    assert_eq!(one.stdout, three.stdout);
    let found = saved_findings(&fixture, &three.json(), runs);
    assert_has(only_of(found, "session_start", "trap", "there is no third start"), "[[step]]");
}

#[test]
fn spent_memory_is_found() {
    assert_has(only("session_end", 200, "memory", "128 MiB"), "given.files");
}

#[test]
fn an_endless_loop_is_one_finding() {
    let report = Fixture::new().run(&["fuzz", "builtin:runaway", "--runs", "60", "--json"]).expect(1).json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    assert_eq!(report["findings"][0]["failure"], "out_of_fuel");
}

#[test]
fn a_sound_hook_gives_no_finding_and_its_branches_are_counted() {
    let fixture = Fixture::new();
    let report = fuzz(&fixture, "subagent_start", 1400, &[]).expect(0).json();
    assert_eq!(report["findings"], serde_json::json!([]));
    assert!(report["edges"].as_u64().unwrap() > 100, "{report}");
    assert!(!fixture.project.join("fuzz-findings").exists());
}

#[test]
fn a_kept_corpus_takes_a_later_run_nearly_as_far_as_the_earlier_one_got() {
    let fixture = Fixture::new();
    let edges = |runs: usize, flags: &[&str]| {
        let fuzz = ["fuzz", "builtin:todo-gate", "--json", "--seed", "1", "--runs", &runs.to_string()];
        fixture.run(&[&fuzz, flags].concat()).expect(0).json()["edges"].as_u64().unwrap()
    };
    let long = edges(1500, &["--corpus", "kept"]);
    let kept = files_below(&fixture.project.join("kept")).len();
    // The seeds run before the corpus, and the branches that only a huge input takes are not kept.
    let (fresh, resumed) = (edges(kept + 40, &[]), edges(kept + 40, &["--corpus", "kept"]));
    assert!(fresh < resumed && resumed * 100 >= long * 90, "{fresh}, {resumed}, {long}");
    assert_has(fixture.run(&["test", "kept", "--hook", "builtin:todo-gate"]).expect(0).stdout, ", 0 failed");

    fixture.write("kept/torn.toml", "event = ");
    let refused = fixture.run(&["fuzz", "builtin:todo-gate", "--corpus", "kept"]).expect(2);
    assert_has(&refused.stderr, "torn.toml");
    assert_has(&refused.stderr, "mend or delete");
}

#[test]
fn an_event_that_the_hook_always_allows_is_reported_as_never_reached() {
    let fixture = Fixture::new();
    let report = fuzz(&fixture, "job_start", 12, &[]).expect(0).json();
    assert_eq!(report["unreached"], serde_json::json!([{ "kind": "opinion", "event": "job_start" }]));
    let guard = fixture.run(&["fuzz", "builtin:todo-gate", "--runs", "40", "--json"]).expect(0).json();
    assert_lacks(guard["unreached"].to_string(), r#""event":"stop""#);
}

#[test]
fn a_failure_that_a_case_expects_is_not_found_again() {
    let fixture = Fixture::new();
    let findings = |expected: &str| {
        let input = "{ '$repeat' = '(', times = 100000 }";
        fixture.write(
            "own/deep.toml",
            format!("event = 'job_start'\nwith.input = {input}\nexpect = '{expected}'"),
        );
        fuzz(&fixture, "job_start", 2, &["--cases", "own"]).json()["findings"].as_array().unwrap().len()
    };
    assert_eq!((findings("trap"), findings("allow")), (0, 1));
}
