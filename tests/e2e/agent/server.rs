//! `tests/peers/scripted.py`, and what it has recorded.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::support::*;

/// A fixture in which every server of a session supplies hooks, and none times out for being slow.
pub fn patient() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.env("MCP_HOOK_SERVERS", "*");
    fixture.env("HOOKCAGE_HOOK_TIMEOUT_MS", 80_000).env("HOOKCAGE_MCP_INIT_TIMEOUT_SECS", 80);
    fixture
}

pub struct Server {
    name: String,
    argv: Vec<String>,
    pub log: PathBuf,
}

impl Server {
    pub fn new(fixture: &Fixture, name: &str, plan: Value) -> Self {
        let log = fixture.root.join(format!("{name}.jsonl"));
        let argv = vec!["python3".into(), peer("scripted.py"), log.display().to_string(), plan.to_string()];
        Self { name: name.to_owned(), argv, log }
    }

    /// One whose `_Stop` gives these answers in turn.
    pub fn stopping(fixture: &Fixture, name: &str, answers: Value) -> Self {
        Self::new(fixture, name, json!({ "tools": { "_Stop": answers, "work": ["worked"] } }))
    }

    /// Its `[[hook]]` in a config.
    pub fn entry(&self) -> String {
        format!("[[hook]]\nname = '{}'\nmcp = {}\n", self.name, json!(self.argv))
    }

    /// Its entry in `mcpServers`.
    pub fn for_acp(&self) -> Value {
        json!({ "name": self.name, "command": self.argv[0], "args": self.argv[1..], "env": [] })
    }

    /// Its `--mcp` value.
    pub fn flag(&self) -> String {
        format!("{}={}", self.name, shell_words::join(&self.argv))
    }

    /// The parameters of each message with this method; `start` is its own record of starting.
    pub fn got(&self, method: &str) -> Vec<Value> {
        let text = fs::read_to_string(&self.log).unwrap_or_default();
        let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let entries = whole.map(|line| serde_json::from_str::<Value>(line).unwrap());
        entries.filter(|entry| entry["method"] == method).map(|mut entry| entry["params"].take()).collect()
    }

    pub fn wait_for(&self, method: &str) {
        eventually(&format!("the server gets {method}"), || self.got(method).pop());
    }

    /// Whether each process that it has ever been, or started, is running.
    pub fn running(&self) -> Vec<bool> {
        let pids = self.got("start").into_iter().flat_map(|start| start["pids"].as_array().unwrap().clone());
        pids.map(|pid| is_running(&pid.to_string())).collect()
    }

    pub fn wait_until_gone(&self) {
        assert!(!self.running().is_empty(), "it never started");
        eventually("the server and its children end", || (!self.running().contains(&true)).then_some(()));
    }
}

/// An agent with one session.
pub struct Agent {
    pub client: Client,
    pub session: String,
}

impl Agent {
    pub fn with(fixture: &Fixture, servers: &[&Server]) -> Self {
        let mut client = Client::start(fixture, &[]);
        let session = open(&mut client, servers);
        Self { client, session }
    }

    /// Runs a prompt, and gives the reason for which it stopped.
    #[track_caller]
    pub fn prompt(&mut self) -> String {
        let response = self.client.prompt(&self.session, "Go.");
        let Some(reason) = response["result"]["stopReason"].as_str() else { panic!("{response}") };
        reason.to_owned()
    }

    #[track_caller]
    pub fn finish(&mut self) -> &mut Self {
        assert_eq!(self.prompt(), "end_turn");
        self
    }

    pub fn begin(&mut self) -> Value {
        self.client.begin_prompt(&self.session, "Go.")
    }

    #[track_caller]
    pub fn cancel(&mut self, prompt: &Value) {
        let notice =
            json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": { "sessionId": self.session } });
        self.client.send_line(notice.to_string());
        assert_eq!(self.client.response(prompt)["result"]["stopReason"], "cancelled");
    }
}

pub fn open(client: &mut Client, servers: &[&Server]) -> String {
    let argvs: Vec<Vec<&str>> =
        servers.iter().map(|server| server.argv.iter().map(String::as_str).collect()).collect();
    let named: Vec<_> = servers.iter().zip(&argvs).map(|(server, argv)| (&*server.name, &argv[..])).collect();
    client.session(&named)
}

/// One field of each hook's text that the model read in its last request.
pub fn reported(model: &Model, key: &str) -> Value {
    let results = model.tool_results().into_iter();
    column(&results.filter_map(|result| serde_json::from_str(&result).ok()).collect::<Vec<_>>(), key)
}
