//! Which stops the gates judge under other agents: not a question's, a plan's, or one that waits for background work.

use std::cell::Cell;

use super::*;
use crate::adapt::{payload, send};

const RED: &str = "commands.test = ['sh', '-c', 'echo FAILED; exit 1']";

/// Each agent's captured prompt, stop and shell result.
const PAYLOADS: [(&str, [&str; 3]); 4] = [
    ("claude", ["UserPromptSubmit", "Stop-first", "PostToolUse-shell"]),
    ("codex", ["UserPromptSubmit", "Stop-first", "PostToolUse-shell"]),
    ("gemini", ["BeforeAgent", "AfterAgent-first", "AfterTool-shell"]),
    ("copilot", ["userPromptSubmitted", "agentStop-first", "postToolUse-shell"]),
];

/// One session in a project whose tests are red.
struct Talk {
    fixture: Fixture,
    agent: &'static str,
    count: Cell<u32>,
}

impl Talk {
    fn new(agent: &'static str) -> Self {
        let notify = "[[hook]]\nuse = 'builtin:notify'\ngrant.notify = true";
        Self::with(agent, &format!("grant = {{ state = true, {RED} }}\n{notify}"))
    }

    fn with(agent: &'static str, keys: &str) -> Self {
        Self { fixture: machine("test-gate", keys), agent, count: Cell::new(0) }
    }

    /// Sends a captured payload with these fields replaced, as an event that is no duplicate of an earlier one.
    fn send(&self, name: &str, fields: Value) -> Value {
        let mut sent = payload(&self.fixture, &format!("{}/{name}", self.agent));
        let count = self.count.replace(self.count.get() + 1);
        for (key, value) in sent.as_object_mut().unwrap() {
            match &**key {
                "session_id" | "sessionId" => *value = "one".into(),
                "timestamp" | "prompt_id" | "turn_id" | "tool_use_id" => *value = count.to_string().into(),
                _ => {}
            }
        }
        sent.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        send(&self.fixture, &[self.agent, name.split('-').next().unwrap()], sent)
    }

    fn names(&self) -> [&'static str; 3] {
        PAYLOADS.iter().find(|(agent, _)| *agent == self.agent).unwrap().1
    }

    fn prompt(&self, text: &str) {
        assert_eq!(self.send(self.names()[0], json!({ "prompt": text }))["decision"], Value::Null);
    }

    fn shell(&self, command: &str) {
        let key = if self.agent == "copilot" { "toolArgs" } else { "tool_input" };
        self.send(self.names()[2], json!({ key: { "command": command } }));
    }

    fn stop(&self, fields: Value) -> Value {
        self.send(self.names()[1], fields)
    }

    fn is_sent_back(&self) -> bool {
        self.stop(json!({}))["decision"] == "block"
    }

    /// Changes a file, as a subagent or a background process may without any event.
    fn change(&self) {
        self.fixture.write(format!("file-{}", self.count.get()), "");
    }
}

fn in_background() -> Value {
    json!({ "background_tasks": [{ "id": "b", "type": "shell", "status": "running" }] })
}

const WAKE: &str = "<task-notification>\n<status>completed</status>\n</task-notification>";

#[test]
fn red_tests_stop_a_job_only_if_it_may_have_changed_something() {
    for (agent, _) in PAYLOADS {
        let talk = Talk::new(agent);
        assert!(talk.is_sent_back(), "{agent} has no record");
        talk.change();
        talk.prompt("What does it do?");
        talk.shell("rg -n 'fn (a|b)' | head");
        assert!(!talk.is_sent_back(), "{agent}");
        talk.prompt("Update it.");
        talk.shell("npm ci");
        assert!(talk.is_sent_back(), "{agent}");
        talk.prompt("And now?");
        talk.change();
        assert!(talk.is_sent_back(), "{agent}");
        talk.prompt("Why?");
        assert!(!talk.is_sent_back(), "{agent}");
    }
}

#[test]
fn an_objection_that_comes_back_as_a_prompt_is_no_fresh_start() {
    for agent in ["gemini", "copilot"] {
        let talk = Talk::new(agent);
        talk.prompt("Change it.");
        talk.change();
        for more in ["", "\n\nAnother program objects too."] {
            let objection = talk.stop(json!({}))["reason"].as_str().unwrap().to_owned();
            talk.prompt(&(objection + more));
        }
        assert!(talk.is_sent_back(), "{agent}");
    }
}

#[test]
fn an_entry_that_gets_no_prompt_or_has_no_store_runs_the_suite() {
    for keys in [
        format!("events = ['stop']\ngrant = {{ state = true, {RED} }}"),
        format!("events = ['stop', 'post_tool_call']\ngrant = {{ state = true, {RED} }}"),
        format!("on_timeout = 'deny'\ngrant = {{ {RED} }}"),
    ] {
        let talk = Talk::with("claude", &keys);
        talk.prompt("What does it do?");
        assert!(talk.is_sent_back(), "{keys}");
    }
}

