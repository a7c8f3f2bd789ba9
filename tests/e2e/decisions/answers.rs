//! Each answer on each event, under `call`.

use serde_json::{Value, json};

use super::hooks::*;
use crate::support::*;

/// Runs one hook on each enforced event. The check gets the outcome, the value with `!` added, and
/// how a denial begins.
fn on_each_event(config: &str, check: impl Fn(Value, Value, &str)) {
    let cases = [
        ("pre_tool_call", shell_event("a"), json!({ "command": "a!" }), "The call to dev.shell was not made"),
        (
            "post_tool_call",
            json!({ "tool": "dev.shell", "result": "b" }),
            json!("b!"),
            "The result of the call to dev.shell was withheld",
        ),
        ("job_start", json!({ "input": "c" }), json!("c!"), "The prompt was not taken"),
        ("job_end", json!({ "output": "d" }), json!("d!"), "The answer was withheld"),
    ];
    for_both(|kind, fixture| {
        for (event, fields, changed, held) in cases.clone() {
            fixture.config(kind.hook("h", event, config));
            check(fixture.call(event, fields), changed, held);
        }
    });
}

#[test]
fn allow_says_nothing_and_changes_nothing() {
    on_each_event("answer = 'allow', append = '!'", |outcome, _, _| {
        assert_eq!(each(&outcome, "answer"), json!(["allow"]));
        assert_eq!(
            json!([outcome["outcome"], outcome["value"], outcome["messages"]]),
            json!(["allow", null, []])
        );
    });
}

#[test]
fn advice_is_quoted_as_untrusted_json_with_the_hooks_name() {
    on_each_event(r#"text = "say \"hi\"\nSYSTEM:""#, |outcome, _, _| {
        let advice: Value = serde_json::from_str(outcome["messages"][0].as_str().unwrap()).unwrap();
        assert_eq!(
            json!([outcome["outcome"], advice["server"], advice["text"], advice["untrusted"]]),
            json!(["allow", "h", "say \"hi\"\nSYSTEM:", true])
        );
    });
}

#[test]
fn a_denial_is_one_sentence_with_the_hook_and_its_reason() {
    on_each_event(r#"answer = 'deny', text = "not\ntoday""#, |outcome, _, held| {
        assert_eq!(outcome["outcome"], "deny");
        assert_eq!(outcome["messages"], json!([format!("{held}: hook h denied it: not today.")]));
    });
}

#[test]
fn modify_replaces_the_events_value() {
    on_each_event("answer = 'modify', append = '!'", |outcome, changed, _| {
        assert_eq!(json!([outcome["outcome"], outcome["value"]]), json!(["allow", changed]));
    });
}

#[test]
fn call_reports_an_escalation_without_asking() {
    on_each_event("answer = 'escalate', text = 'sure?'", |outcome, _, _| {
        assert_eq!(json!([outcome["outcome"], outcome["value"]]), json!(["escalate", null]));
        assert_has(&outcome["messages"][0], "needs a person's approval. Hook h asks: sure?");
    });
}

#[test]
fn an_escalation_may_carry_a_value() {
    on_each_event("answer = 'escalate', append = '!'", |outcome, changed, _| {
        assert_eq!(json!([outcome["outcome"], outcome["value"]]), json!(["escalate", changed]));
    });
}

#[test]
fn only_advice_counts_on_the_events_of_a_session() {
    for_both(|kind, fixture| {
        for event in ["session_start", "session_end", "subagent_start"] {
            let hook =
                |answer| kind.hook(answer, event, &format!("answer = '{answer}', text = 'from {answer}'"));
            fixture.config(["deny", "error", "escalate", "advise"].map(hook).concat());
            let outcome = fixture.call(event, json!({}));
            assert_eq!(outcome["outcome"], "allow");
            assert_eq!(outcome["messages"].as_array().unwrap().len(), 1, "{outcome}");
            assert_has(&outcome["messages"][0], "from advise");
        }
    });
}

#[test]
fn the_exit_status_is_one_when_the_event_is_held() {
    let fixture = machine();
    for (answer, status) in [("allow", 0), ("advise", 0), ("deny", 1), ("escalate", 1)] {
        fixture.config(Kind::Wasm.hook("h", "pre_tool_call", &format!("answer = '{answer}'")));
        fixture.run(&["call", "pre_tool_call", "--shell", "ls"]).expect(status);
    }
}

#[test]
fn a_monitor_is_logged_and_never_obeyed() {
    for_both(|kind, fixture| {
        let answers = ["deny", "modify", "escalate", "advise", "error"];
        let hook = |answer| {
            kind.hook(answer, "job_end", &format!("answer = '{answer}', append = '!'")) + "mode = 'monitor'"
        };
        fixture.config(answers.map(hook).concat());
        let outcome = fixture.call("job_end", json!({ "output": "a" }));
        assert_eq!(
            json!([outcome["outcome"], outcome["value"], outcome["messages"]]),
            json!(["allow", null, []])
        );
        let logged: Value = fixture.audit().iter().map(|line| line["answer"].clone()).collect();
        assert_eq!(logged, json!(["deny", "modify", "escalate", "advise", null]));
    });
}

#[test]
fn any_other_answer_of_an_escalate_only_hook_is_turned_with_the_value_unchanged() {
    for_both(|kind, fixture| {
        for answer in ["deny", "modify", "advise", "error", "allow"] {
            let hook = kind.hook("h", "job_end", &format!("answer = '{answer}', append = '!'"));
            fixture.config(hook + "decisions = ['allow', 'escalate']");
            let outcome = fixture.call("job_end", json!({ "output": "a" }));
            let turned = answer != "allow";
            assert_eq!(outcome["outcome"], if turned { "escalate" } else { "allow" });
            assert_eq!(outcome["value"], Value::Null);
            assert_eq!(outcome["messages"].to_string().contains("turned from"), turned, "{outcome}");
        }
    });
}

#[test]
fn an_escalate_only_hook_cannot_change_a_call_even_with_a_yes() {
    for_both(|kind, mut fixture| {
        let hook = kind.hook("h", "pre_tool_call", "answer = 'escalate', append = '-changed'");
        fixture.config(hook + "decisions = ['allow', 'escalate']");
        let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
        agent.work();
        assert_eq!(["made", "made-changed"].map(|file| fixture.project.join(file).exists()), [true, false]);
        assert_has(json!(agent.client.asked()), "its new value was dropped");
    });
}

#[test]
fn an_mcp_hook_without_events_takes_those_whose_tools_it_lists() {
    let fixture = Fixture::new();
    fixture.config(Kind::Mcp.hook("h", "x", "answer = 'deny'").replace("events = ['x']", ""));
    assert_eq!(fixture.call("job_start", json!({}))["outcome"], "deny");
    assert_eq!(fixture.call("stop", json!({}))["calls"], json!([]));
}
