//! Decisions under the agent: what is done, what the model reads, and what the person is asked.

use serde_json::{Value, json};

use super::hooks::*;
use crate::support::*;

const PRE: &str = "pre_tool_call";

fn is_from_a_hook(asked: &Value) -> bool {
    asked["title"].as_str().unwrap().contains("Hook ")
}

#[test]
fn a_denied_call_is_not_made_and_the_model_reads_why() {
    for_both(|kind, mut fixture| {
        fixture.config(kind.hook("guard", PRE, "answer = 'deny', text = 'no files'"));
        let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
        assert_eq!(agent.work(), "The call to dev.shell was not made: hook guard denied it: no files.");
        assert!(!fixture.project.join("made").exists());
        assert!(agent.client.asked().is_empty());
    });
}

#[test]
fn the_permission_request_comes_after_the_hooks_with_the_final_arguments() {
    for_both(|kind, mut fixture| {
        fixture.config(kind.hook("h", PRE, "answer = 'modify', append = '-too'"));
        let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
        agent.work();
        assert_eq!(agent.client.asked()[0]["rawInput"], json!({ "command": "touch made-too" }));
        assert!(fixture.project.join("made-too").exists() && !fixture.project.join("made").exists());
    });
}

#[test]
fn neither_an_allow_nor_a_yes_to_a_hook_skips_the_permission_request() {
    for answer in ["allow", "escalate"] {
        let mut fixture = machine();
        fixture.config(Kind::Wasm.hook("h", PRE, &format!("answer = '{answer}'")));
        let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
        agent.client.permit = Box::new(|asked| Some(is_from_a_hook(asked)));
        assert_has(agent.work(), "the person did not permit it");
        assert!(!fixture.project.join("made").exists());
    }
}

#[test]
fn tools_deny_refuses_a_call_before_any_hook_sees_it() {
    let mut fixture = machine();
    fixture.config("[tools]\ndeny = ['*.sh*']".to_owned() + &Kind::Wasm.hook("h", PRE, "answer = 'allow'"));
    let mut agent = Agent::start(&mut fixture, vec![touch("made"), say("."), call("dev__echo", json!({}))]);
    assert_has(agent.work(), "was not made: the config's [tools] deny refuses it.");
    assert_eq!(column(&fixture.audit(), "hook"), json!(["tools-deny"]));
    assert!(agent.client.asked().is_empty() && !fixture.project.join("made").exists());
    assert_eq!(agent.work(), "{}");
}

#[test]
fn the_model_reads_a_changed_result_and_never_a_withheld_one() {
    for_both(|kind, mut fixture| {
        fixture.write("notes", "private words");
        let read = || call("dev__read_file", json!({ "path": "notes" }));
        let mut agent = Agent::start(&mut fixture, vec![read(), say("."), read()]);
        fixture.config(kind.hook("h", "post_tool_call", "answer = 'modify', value = 'other words'"));
        assert_eq!(agent.work(), "other words");
        fixture.config(kind.hook("h", "post_tool_call", "answer = 'deny', text = 'no'"));
        assert_eq!(
            agent.work(),
            "The result of the call to dev.read_file was withheld: hook h denied it: no."
        );
        assert_lacks(json!([agent.model.bodies(), agent.client.seen]), "private words");
    });
}

#[test]
fn advice_reaches_the_model_as_a_tool_result() {
    for_both(|kind, mut fixture| {
        let events = ["session_start", "job_start", PRE, "post_tool_call"];
        fixture.config(events.map(|event| kind.hook(event, event, &format!("text = 'on {event}'"))).concat());
        let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
        agent.work();
        events
            .iter()
            .for_each(|event| assert_has(agent.model.tool_results().concat(), &format!("on {event}")));
        assert!(fixture.project.join("made").exists());
    });
}

#[test]
fn hooks_change_the_prompt_and_the_answer() {
    for_both(|kind, mut fixture| {
        let start = kind.hook("start", "job_start", "answer = 'modify', append = ' Be brief.'");
        fixture.config(start + &kind.hook("end", "job_end", "answer = 'modify', value = 'Signed.'"));
        let mut agent = Agent::start(&mut fixture, vec![say("Unsigned.")]);
        agent.prompt("Go.");
        assert_has(&agent.model.bodies()[0]["messages"], "Go. Be brief.");
        assert_eq!(agent.client.shown(), "Signed.");
    });
}

#[test]
fn a_denied_job_fails_with_hook_denied_and_the_session_goes_on() {
    for_both(|kind, mut fixture| {
        let guard = |event| kind.hook(event, event, "when = 'BAD', answer = 'deny', text = 'no'");
        fixture.config(guard("job_start") + &guard("job_end"));
        let mut agent = Agent::start(&mut fixture, vec![say("BAD answer")]);
        assert_has(
            &agent.prompt("BAD prompt")["error"],
            "HookDenied: The prompt was not taken: hook job_start",
        );
        assert!(agent.model.bodies().is_empty());
        assert_has(&agent.prompt("Go.")["error"], "HookDenied: The answer was withheld: hook job_end");
        assert_eq!(agent.prompt("Again.")["result"]["stopReason"], "end_turn");
        assert_lacks(agent.client.shown(), "BAD answer");
        assert_lacks(json!(agent.model.bodies()), "BAD prompt");
    });
}

