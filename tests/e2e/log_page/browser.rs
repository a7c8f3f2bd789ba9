//! The page of `log --html` in Chromium.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::{decisions::hooks::*, projects::Claude, support::*};

/// Returns what the page of the fixture's log shows when it opens, and after each step of `browser.cjs`.
fn views(fixture: &mut Fixture, steps: Value) -> Vec<Value> {
    fixture.use_node_packages().run(&["log", "--html", "log.html"]).expect(0);
    let mut node = fixture.program("node");
    let seen =
        Run::of(node.args([&peer("browser.cjs"), "log.html", &steps.to_string()]), "").expect(0).json();
    assert_eq!(seen["problems"], json!([]), "the page made a request or logged an error");
    seen["views"].as_array().unwrap().clone()
}

/// One call every ten seconds from 2026-01-01, in sessions of 100 calls, by five hooks in four projects.
fn long_log(length: u64) -> String {
    let line = |number: u64| {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600 + number * 10);
        let (is_held, has_failed) = (number.is_multiple_of(50), number % 1000 == 1);
        let line = json!({
            "version": 1, "time": humantime::format_rfc3339_millis(time).to_string(),
            "session": format!("s{}", number / 100), "job": "j", "agent": "claude",
            "workspace": format!("/code/p{}", number / 100 % 4), "event": "pre_tool_call", "tool": "claude.Bash",
            "subject": format!("make target-{number}."), "hook": format!("h{}", number % 5),
            "answer": (!has_failed).then_some(if is_held { "deny" } else { "allow" }),
            "failure": has_failed.then_some("deadline"), "effect": "obeyed", "fuel": 1234,
            "micros": (number % 5 + 1) * 1000, "reason": is_held.then_some("Not that target."),
            "refusal": (number % 500 == 2).then_some("The jail did not let it write `out`."),
        });
        format!("{line}\n")
    };
    (0..length).map(line).collect()
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_of_a_hundred_thousand_calls_filters_rightly_and_stays_small() {
    let mut fixture = Fixture::new();
    fixture.write(fixture.home.join("audit.jsonl"), long_log(100_000));
    let clear = json!(["press", "form", "Clear filters"]);
    // Each step has the numbers of calls, sessions, holds, failures and refusals that it leaves.
    let all = [100_000, 1000, 2000, 100, 200];
    let steps = [
        (json!(["press", "#calls", "Next"]), all),
        (json!(["check", "Failed"]), all),
        (json!(["check", "All"]), all),
        (json!(["fill", "Search", "TARGET-77750."]), [1, 1, 1, 0, 0]),
        (json!(["fill", "Search", "no such text"]), [0; 5]),
        (clear.clone(), all),
        (json!(["select", "Hook", "h0"]), [20_000, 1000, 2000, 0, 0]),
        (json!(["select", "Project", "/code/p1"]), [5000, 250, 500, 0, 0]),
        (json!(["press", "#sessions", "s997"]), [20, 1, 2, 0, 0]),
        (clear, all),
        (json!(["fill", "To (UTC)", "2026-01-02"]), [17_280, 173, 346, 18, 35]),
        (json!(["fill", "From (UTC)", "2026-01-02"]), [8640, 87, 173, 9, 17]),
    ];
    let views = views(&mut fixture, steps.iter().map(|(step, _)| step.clone()).collect());
    assert_eq!(views[0]["totals"], json!(all));
    for ((step, totals), view) in steps.iter().zip(&views[1..]) {
        assert_eq!(view["totals"], json!(totals), "{step}");
    }
    for view in &views {
        assert!(view["elements"].as_u64().unwrap() < 1500, "{} elements", view["elements"]);
    }
    let newest = [99_950, 99_450, 99_001, 99_999, 77_750].map(|number| format!("make target-{number}."));
    assert_eq!(Value::from_iter(views[..5].iter().map(|view| view["subjects"][0].clone())), json!(newest));
    assert_has(&views[0]["calls"][0], "Not that target.");
    assert_has(&views[0]["sessions"][0], "s999");
    assert_has(&views[0]["refusals"][0], "200 times");
    assert_has(&views[5]["empty"], "No call matches");
    let cost = json!(["h1", "20,000", "0", "100\n\ndeadline × 100", "2.00 ms", "2.00 ms", "1,234", "40.0 s"]);
    assert_eq!(views[0]["hooks"][3], cost);
    println!("Milliseconds to open, and for each step: {}", column(&views, "millis"));
}

#[test]
#[ignore = "needs Chromium"]
fn commands_and_reasons_stay_text_in_a_page_that_is_accessible_in_each_theme_and_width() {
    let markup = "</script><!--<script><img src=x onerror=console.log(1)><b>@@rows@@ &amp;";
    let mut fixture = machine();
    fixture.write(fixture.home.join("audit.jsonl"), long_log(1200));
    fixture.config(Kind::Wasm.hook("h", "pre_tool_call", &format!("answer = 'deny', text = '{markup}'")));
    let cwd = fixture.write("<b>/.git/HEAD", "").ancestors().nth(2).unwrap().canonicalize().unwrap();
    Claude::new(&fixture).shell(&cwd, &format!("echo {markup}\u{202e}{}", "w".repeat(300)));
    let steps = json!([
        ["inspect", "light", 1280],
        ["inspect", "dark", 1280],
        ["inspect", "light", 320],
        ["inspect", "dark", 320],
        ["select", "Hook", "h"],
    ]);
    let views = views(&mut fixture, steps);
    assert_eq!(column(&views[1..5], "faults"), json!([[], [], [], []]));
    assert_eq!(views[5]["subjects"], json!([format!("echo {markup}\\u{{202e}}{}", "w".repeat(300))]));
    assert_has(views[5]["calls"][0].as_str().unwrap(), &format!("\n{markup}\n"));
    assert_eq!(column(&views, "foreign"), json!(vec![0; 6]));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_a_log_of_the_first_release_and_an_empty_one() {
    let mut fixture = Fixture::new();
    assert_has(&views(&mut fixture, json!([]))[0]["empty"], "The log has no such calls.");
    let sample = include_str!("../../formats/v1/home/audit.jsonl");
    fixture.write(fixture.home.join("audit.jsonl"), format!("{sample}{{\"torn"));
    let view = &views(&mut fixture, json!([]))[0];
    assert_eq!(view["totals"], json!([3, 1, 3, 0, 0]));
    assert_has(&view["calls"][1], "Signed and pinned.");
    assert_has(&view["calls"][2], "Sure?");
    assert_has(&view["about"], "Left out 1 line");
}
