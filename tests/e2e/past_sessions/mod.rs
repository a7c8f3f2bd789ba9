//! `replay --sessions` on the transcripts of agents.

mod bad_input;
mod clients;
mod effects;
mod reports;
mod samples;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

const NO_PIP: &str = "[[rule]]\nname = 'no-pip'\ncommand = 'pip install'\ndeny = 'Use uv.'\n";

/// Builds a transcript from the fields of Claude Code's records that `samples` shows to be real.
struct Transcript {
    session: String,
    cwd: PathBuf,
    /// The date of the next records.
    day: &'static str,
    lines: Vec<String>,
}

impl Transcript {
    fn new(fixture: &Fixture, session: &str) -> Self {
        Self {
            session: session.to_owned(),
            cwd: fixture.project.clone(),
            day: "2024-05-01",
            lines: Vec::new(),
        }
    }

    fn record(&mut self, kind: &str, content: Value) -> &mut Self {
        let record = json!({
            "type": kind, "message": { "role": kind, "content": content }, "sessionId": self.session, "cwd": self.cwd,
            "timestamp": format!("{}T10:00:00.{:09}Z", self.day, self.lines.len()), "gitBranch": "main",
        });
        self.lines.push(record.to_string());
        self
    }

    fn prompt(&mut self, text: &str) -> &mut Self {
        self.record("user", text.into())
    }

    fn call(&mut self, tool: &str, input: Value) -> &mut Self {
        let id = format!("toolu_{}_{}", self.session, self.lines.len());
        self.record("assistant", json!([{ "type": "tool_use", "id": id, "name": tool, "input": input }]));
        self.record("user", json!([{ "type": "tool_result", "tool_use_id": id, "content": "done" }]))
    }

    fn shell(&mut self, command: &str) -> &mut Self {
        self.call("Bash", json!({ "command": command }))
    }

    fn text(&self) -> String {
        self.lines.join("\n") + "\n"
    }

    fn save(&self, fixture: &Fixture) -> PathBuf {
        fixture
            .write(fixture.root.join(format!(".claude/projects/project/{}.jsonl", self.session)), self.text())
    }
}

#[track_caller]
fn replay(fixture: &Fixture, flags: &[&str]) -> Run {
    fixture.run(&[&["replay", "--sessions"], flags].concat())
}

#[track_caller]
fn report(fixture: &Fixture, flags: &[&str]) -> Value {
    replay(fixture, &[flags, &["--json"]].concat()).expect(0).json()
}

#[track_caller]
fn hook<'a>(report: &'a Value, name: &str) -> &'a Value {
    let found = report["hooks"].as_array().unwrap().iter().find(|hook| hook["name"] == name);
    found.unwrap_or_else(|| panic!("no hook {name} is in {report}"))
}

/// The subjects of the examples of a hook or a rule.
fn subjects(holder: &Value) -> Value {
    column(holder["examples"].as_array().unwrap(), "subject")
}
