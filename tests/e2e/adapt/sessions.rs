//! What lasts from one process to the next.

use serde_json::{Value, json};

use super::{fire, payload, probing, send};
use crate::support::*;

const OBJECTOR: &str = "events = ['stop']\nconfig.text = 'Not yet.'";

fn in_session(fixture: &Fixture, name: &str, session: &str) -> Value {
    let mut payload = payload(fixture, name);
    let key = if payload.get("sessionId").is_some() { "sessionId" } else { "session_id" };
    payload[key] = session.into();
    payload
}

#[test]
fn an_objector_is_let_go_after_three_even_when_its_text_comes_back_as_a_prompt() {
    let fixture = probing(OBJECTOR);
    for (agent, stop, prompt) in
        [("gemini", "AfterAgent", "BeforeAgent"), ("copilot", "agentStop", "userPromptSubmitted")]
    {
        let stop = |session| {
            send(&fixture, &[agent, stop], in_session(&fixture, &format!("{agent}/{stop}-first"), session))
        };
        let prompt = |text: &Value| {
            let mut payload = in_session(&fixture, &format!("{agent}/{prompt}"), "a");
            payload["prompt"] = text.clone();
            send(&fixture, &[agent, prompt], payload)
        };
        for left in [2, 1, 0] {
            let objection = stop("a");
            assert_has(objection["reason"].as_str().unwrap(), &format!(r#""rejections_left":{left}"#));
            prompt(&objection["reason"]);
        }
        assert_eq!(stop("a")["decision"], Value::Null);
        assert_eq!(stop("b")["decision"], "block");
        prompt(&json!("Something new."));
        assert_has(stop("a")["reason"].as_str().unwrap(), r#""rejections_left":2"#);
    }
}

#[test]
fn job_end_fires_when_a_stop_is_let_through_and_can_only_be_watched() {
    let fixture = probing("events = ['job_end']\nconfig = { answer = 'deny', text = 'no' }");
    let answer = fire(&fixture, "claude/Stop-first");
    assert_has(&answer["systemMessage"], "which this agent cannot honour");
    assert_eq!(answer["decision"], Value::Null);
}

#[test]
fn a_subagent_s_stop_and_prompt_are_not_the_person_s() {
    let fixture = probing("config = { answer = 'deny' }");
    for name in
        ["copilot/agentStop-subagent", "codex/UserPromptSubmit-subagent", "claude/SubagentStop-compact"]
    {
        assert_eq!(fire(&fixture, name), json!({}));
    }
    assert!(fixture.audit().is_empty());
    assert_eq!(fire(&fixture, "codex/UserPromptSubmit")["decision"], "block");
}

#[test]
fn an_event_that_comes_through_two_settings_files_counts_once() {
    let fixture = probing(OBJECTOR);
    let (own, borrowed) = ("copilot/agentStop-first", "copilot/Stop-via-claude-settings");
    for _ in 0..3 {
        let answers = std::thread::scope(|scope| {
            let first =
                scope.spawn(|| send(&fixture, &["copilot", "agentStop"], in_session(&fixture, own, "a")));
            [send(&fixture, &["claude"], in_session(&fixture, borrowed, "a")), first.join().unwrap()]
        });
        assert_eq!(column(&answers, "decision"), json!(["block", "block"]));
    }
    assert_eq!(column(&fixture.audit(), "agent"), json!(["copilot", "copilot", "copilot"]));
}

#[test]
fn an_escalate_only_hook_gets_the_prompt_and_the_model_from_earlier_processes() {
    let fixture =
        probing("events = ['pre_tool_call']\ndecisions = ['allow', 'escalate']\nconfig.steps = [['event']]");
    send(&fixture, &["claude"], in_session(&fixture, "claude/UserPromptSubmit", "a"));
    let answer =
        send(&fixture, &["claude"], in_session(&fixture, "claude/PreToolUse-shell", "a")).to_string();
    assert_has(&answer, "Do the scripted task.");
    assert_has(&answer, "claude-sonnet-4-5");
}

#[test]
fn neither_a_cd_nor_a_deleted_folder_sheds_a_project_s_guard() {
    let fixture = Fixture::new();
    let hook = format!("[[hook]]\nuse = {:?}\ntimeout = '30s'\nconfig.answer = 'deny'", fixture.probe());
    fixture.write("hookcage.toml", hook);
    let mut call = payload(&fixture, "gemini/BeforeTool-shell");
    assert_has(&send(&fixture, &["gemini"], &call)["systemMessage"], "hookcage trust");
    assert_eq!(send(&fixture, &["gemini"], &call), json!({}));
    fixture.run(&["trust", "--yes"]).expect(0);
    for cwd in [fixture.project.join("gone/away"), fixture.root.clone()] {
        call["cwd"] = json!(cwd);
        assert_eq!(send(&fixture, &["gemini"], &call)["decision"], "deny");
    }
}

#[test]
fn variables_that_point_into_the_workspace_are_ignored() {
    let mut fixture = probing("events = ['pre_tool_call']\nconfig.answer = 'deny'");
    let empty = fixture.write("empty.toml", "");
    fixture.env("HOOKCAGE_CONFIG", empty.display());
    let answer = fire(&fixture, "gemini/BeforeTool-shell");
    assert_eq!(answer["decision"], "deny");
    assert_has(&answer["systemMessage"], "HOOKCAGE_CONFIG points into the workspace");
    let inside = fixture.project.join("store");
    fixture.env("HOOKCAGE_HOME", inside.display());
    assert_has(
        &fire(&fixture, "gemini/BeforeTool-shell")["systemMessage"],
        "HOOKCAGE_HOME points into the workspace",
    );
    assert!(!inside.exists());
}

#[test]
fn where_nothing_can_be_stored_guards_hold_and_objections_do_not() {
    let fixture = probing("events = ['stop', 'pre_tool_call']\nconfig = { text = 'No.', when = 'e' }");
    fixture.write(fixture.home.join("sessions"), "a file is in the way");
    assert_has(fire(&fixture, "claude/PreToolUse-shell"), "additionalContext");
    let answer = fire(&fixture, "claude/Stop-first");
    assert_eq!(answer["decision"], Value::Null);
    assert_has(&answer["systemMessage"], "stop hooks are not obeyed");
}
