use super::*;

/// A project whose suite does `first`, and passes if `answer` holds 42. Its runs are counted outside.
fn project(timeout: &str, first: &str) -> Fixture {
    let grant =
        "grant = { state = true, commands = { test = { run = ['sh', 'suite.sh'], write = ['../runs'] } } }";
    let fixture = machine("test-gate", &format!("timeout = '{timeout}'\non_timeout = 'allow'\n{grant}"));
    let verdict = "[ $found = 42 ] || { echo \"FAILED: the answer is $found\"; exit 1; }";
    fixture.write("suite.sh", format!("found=$(cat answer); echo run >> ../runs; {first}; {verdict}"));
    fixture.write("answer", "41");
    fixture
}

fn runs(fixture: &Fixture) -> usize {
    std::fs::read_to_string(fixture.root.join("runs")).unwrap_or_default().lines().count()
}

/// The first stop that gets a result, each in a process of its own.
fn settled(fixture: &Fixture) -> Value {
    eventually("the suite has a result", || {
        let outcome = fixture.call("stop", json!({}));
        let waiting =
            outcome.to_string().contains("still running") || !outcome["calls"][0]["failure"].is_null();
        (!waiting).then_some(outcome)
    })
}

fn red_then_green_under_the_agent(first: &str) {
    let mut fixture = project("80s", first);
    let (model, _) =
        play(&mut fixture, vec![write("answer", "41"), say("Done?"), say("Really."), write("answer", "42")]);
    let objections = objections(&model);
    assert_eq!((objections.len(), runs(&fixture)), (2, 2));
    objections.iter().for_each(|text| assert_has(text, "FAILED: the answer is 41"));
}

#[test]
fn a_red_suite_sends_the_model_back_and_runs_again_only_after_a_change() {
    red_then_green_under_the_agent("true");
}

#[test]
fn a_suite_that_writes_files_is_not_run_again_for_that() {
    red_then_green_under_the_agent("echo more >> report");
}

/// A red run outlasts the 10 s for which a background run counts as starting, so the host must check that
/// its runner is alive.
const SLOW_WHEN_RED: &str = "[ $found = 42 ] || sleep 12";

#[test]
#[ignore = "slow"]
fn the_agent_waits_for_a_slow_suite() {
    red_then_green_under_the_agent(SLOW_WHEN_RED);
}

#[test]
#[ignore = "slow"]
fn a_slow_suite_outlives_one_shot_processes() {
    let fixture = project("2500ms", SLOW_WHEN_RED);
    assert_has(settled(&fixture), "FAILED: the answer is 41");
    let before = runs(&fixture);
    assert_has(settled(&fixture), "FAILED: the answer is 41");
    assert_eq!(runs(&fixture), before);
}

#[test]
fn with_little_time_an_edit_starts_the_suite_and_an_unfinished_run_says_so() {
    let fixture = project("6s", "until [ -e ../go ] || [ ! -e suite.sh ]; do sleep 0.1; done");
    for (answer, count) in [("40", 1), ("42", 2)] {
        fixture.write("answer", answer);
        let edit = json!({ "tool": "dev.write_file", "arguments": { "path": "answer", "content": answer } });
        assert_eq!(fixture.call("post_tool_call", edit)["outcome"], "allow");
        eventually("the suite starts", || (runs(&fixture) == count).then_some(()));
    }
    // A stop waits for the suite for two thirds of its timeout.
    let config = fixture.read(fixture.home.join("hookcage.toml"));
    let unfinished = with_shortest_timeout(600, |millis| {
        fixture.config(config.replace("'6s'", &format!("'{millis}ms'")));
        Some(fixture.call("stop", json!({}))).filter(|outcome| outcome["calls"][0]["failure"].is_null())
    });
    assert_has(unfinished, "still running");
    fixture.config(config);
    fixture.write("../go", "");
    assert_eq!(settled(&fixture)["outcome"], "allow");
    assert_eq!(fixture.call("stop", json!({ "session": "another" }))["outcome"], "allow");
    assert_eq!(runs(&fixture), 2);
}

