//! What a person can do after a hold.

mod exceptions;
mod formats;
mod managed;
mod pauses;
mod waiting;
mod why;

use std::path::Path;

use serde_json::{Value, json};

use crate::{decisions::hooks::at_terminal, support::*};

/// Its rule begins on line 3.
const NO_PIP: &str = "version = 1\n\n[[rule]]\nname = 'no-pip'\ncommand = 'pip install'\ndeny = 'Use uv.'\n";

const PIP: &str = "pip install flask";

/// Sends a call to `adapt` in a new session. Nothing runs it.
#[track_caller]
fn send_call(fixture: &Fixture, agent: &str, cwd: &Path, tool: &str, input: Value) -> Value {
    let payload = json!({
        "hook_event_name": "PreToolUse", "session_id": fastrand::u64(..).to_string(), "cwd": cwd,
        "tool_name": tool, "tool_input": input,
    });
    crate::adapt::send(fixture, &[agent], payload)
}

#[track_caller]
fn shell(fixture: &Fixture, cwd: &Path, command: &str) -> Value {
    send_call(fixture, "claude", cwd, "Bash", json!({ "command": command }))
}

/// Returns `deny`, `ask` or `allow`, or `none` if the answer leaves the call to the agent.
fn decision(answer: &Value) -> &str {
    answer["hookSpecificOutput"]["permissionDecision"].as_str().unwrap_or("none")
}

#[track_caller]
fn last_hold(fixture: &Fixture) -> Value {
    fixture.run(&["why", "--json"]).expect(0).json()["hold"].take()
}

#[track_caller]
fn last_id(fixture: &Fixture) -> String {
    last_hold(fixture)["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn approve_always(fixture: &Fixture) -> Run {
    at_terminal(fixture, "", &["approve", &last_id(fixture), "--always"])
}

fn exceptions(fixture: &Fixture) -> Vec<Value> {
    fixture.run(&["approve", "--json"]).expect(0).json()["exceptions"].as_array().unwrap().clone()
}
