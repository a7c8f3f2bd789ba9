//! An MCP client of `hookcage serve`, of either era. It fails on a message that its era does not allow.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
    sync::mpsc::{self, Receiver},
};

use serde_json::{Value, json};

use crate::support::*;

pub const STATELESS: &str = "2026-07-28";

pub struct Caller {
    child: Child,
    messages: Receiver<Value>,
    era: Era,
    pub capabilities: Value,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
    /// The action with which it answers an elicitation.
    pub action: &'static str,
    /// What it has been asked so far.
    pub asked: Vec<Value>,
    /// Every message so far.
    pub seen: Vec<Value>,
}

impl Caller {
    /// Starts `serve`, and sends nothing.
    pub fn silent(fixture: &Fixture, args: &[&str], era: Era, capabilities: Value) -> Self {
        let mut command = fixture.command(&[&["serve"], args].concat());
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (stdout, (sender, messages)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            stdout.lines().try_for_each(|line| sender.send(serde_json::from_str(&line.unwrap()).unwrap()))
        });
        let (greeting, asked, seen) = Default::default();
        Self { child, messages, era, capabilities, greeting, action: "accept", asked, seen }
    }

    pub fn start(fixture: &Fixture, args: &[&str], capabilities: Value) -> Self {
        Self::silent(fixture, args, Era::Handshake, capabilities).greeted()
    }

    pub fn in_front_of(fixture: &Fixture, server: &Versioned, era: Era, capabilities: Value) -> Self {
        let args = [&["--deadline", "1m", "--"], &server.argv()[..]].concat();
        Self::silent(fixture, &args, era, capabilities).greeted()
    }

    pub fn greeted(mut self) -> Self {
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": self.capabilities });
        let mut response = match self.era {
            Era::Handshake => self.request("initialize", hello),
            Era::Stateless => self.request("server/discover", json!({})),
        };
        assert!(response["result"]["capabilities"]["tools"].is_object(), "{response}");
        self.greeting = response["result"].take();
        if self.era == Era::Handshake {
            self.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        }
        self
    }

    pub fn send(&mut self, line: impl ToString) {
        self.child.stdin.as_mut().unwrap().write_all((line.to_string() + "\n").as_bytes()).unwrap();
    }

    /// Returns a request in the form of its era.
    pub fn message(&self, id: impl Into<Value>, method: &str, mut params: Value) -> Value {
        if self.era == Era::Stateless {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
    }

    pub fn begin(&mut self, id: impl Into<Value>, method: &str, params: Value) {
        self.send(self.message(id, method, params));
    }

    pub fn cancel(&mut self, id: impl Into<Value>) {
        self.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id.into() } }));
    }

    pub fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).unwrap();
        if self.era == Era::Stateless {
            assert!(message.get("method").and(message.get("id")).is_none(), "a request: {message}");
            assert!(message.get("result").is_none_or(|result| result["resultType"].is_string()), "{message}");
        }
        self.seen.push(message.clone());
        message
    }

    /// Returns the parameters of the first notification with this method.
    pub fn notification(&mut self, method: &str) -> Value {
        loop {
            match self.seen.iter().find(|message| message["method"] == method) {
                Some(message) => return message["params"].clone(),
                None => self.receive(),
            };
        }
    }

    /// Returns the next response, and answers the requests that come before it.
    pub fn response(&mut self) -> Value {
        loop {
            let message = self.receive();
            match (message.get("method"), message.get("id")) {
                (None, _) => return message,
                (_, Some(id)) => {
                    let result = self.input_for(&message);
                    self.send(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
                }
                _ => {}
            }
        }
    }

    fn input_for(&mut self, request: &Value) -> Value {
        self.asked.push(request.clone());
        if request["method"] == "roots/list" {
            return json!({ "roots": [{ "uri": "file:///project" }] });
        }
        json!({ "action": self.action })
    }

    /// Sends one request, and returns its response.
    pub fn request_once(&mut self, method: &str, params: Value) -> Value {
        self.begin(fastrand::u32(..), method, params);
        self.response()
    }

    /// Sends a request, and again with input for as long as that is asked for.
    pub fn request(&mut self, method: &str, mut params: Value) -> Value {
        loop {
            let response = self.request_once(method, params.clone());
            let result = &response["result"];
            if result["resultType"] != "input_required" {
                return response;
            }
            assert_eq!(self.era, Era::Stateless);
            let requests = result["inputRequests"].as_object().unwrap();
            params["inputResponses"] =
                requests.iter().map(|(key, request)| (key.clone(), self.input_for(request))).collect();
            params["requestState"] = result["requestState"].clone();
        }
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> String {
        let response = self.request("tools/call", json!({ "name": name, "arguments": arguments }));
        let blocks = response["result"]["content"].as_array().unwrap_or_else(|| panic!("{response}"));
        blocks.iter().map(|block| block["text"].as_str().unwrap()).collect()
    }

    /// Calls a tool that must fail, and returns the error's message.
    #[track_caller]
    pub fn failure(&mut self, name: &str) -> String {
        let response = self.request("tools/call", json!({ "name": name }));
        assert!(response["error"]["code"].is_i64(), "{name}: {response}");
        response["error"]["message"].as_str().unwrap().to_owned()
    }

    pub fn all_seen(&self) -> String {
        json!(self.seen).to_string()
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
