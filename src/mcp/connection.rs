//! Talks to one MCP server process. Dropping the connection kills the server.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::anyhow;
use serde_json::{Map, Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    channel::{Channel, Listener, RequestError},
    child::{Child, Pipes},
    peer::{self, Peer},
    reader::Flaw,
    round_trips::{self, NoInputs},
    stderr,
    stdout::{self, Stray},
    task,
    tool_list::ToolList,
    tool_result::ToolResult,
    wire::{self, Message, code},
};
use crate::{
    config::variables,
    types::{mutex::locked, quantity::Period},
};

/// How long a server whose pipe has closed gets to exit by itself, so that its own status can be reported.
pub const EXIT_WAIT: Duration = Duration::from_secs(1);

pub struct Connection {
    peer: Arc<Peer>,
    pub list: Arc<ToolList>,
    _list_follower: AbortOnDropHandle<()>,
    child_process: Process,
}

/// A server's process, and what it has written to standard error.
struct Process {
    child: Child,
    stderr: Arc<Mutex<Vec<u8>>>,
    _stderr_reader: AbortOnDropHandle<()>,
}

impl Process {
    /// Waits briefly for the process to exit and for its last output, and returns its status if it has exited.
    async fn exit_status(&self) -> Option<&str> {
        let _ = tokio::time::timeout(EXIT_WAIT, self.child.ended.cancelled()).await;
        self.child.status()
    }

    /// Returns the error that the server printed, as a suffix for a message.
    fn error_output(&self) -> String {
        let summary = stderr::summary(&String::from_utf8_lossy(&locked(&self.stderr)));
        summary.map(|summary| format!("; it said: {summary}")).unwrap_or_default()
    }
}

pub enum CallError {
    /// The server's process has ended.
    Gone(String),
    TooLarge,
    Malformed(String),
    Refused(String),
}

/// Counts the changes that a server announces to its tools, and answers its requests.
fn listener(changes: watch::Sender<u64>) -> Listener {
    Arc::new(move |channel, message| match message {
        Message::Request { id, method, .. } if method == "ping" => channel.respond(&id, Ok(json!({}))),
        Message::Request { id, .. } => {
            channel.respond(&id, Err(wire::error(code::METHOD_NOT_FOUND, "method not found")));
        }
        Message::Notification { method, .. } if method == "notifications/tools/list_changed" => {
            changes.send_modify(|count| *count += 1);
        }
        _ => {}
    })
}

impl Connection {
    /// Greets a server that has just been started and lists its tools, within a time limit.
    pub async fn open(child: Child, Pipes { input, output, errors }: Pipes) -> anyhow::Result<Self> {
        let limit = Duration::from_secs(variables::MCP_INIT_TIMEOUT_SECS.or(10));
        let (stderr, (changes, announced)) = (Arc::default(), watch::channel(0));
        let channel = Channel::open(input, output, child.ended.child_token(), listener(changes));
        let read_stderr = stderr::keep_tail(errors, Arc::clone(&stderr));
        let child_process =
            Process { _stderr_reader: AbortOnDropHandle::new(tokio::spawn(read_stderr)), child, stderr };
        let handshake = async {
            let peer = Arc::new(Peer::greet(channel.clone(), &peer::hello(json!({}), None)).await?);
            let list = Arc::new(ToolList::load(peer.clone(), announced, limit).await?);
            Ok::<_, RequestError>((peer, list))
        };
        let mut why = match tokio::time::timeout(limit, handshake).await {
            Ok(Ok((peer, list))) => {
                let follower = AbortOnDropHandle::new(tokio::spawn(list.clone().follow()));
                return Ok(Self { peer, list, _list_follower: follower, child_process });
            }
            Ok(Err(RequestError::Closed)) => match child_process.exit_status().await {
                Some(status) => format!("it ended as it started, with {status}"),
                None => "it closed its input or output as it started".to_owned(),
            },
            Ok(Err(error)) => format!("it did not start as an MCP server ({error})"),
            Err(_) => format!(
                "it did not start within {}; HOOKCAGE_MCP_INIT_TIMEOUT_SECS raises that",
                Period(limit)
            ),
        };
        why += &child_process.error_output();
        let stray = channel.stray_output();
        Err(if stray.lines > 0 { anyhow!("{why}; {}", stray.advice()) } else { anyhow!(why) })
    }

    /// Returns what the server has written to standard output besides its messages.
    pub fn stray_output(&self) -> Stray {
        self.peer.channel.stray_output()
    }

    /// Returns a message that says that the server has ended, with its status and its error.
    pub fn why_ended(&self) -> String {
        let status = self.child_process.child.status().map(|status| format!(" with {status}"));
        format!("the server ended{}{}", status.unwrap_or_default(), self.child_process.error_output())
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.list.tools().iter().map(|tool| tool.name.clone()).collect()
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.list.tools().iter().any(|tool| tool.name == name)
    }

    pub fn is_alive(&self) -> bool {
        !self.peer.channel.closed.is_cancelled()
    }

    pub fn kill(&self) {
        self.child_process.child.kill();
    }

    /// Calls a tool, through as many round trips or polls as the server needs. If the caller drops the future, the
    /// server gets a cancellation.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Value,
        meta: Map<String, Value>,
    ) -> Result<ToolResult, CallError> {
        // If the server logs such arguments, the line could pass for its response.
        let recovered = mentions_json_rpc(&arguments).then(|| self.stray_output().recovered);
        let mut params = Value::from_iter([("name", tool.into()), ("arguments", arguments)]);
        if !meta.is_empty() {
            params["_meta"] = meta.into();
        }
        let (peer, method) = (&self.peer, "tools/call");
        let exchange = async {
            let sent = peer.request(method, params.clone());
            let result = round_trips::finish(peer, method, &mut params, sent, &NoInputs).await?;
            task::resolve(peer, &params, result, &NoInputs).await
        };
        match exchange.await {
            Ok(_) if recovered.is_some_and(|before| self.stray_output().recovered > before) => {
                Err(CallError::Malformed(self.stray_output().advice()))
            }
            Ok(result) => ToolResult::parse(result).map_err(CallError::Malformed),
            Err(RequestError::Unreadable(Flaw::TooLarge)) => Err(CallError::TooLarge),
            Err(error @ RequestError::Refused(_)) => Err(CallError::Refused(error.to_string())),
            Err(RequestError::Closed) => {
                self.child_process.exit_status().await;
                let why = self.why_ended();
                self.kill();
                Err(CallError::Gone(why))
            }
            Err(error) => Err(CallError::Malformed(error.to_string())),
        }
    }
}

/// Checks whether a value could hold a JSON-RPC message, as an object or as text.
fn mentions_json_rpc(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(stdout::KEY),
        Value::Array(items) => items.iter().any(mentions_json_rpc),
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| key.contains(stdout::KEY) || mentions_json_rpc(field))
        }
        _ => false,
    }
}
