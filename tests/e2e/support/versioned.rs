//! `tests/peers/versioned.py`, and what it has received.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use super::{Fixture, eventually, peer};

/// The MCP versions that begin with `initialize`, or the one that does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Handshake,
    Stateless,
}

impl Era {
    pub const BOTH: [Self; 2] = [Self::Handshake, Self::Stateless];
}

pub struct Versioned {
    argv: Vec<String>,
    log: PathBuf,
}

impl Versioned {
    pub fn new(fixture: &Fixture, era: Era, plan: Value) -> Self {
        let log = fixture.root.join(format!("versioned-{}.jsonl", fastrand::u64(..)));
        let plan = fixture.write(log.with_extension("json"), plan.to_string());
        let [log_path, plan] = [&log, &plan].map(|path| path.to_str().unwrap().to_owned());
        let era = format!("{era:?}").to_lowercase();
        Self { argv: vec!["python3".into(), peer("versioned.py"), log_path, era, plan], log }
    }

    pub fn argv(&self) -> Vec<&str> {
        self.argv.iter().map(String::as_str).collect()
    }

    /// Its `[[hook]]` in a config.
    pub fn entry(&self) -> String {
        format!("[[hook]]\nname = 'versioned'\ntimeout = '30s'\nmcp = {}\n", json!(self.argv))
    }

    pub fn messages(&self) -> Vec<Value> {
        let text = fs::read_to_string(&self.log).unwrap_or_default();
        let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn got(&self, method: &str) -> Vec<Value> {
        self.messages().into_iter().filter(|message| message["method"] == method).collect()
    }

    pub fn wait_for(&self, method: &str) -> Value {
        eventually(&format!("the server gets {method}"), || self.got(method).pop())
    }
}
