//! `_Stop` as an agent meets it: a request and its answer, over a server's pipes.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::bench::{Bench, Row, Target, median, source};

struct Server {
    child: Child,
    output: BufReader<ChildStdout>,
    requests: u64,
}

impl Server {
    fn start(command: &mut Command) -> anyhow::Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut server =
            Self { output: BufReader::new(child.stdout.take().context("no output")?), child, requests: 0 };
        let me = json!({ "name": "bench", "version": "1" });
        server.request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me }),
        )?;
        server.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
        Ok(server)
    }

    fn send(&mut self, message: &Value) -> anyhow::Result<()> {
        Ok(self.child.stdin.as_mut().context("no input")?.write_all(format!("{message}\n").as_bytes())?)
    }

    fn request(&mut self, method: &str, params: Value) -> anyhow::Result<String> {
        self.requests += 1;
        self.send(&json!({ "jsonrpc": "2.0", "id": self.requests, "method": method, "params": params }))?;
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        Ok(line)
    }

    fn stop(&mut self) -> anyhow::Result<Duration> {
        let start = Instant::now();
        let answer = self.request("tools/call", json!({ "name": "_Stop", "arguments": {} }))?;
        ensure!(answer.contains("Not yet."), "no objection: {answer}");
        Ok(start.elapsed())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}

pub fn row(bench: &Bench) -> anyhow::Result<Row> {
    let hook = format!("[[hook]]\nuse = {:?}\nconfig.text = 'Not yet.'", source("tests/guests/probe.wasm"));
    let mut serve = Command::new(crate::machine::hookcage());
    serve
        .arg("serve")
        .arg("--config")
        .arg(bench.write("serve.toml", &hook)?)
        .env("HOOKCAGE_HOME", bench.path("home"));
    let mut ours = Server::start(&mut serve)?;
    let mut python = Server::start(Command::new("python3").arg(source("benches/stop_server.py")))?;
    let (mut slow, mut fast) = (Vec::new(), Vec::new());
    for _ in 0..10 {
        (0..200).try_for_each(|_| python.stop().map(|time| slow.push(time)))?;
        (0..1000).try_for_each(|_| ours.stop().map(|time| fast.push(time)))?;
    }
    let what = "`_Stop` from a server on the Python MCP SDK, over that from `serve`";
    Ok(Row::of_times(what, median(slow), median(fast), Target::AtLeast(5.0)))
}