fn shell_has_run(fixture: &Fixture, command: &str) {
    let call = json!({ "tool": "dev.shell", "arguments": { "command": command } });
    assert_eq!(fixture.call("post_tool_call", call)["calls"][0]["answer"], "allow");
}

#[test]
fn a_result_is_void_once_the_command_has_changed() {
    let fixture = project("80s", "true");
    let config = fixture.read(fixture.home.join("hookcage.toml"));
    fixture.config(config.replace("'sh', 'suite.sh'", "'true'"));
    assert_eq!(settled(&fixture)["outcome"], "allow");
    fixture.config(config);
    assert_has(settled(&fixture), "FAILED");
}

#[test]
fn a_result_is_void_once_an_ignored_input_has_changed_by_whatever_means() {
    let fixture = project("80s", "found=$(cat node_modules/dep/answer)");
    for (answer, session, outcome) in [("42", "a", "allow"), ("41", "a", "object"), ("42", "b", "allow")] {
        fixture.write("node_modules/dep/answer", answer);
        assert_eq!(fixture.call("stop", json!({ "session": session }))["outcome"], outcome, "{answer}");
    }
    assert_eq!(runs(&fixture), 3);
}

#[test]
fn a_call_that_may_write_voids_a_result_even_if_it_changes_no_file_of_the_workspace() {
    let fixture = project("80s", "found=$(cat ../answer)");
    for (answer, outcome) in [("42", "allow"), ("41", "object")] {
        fixture.write("../answer", answer);
        shell_has_run(&fixture, "pip install dep");
        assert_eq!(settled(&fixture)["outcome"], outcome);
    }
    shell_has_run(&fixture, "git status; ls");
    assert_eq!((&settled(&fixture)["outcome"], runs(&fixture)), (&json!("object"), 2));
    fixture.write("../answer", "42");
    assert_eq!(fixture.call("stop", json!({ "session": "another" }))["outcome"], "allow");
}

#[test]
fn an_edit_during_a_suite_that_writes_a_file_is_not_missed() {
    for is_announced in [true, false] {
        let fixture = project(
            "80s",
            "echo more >> report; until [ -e ../go ] || [ ! -e suite.sh ]; do sleep 0.05; done",
        );
        fixture.write("../go", "");
        settled(&fixture);
        std::fs::remove_file(fixture.root.join("go")).unwrap();
        fixture.write("answer", "42");
        std::thread::scope(|scope| {
            let stop = scope.spawn(|| settled(&fixture));
            eventually("the suite has read the answer", || (runs(&fixture) == 2).then_some(()));
            fixture.write("answer", "40");
            if is_announced {
                shell_has_run(&fixture, "sed -i s/2/0/ answer");
            }
            fixture.write("../go", "");
            assert_has(stop.join().unwrap(), "FAILED: the answer is 40");
        });
    }
}

#[test]
fn a_question_runs_no_suite_under_the_agent() {
    let mut fixture = project("80s", "true");
    let (model, _) = play(&mut fixture, vec![shell("cat answer"), say("It is 41.")]);
    assert_eq!((objections(&model).len(), runs(&fixture)), (0, 0));
}

/// A red suite that takes two seconds, in the entry that `add` writes.
pub fn added_with_a_two_second_suite() -> Fixture {
    let fixture = Fixture::new();
    fixture.write("suite.sh", "sleep 2; echo FAILED; exit 1");
    fixture.run(&["add", "builtin:test-gate", "--yes", "--grant", "commands.test=sh suite.sh"]).expect(0);
    fixture
}

#[test]
fn the_first_objection_has_the_result_of_a_two_second_suite_under_the_agent() {
    let mut fixture = added_with_a_two_second_suite();
    assert_has(&objections(&play(&mut fixture, vec![write("answer", "41")]).0)[0], "FAILED");
}

#[test]
fn the_first_objection_has_the_result_of_a_two_second_suite_under_other_agents() {
    std::thread::scope(|scope| {
        for stop in ["claude/Stop", "codex/Stop", "gemini/AfterAgent", "copilot/agentStop"] {
            scope.spawn(move || {
                assert_has(
                    crate::adapt::fire(&added_with_a_two_second_suite(), &format!("{stop}-first")),
                    "FAILED",
                );
            });
        }
    });
}