#[test]
fn a_nested_gate_that_joins_in_the_middle_of_a_job_runs_the_suite() {
    let talk = Talk { fixture: Fixture::new(), agent: "claude", count: Cell::new(0) };
    let Talk { fixture, .. } = &talk;
    fixture.write(".git/HEAD", "ref: refs/heads/main\n");
    fixture.write(
        "api/hookcage.toml",
        format!("[[hook]]\nuse = 'builtin:test-gate'\ngrant = {{ state = true, {RED} }}"),
    );
    let api = fixture.project.join("api");
    Run::of(fixture.command(&["trust", "--yes"]).current_dir(&api), "").expect(0);
    talk.prompt("Change the API.");
    talk.send("PostToolUse-write", json!({ "tool_input": { "file_path": fixture.write("api/a.py", "") } }));
    // The agent has entered the folder, so this is the first prompt that the gate gets.
    talk.send("UserPromptSubmit", json!({ "prompt": WAKE, "cwd": api }));
    assert!(talk.is_sent_back());
}

#[test]
fn work_that_a_stop_leaves_unfinished_is_neither_judged_nor_announced_until_it_ends() {
    for (unfinished, prompts) in [
        (in_background(), &[WAKE][..]),
        (in_background(), &["How is it going?", WAKE]),
        (json!({ "permission_mode": "plan" }), &["Fine."]),
    ] {
        let talk = Talk::new("claude");
        talk.prompt("Change it.");
        talk.change();
        for prompt in prompts {
            assert_eq!(talk.stop(unfinished.clone()), json!({}));
            talk.prompt(prompt);
        }
        assert!(talk.is_sent_back(), "{unfinished} {prompts:?}");
        talk.prompt("Why?");
        assert_has(talk.stop(json!({})), "finished");
    }
}

#[test]
fn a_plan_that_changed_nothing_leaves_nothing_to_judge() {
    let talk = Talk::new("claude");
    talk.prompt("Plan it.");
    talk.shell("pytest");
    assert_eq!(talk.stop(json!({ "permission_mode": "plan" })), json!({}));
    talk.prompt("Why that way?");
    assert!(!talk.is_sent_back());
}

#[test]
fn plan_mode_is_known_where_the_stop_does_not_name_it() {
    let copilot = Talk::new("copilot");
    copilot.prompt("[[PLAN]] Plan it.");
    copilot.change();
    assert!(!copilot.is_sent_back());
    copilot.send("postToolUse-shell", json!({ "toolName": "exit_plan_mode" }));
    assert!(copilot.is_sent_back());

    let gemini = Talk::new("gemini");
    gemini.prompt("Plan it.");
    gemini.change();
    gemini.send("AfterTool-shell", json!({ "tool_name": "enter_plan_mode" }));
    assert!(!gemini.is_sent_back());
    gemini.prompt("Go on.");
    assert!(gemini.is_sent_back());

    let codex = Talk::new("codex");
    let started = json!({ "type": "task_started", "turn_id": "planned", "collaboration_mode_kind": "plan" });
    let transcript = codex
        .fixture
        .write("../rollout", format!("{}\n", json!({ "type": "event_msg", "payload": started })));
    let stop = |turn| codex.stop(json!({ "transcript_path": transcript, "turn_id": turn }));
    assert_eq!(stop("planned"), json!({}));
    assert_eq!(stop("later")["decision"], "block");
}

#[test]
fn cursor_names_plan_mode_with_its_prompt() {
    let Talk { fixture, .. } = Talk::new("cursor");
    for (mode, is_sent_back) in [("plan", false), ("agent", true)] {
        let payload = json!({
            "conversation_id": "one", "generation_id": mode, "workspace_roots": [fixture.project], "prompt": mode,
        });
        let mut prompt = payload.clone();
        prompt["composer_mode"] = mode.into();
        send(&fixture, &["cursor", "beforeSubmitPrompt"], prompt);
        fixture.write(mode, "");
        assert_eq!(
            send(&fixture, &["cursor", "stop"], payload)["followup_message"].is_string(),
            is_sent_back
        );
    }
}

#[test]
fn copilot_s_background_work_is_known_from_its_results() {
    let started = "<command started in background with shellId: 0>";
    let woken =
        "<system_notification>\nShell command \"a\" (shellId: 0) has completed.\n</system_notification>";
    for (tool, result, is_awaited) in [
        ("bash", started, true),
        ("bash", "output\n<command with shellId: 0 is still running after 30 seconds. Wait.>", true),
        ("bash", "<command started in detached background with shellId: 0>", false),
        ("bash", &format!("{started}\n<shellId: 1 completed with exit code 0>"), false),
        ("view", started, false),
    ] {
        let talk = Talk::new("copilot");
        talk.prompt("Change it.");
        talk.change();
        let result = json!({ "resultType": "success", "textResultForLlm": result });
        talk.send("postToolUse-shell", json!({ "toolName": tool, "toolResult": result }));
        assert_eq!(talk.is_sent_back(), !is_awaited, "{result}");
        talk.prompt(woken);
        assert!(talk.is_sent_back(), "{result}");
    }
}
