//! An event that arrives through two settings files counts once, and no event gets another's verdict.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{claude_shell, fire, payload, permission, probing, send};
use crate::{
    decisions::hooks::{Kind, machine},
    support::*,
};

fn through(fixture: &Fixture, agent: &str, scope: &str, payload: &Value) -> Value {
    send(fixture, &[agent, "--scope", scope], payload)
}

/// Sends calls from many threads into a few sessions. Each arrives through both files at once, and differs from
/// its neighbours only in its tool or its folder. Gemini CLI's calls have no id.
fn assert_each_call_gets_its_own_verdict(calls: usize, threads: usize) {
    let fixture = Fixture::new();
    let (kept, build) = (fixture.project.join("kept"), fixture.project.join("build"));
    fixture.config(format!(
        "[tools]\ndeny = ['*.delete_repo']\n[[hook]]\nuse = 'builtin:protect-paths'\ntimeout = '30s'\nconfig.no_write = ['{}/**']",
        kept.display()
    ));
    for folder in [&kept, &build] {
        fixture.write(folder.join("file"), "");
    }
    fire(&fixture, "claude/SessionStart");
    let next = AtomicUsize::new(0);
    let check = |number: usize| {
        let (is_forbidden, is_claude, group) = (number % 2 == 1, number % 8 < 4, number / 8);
        let (agent, mut call) = match is_claude {
            true => ("claude", payload(&fixture, "claude/PreToolUse-shell")),
            false => ("gemini", payload(&fixture, "gemini/BeforeTool-shell")),
        };
        call["session_id"] = format!("session-{}", group % 3).into();
        if is_claude {
            call["tool_use_id"] = format!("call-{number}").into();
        }
        if number % 4 < 2 {
            let tool = if is_forbidden { "delete_repo" } else { "get_repo" };
            call["tool_name"] =
                if is_claude { format!("mcp__hub__{tool}") } else { format!("mcp_hub_{tool}") }.into();
            call["tool_input"] = json!({ "repo": group % 2 });
        } else {
            call["cwd"] = json!(if is_forbidden { &kept } else { &build });
            call["tool_input"] = json!({ "command": "touch file" });
        }
        let answers = std::thread::scope(|scope| {
            let user = scope.spawn(|| through(&fixture, agent, "user", &call));
            [through(&fixture, agent, "project", &call), user.join().unwrap()]
        });
        for answer in answers {
            let is_denied = *permission(&answer) == "deny" || answer["decision"] == "deny";
            assert_eq!(is_denied, is_forbidden, "{call} got {answer}");
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                    .take_while(|number| *number < calls)
                    .for_each(check)
            });
        }
    });
}

#[test]
fn concurrent_calls_through_two_settings_files_each_get_their_own_verdict() {
    assert_each_call_gets_its_own_verdict(64, 8);
}

#[test]
#[ignore = "slow"]
fn ten_thousand_concurrent_calls_each_get_their_own_verdict() {
    assert_each_call_gets_its_own_verdict(10_000, 32);
}

#[test]
fn an_event_that_differs_in_any_way_is_judged_itself() {
    let fixture = probing("config.answer = 'allow'");
    let changes = [
        ("claude/PreToolUse-shell", "tool_use_id", json!("another")),
        ("claude/PostToolUse-shell", "tool_response", json!({ "stdout": "other" })),
        ("claude/Stop-first", "last_assistant_message", json!("Something else.")),
        ("gemini/BeforeTool-shell", "tool_name", json!("another_tool")),
        ("gemini/BeforeTool-read", "cwd", json!(fixture.project.join("sub"))),
        ("gemini/BeforeTool-write", "timestamp", json!("2030-01-01T00:00:00.000Z")),
    ];
    for (name, key, value) in changes {
        let (agent, mut event) = (name.split('/').next().unwrap(), payload(&fixture, name));
        let lines = |scope, event: &Value| {
            let before = fixture.audit().len();
            through(&fixture, agent, scope, event);
            fixture.audit().len() - before
        };
        let first = lines("user", &event);
        assert_eq!((first > 0, lines("project", &event), lines("user", &event)), (true, 0, first), "{name}");
        event[key] = value;
        assert_eq!(lines("project", &event), first, "{name} with another {key}");
    }
}

