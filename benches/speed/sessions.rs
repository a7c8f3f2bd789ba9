//! Many sessions at once in one agent, over ACP.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::{
    bench::{Bench, Row, Target, median},
    machine::{Machine, hookcage},
};

const PROMPTS: usize = 10;

/// The time and the peak memory of an agent in which each session gets its prompts, all at once.
fn run(machine: &Machine, sessions: usize) -> anyhow::Result<(Duration, f64)> {
    let argv = [&Machine::MEASURED[..], &[hookcage(), "agent", "--script", "script.json"]].concat();
    let (start, mut agent) = (Instant::now(), machine.command(&argv).stderr(Stdio::null()).spawn()?);
    let mut input = agent.stdin.take().context("no input")?;
    let mut lines = BufReader::new(agent.stdout.take().context("no output")?).lines();
    let mut ask_all = |method: &str, all: Vec<Value>| {
        for (id, params) in all.iter().enumerate() {
            let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
            input.write_all(format!("{request}\n").as_bytes())?;
        }
        let mut results = Vec::new();
        while results.len() < all.len() {
            let frame: Value = lines.next().context("the agent ended")??.parse()?;
            ensure!(frame.get("error").is_none(), "{frame}");
            results.extend(frame.get("result").cloned());
        }
        Ok(results)
    };
    ask_all("initialize", vec![json!({ "protocolVersion": 1 })])?;
    let opened = ask_all("session/new", vec![json!({ "cwd": machine.project, "mcpServers": [] }); sessions])?;
    let prompt = |session: &Value| json!({ "sessionId": session["sessionId"], "prompt": [{ "type": "text", "text": "Go." }] });
    for _ in 0..PROMPTS {
        ask_all("session/prompt", opened.iter().map(prompt).collect())?;
    }
    drop(input);
    ensure!(agent.wait()?.success(), "the agent failed");
    Ok((start.elapsed(), machine.peak_memory()?))
}

pub fn rows(bench: &Bench) -> anyhow::Result<[Row; 2]> {
    let machine = Machine::new(bench, "sessions")?;
    machine.add("builtin:todo-gate", "todo-gate")?;
    std::fs::write(machine.project.join("script.json"), "[]")?;
    std::fs::write(machine.project.join("TODO.md"), "- [ ] Ship it\n")?;
    let runs = (0..9).map(|_| Ok([run(&machine, 100)?, run(&machine, 10)?]));
    let runs = runs.collect::<anyhow::Result<Vec<_>>>()?;
    let [slow, fast] = [0, 1].map(|side| median(runs.iter().map(|run| run[side].0).collect()));
    let [large, small] = [0, 1].map(|side| runs.iter().map(|run| run[side].1).fold(0.0, f64::max));
    Ok([
        Row::of_times("100 sessions of the agent, over 10", slow, fast, Target::AtMost(12.0)),
        Row::of_sizes("the same in peak memory", large, small, 12.0),
    ])
}
