//! `redact-secrets` on a large result, against the build that `HOOKCAGE_BASELINE_BINARY` names.

use std::{fs, time::Duration};

use anyhow::ensure;
use serde_json::{Value, json};

use crate::{
    bench::{Bench, Row, Target, median, source},
    machine::{Machine, hookcage},
};

const PASSWORD: &str = "fake-Tr0ub4dor-9";

/// A build, on a machine of its own with a few known secrets.
struct Redactor<'a> {
    binary: &'a str,
    machine: Machine,
    payload: String,
}

impl<'a> Redactor<'a> {
    fn new(bench: &Bench, name: &str, binary: &'a str, output: &str) -> anyhow::Result<Self> {
        let machine = Machine::new(bench, name)?;
        let secrets =
            format!("DB_PASSWORD={PASSWORD}\nAPI_KEY=fake-q7Zk2XbR9mWc\nAPP_SECRET=fake-4TfJ8vNd3HgL\n");
        fs::write(machine.project.join(".env"), secrets)?;
        let config = "[secrets]\nfiles = ['.env']\n\
                      [[hook]]\nuse = 'builtin:redact-secrets'\ngrant = { secrets = true, modify = true }\n";
        fs::write(machine.project.join("hookcage.toml"), config)?;
        machine.run(&[binary, "trust", "--yes"], "")?;
        let captured = fs::read(source("tests/clients/payloads/claude/PostToolUse-shell.json"))?;
        let mut payload: Value = serde_json::from_slice(&captured)?;
        (payload["cwd"], payload["tool_response"]["stdout"]) = (json!(machine.project), output.into());
        Ok(Self { binary, machine, payload: payload.to_string() })
    }

    fn time(&self) -> anyhow::Result<Duration> {
        let argv = [self.binary, "adapt", "claude", "PostToolUse", "--scope", "user"];
        let (took, answer) = self.machine.run(&argv, &self.payload)?;
        let is_redacted = answer.contains("[redacted:DB_PASSWORD]") && !answer.contains(PASSWORD);
        ensure!(is_redacted, "{} does not redact: {answer:.300}", self.binary);
        Ok(took)
    }
}

/// One megabyte of source code, a manual and a lock file, with a known secret and a token at its end.
fn output() -> anyhow::Result<String> {
    let mut text = String::new();
    for path in ["sdk/src/event.rs", "benches/guard.py", "docs/config.md", "guest-examples/Cargo.lock"] {
        text += &fs::read_to_string(source(path))?;
    }
    let text: String = text.chars().cycle().take(1_000_000).collect();
    Ok(format!("{text}\n{PASSWORD} ghp_{}\n", "FAKE".repeat(9)))
}

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let Ok(baseline) = std::env::var("HOOKCAGE_BASELINE_BINARY") else { return Ok(Vec::new()) };
    let output = output()?;
    let ours = Redactor::new(bench, "redact", hookcage(), &output)?;
    let theirs = Redactor::new(bench, "redact-baseline", &baseline, &output)?;
    // The first run of each compiles the hook.
    ours.time()?;
    theirs.time()?;
    let (mut now, mut before) = (Vec::new(), Vec::new());
    for _ in 0..100 {
        now.push(ours.time()?);
        before.push(theirs.time()?);
    }
    let what = "`adapt claude` with `redact-secrets` on a 1 MB result, over the baseline's";
    Ok(vec![Row::of_times(what, median(now), median(before), Target::AtMost(2.0))])
}