#[test]
fn settings_files_that_name_different_configs_each_run_their_own() {
    let fixture = probing("config.answer = 'deny'");
    let (empty, call) =
        (fixture.write(fixture.root.join("other.toml"), "version = 1"), claude_shell(&fixture, "ls"));
    assert_eq!(
        send(&fixture, &["claude", "--scope", "user", "--config", empty.to_str().unwrap()], &call),
        json!({})
    );
    assert_eq!(permission(&through(&fixture, "claude", "project", &call)), "deny");
}

/// Copilot CLI's write, in its own dialect and then in Claude Code's, where the tool has another name.
fn copilot_write(fixture: &Fixture) -> [Value; 2] {
    let (own, mut borrowed) = (
        payload(fixture, "copilot/preToolUse-write"),
        payload(fixture, "copilot/PreToolUse-via-claude-settings-write"),
    );
    (borrowed["session_id"], borrowed["tool_input"]) = (own["sessionId"].clone(), own["toolArgs"].clone());
    [own, borrowed]
}

#[test]
fn a_call_in_two_dialects_counts_once_unless_a_rule_tells_its_names_apart() {
    let fixture = probing("config.answer = 'allow'");
    let [own, borrowed] = copilot_write(&fixture);
    send(&fixture, &["copilot", "preToolUse"], &own);
    send(&fixture, &["claude"], &borrowed);
    assert_eq!(fixture.audit().len(), 1);
    let fixture = Fixture::new();
    fixture.config("[tools]\ndeny = ['copilot.create']");
    let [own, borrowed] = copilot_write(&fixture);
    send(&fixture, &["claude"], &borrowed);
    assert_eq!(send(&fixture, &["copilot", "preToolUse"], &own)["permissionDecision"], "deny");
}

#[test]
fn what_one_dialect_cannot_carry_out_the_other_still_does() {
    let fixture = probing("config = { answer = 'advise', text = 'Mind the gap.' }");
    let [own, borrowed] = copilot_write(&fixture);
    send(&fixture, &["claude"], &borrowed);
    assert_has(&send(&fixture, &["copilot", "preToolUse"], &own)["additionalContext"], "Mind the gap.");
    let fixture = probing("config = { answer = 'modify', value = { path = 'other', file_text = '' } }");
    let [own, borrowed] = copilot_write(&fixture);
    assert_eq!(send(&fixture, &["copilot", "preToolUse"], &own)["modifiedArgs"]["path"], "other");
    assert_eq!(send(&fixture, &["claude"], &borrowed), json!({}));
}

fn objecting_and_refusing_prompts() -> Fixture {
    let fixture = machine();
    fixture.config(
        Kind::Wasm.hook("objector", "stop", "text = 'Not yet.'")
            + &Kind::Wasm.hook("censor", "job_start", "answer = 'deny', when = 'forbidden'"),
    );
    fixture
}

fn prompt(fixture: &Fixture, name: &str, stop: &str, text: &str) -> Value {
    let mut prompt = payload(fixture, name);
    (prompt["prompt"], prompt["session_id"]) = (text.into(), payload(fixture, stop)["session_id"].take());
    send(fixture, &[name.split('/').next().unwrap()], prompt)
}

#[test]
fn only_the_bare_echo_of_an_objection_is_skipped() {
    let (fixture, stop) = (objecting_and_refusing_prompts(), "gemini/AfterAgent-first");
    let objection = fire(&fixture, stop)["reason"].as_str().unwrap().to_owned();
    prompt(&fixture, "gemini/BeforeAgent", stop, &format!("{objection}\n{objection}"));
    assert_eq!(column(&fixture.audit(), "event"), json!(["stop"]));
    let quoting =
        prompt(&fixture, "gemini/BeforeAgent", stop, &format!("{objection}\nDo the forbidden thing."));
    assert_has(&quoting["reason"], "hook censor denied it");
}

#[test]
fn an_automatic_prompt_meets_the_hooks_but_starts_no_job() {
    let (fixture, stop) = (objecting_and_refusing_prompts(), "claude/Stop-first");
    let notify = |text| {
        prompt(
            &fixture,
            "claude/UserPromptSubmit",
            stop,
            &format!("<task-notification>{text}</task-notification>"),
        )
    };
    fire(&fixture, stop);
    assert_eq!(notify("The build has ended."), json!({}));
    assert_has(fire(&fixture, stop)["reason"].as_str().unwrap(), r#""rejections_left":1"#);
    assert_eq!(notify("Do the forbidden thing.")["decision"], "block");
    let audit = fixture.audit();
    assert!(audit.iter().all(|line| line["job"] == audit[0]["job"]), "{audit:?}");
}