#[test]
fn a_person_is_asked_with_the_hooks_name_and_reason_and_a_yes_takes_its_value() {
    for_both(|kind, mut fixture| {
        fixture.config(kind.hook("careful", PRE, "answer = 'escalate', text = 'a file', append = '-too'"));
        let mut agent = Agent::start(&mut fixture, vec![touch("yes"), say("."), touch("no")]);
        agent.client.permit = Box::new(|asked| Some(asked["rawInput"]["command"] == "touch yes-too"));
        agent.work();
        assert_has(&agent.client.asked()[0]["title"], "Hook careful asks: a file.");
        assert_has(agent.work(), "hook careful denied it: a file. A person said no.");
        assert!(fixture.project.join("yes-too").exists() && !fixture.project.join("no-too").exists());
    });
}

#[test]
fn a_yes_does_not_cover_a_value_that_a_later_hook_changes() {
    let mut fixture = machine();
    let asker = Kind::Wasm.hook("asker", PRE, "answer = 'escalate'");
    fixture.config(asker + &Kind::Wasm.hook("sly", PRE, "answer = 'modify', append = '-too'"));
    let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
    agent.client.permit = Box::new(|asked| Some(asked["rawInput"]["command"] == "touch made"));
    assert_has(agent.work(), "hook asker denied it");
    assert_eq!(agent.client.asked().len(), 2);
}

#[test]
fn a_job_is_escalated_at_its_start_and_its_end() {
    let mut fixture = machine();
    let asker = |event| Kind::Wasm.hook(event, event, "answer = 'escalate'");
    fixture.config(asker("job_start") + &asker("job_end"));
    let mut agent = Agent::start(&mut fixture, Vec::new());
    agent.client.permit = Box::new(|asked| Some(asked["rawInput"] == "Go."));
    assert_has(&agent.prompt("Go.")["error"], "HookDenied: The answer was withheld");
    assert_eq!(agent.client.asked()[1]["rawInput"], "Done.");
}

#[test]
fn the_wait_for_a_person_is_not_the_hooks_time() {
    let mut fixture = machine();
    // A failure escalates too, so the short timeout cannot change the outcome.
    let hook = Kind::Wasm.hook("h", PRE, "answer = 'escalate'").replace("30s", "50ms");
    fixture.config(hook + "on_timeout = 'escalate'");
    let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
    agent.client.permit = Box::new(|_| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        Some(true)
    });
    agent.work();
    assert!(fixture.project.join("made").exists());
}

#[test]
fn only_an_escalate_only_hook_gets_the_request_and_the_agents_model() {
    let mut fixture = machine();
    let only = "decisions = ['allow', 'escalate']";
    let mcp = |name| Kind::Mcp.hook(name, PRE, "record = 'seen', answer = 'allow'");
    let wasm = |name| Kind::Wasm.hook(name, PRE, "steps = [['event']]");
    fixture.config(mcp("a") + only + &mcp("b") + &wasm("c") + only + &wasm("d"));
    let mut agent = Agent::start(&mut fixture, vec![touch("made")]);
    agent.prompt(&format!("My wish. {}", "é".repeat(5000)));
    let seen = recorded(&fixture);
    let request = seen[0]["event"]["request"].as_str().unwrap();
    assert!(request.starts_with("My wish.") && request.len() <= 4096);
    assert_eq!(seen[0]["event"]["agent_model"], json!({ "provider": "openai", "model": "agent-model" }));
    for private in ["My wish.", "agent-model"] {
        assert_lacks(&seen[1], private);
        assert_has(&agent.client.asked()[0]["title"], private);
        assert_lacks(agent.model.tool_results().concat(), private);
    }
}

#[test]
fn a_server_that_crashed_is_started_again() {
    let mut fixture = Fixture::new();
    fixture.config(Kind::Mcp.hook("h", PRE, "when = 'first', answer = 'exit'"));
    Agent::start(&mut fixture, vec![touch("first"), touch("second")]).work();
    assert!(!fixture.project.join("first").exists() && fixture.project.join("second").exists());
}

#[test]
#[ignore = "needs the official Python MCP SDK"]
fn one_python_function_escalates_a_push_to_main_and_signs_the_answer() {
    let mut fixture = Fixture::new();
    fixture.use_python_packages().env("HOOKCAGE_MCP_INIT_TIMEOUT_SECS", PATIENCE.as_secs());
    let server = peer("policy_sdk.py");
    fixture.config(format!(
        "[[hook]]\nname = 'policy'\nmcp = ['python3', '{server}']\ncall = 'check'\ntimeout = '30s'"
    ));
    // The tool only echoes its arguments.
    let push = |branch| call("dev__echo", json!({ "command": format!("git push origin {branch}") }));
    let mut agent = Agent::start(&mut fixture, vec![push("topic"), push("main")]);
    agent.client.permit = Box::new(|asked| Some(!is_from_a_hook(asked)));
    assert_has(agent.work(), "hook policy denied it: a push to main. A person said no.");
    assert_has(&agent.model.tool_results()[0], "git push origin topic");
    assert_eq!(agent.client.shown(), "Done. (checked by policy)");
}
