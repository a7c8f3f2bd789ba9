//! Finds out which protocol version a server speaks, and gives each request the form of that version.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::{Value, json};

use super::{
    channel::{Channel, Pending, RequestError},
    wire::{self, LAST_HANDSHAKE_VERSION, STATELESS_VERSION, meta},
};
use crate::types::{json, mutex::locked};

/// A server whose protocol version is known.
pub struct Peer {
    pub channel: Arc<Channel>,
    pub is_stateless: bool,
    /// The server's result of `initialize` or of `server/discover`.
    pub greeting: Value,
    /// What a stateless request says about the client, unless it has its own values.
    client_meta: Value,
    is_confirmed: AtomicBool,
    /// The tools that the server runs only as tasks, under version 2025-11-25.
    task_tools: Mutex<HashSet<String>>,
}

/// Returns the parameters of `initialize` for a client that has these capabilities.
pub fn hello(capabilities: Value, info: Option<&Value>) -> Value {
    let info = info.cloned().unwrap_or_else(wire::own_info);
    json!({ "protocolVersion": LAST_HANDSHAKE_VERSION, "capabilities": capabilities, "clientInfo": info })
}

impl Peer {
    /// Sends `initialize`, and `server/discover` if that is refused. The specification suggests the other order,
    /// but many older servers exit at a first message that they do not know.
    pub async fn greet(channel: Arc<Channel>, hello: &Value) -> Result<Self, RequestError> {
        match channel.request("initialize", hello.clone()).reply().await {
            Ok(greeting) => Ok(Self::new(channel, false, greeting, Value::Null)),
            Err(refusal @ RequestError::Refused(_)) => Self::discover(channel, hello).await.ok_or(refusal),
            Err(error) => Err(error),
        }
    }

    /// Sends `server/discover`. Returns `None` unless the server speaks the stateless version.
    pub async fn discover(channel: Arc<Channel>, hello: &Value) -> Option<Self> {
        let mut capabilities = json::fields(hello["capabilities"].clone());
        capabilities.shift_remove("tasks");
        let client_meta = json!({
            meta::VERSION: STATELESS_VERSION,
            meta::CAPABILITIES: capabilities,
            meta::CLIENT_INFO: hello.get("clientInfo").cloned().unwrap_or_else(wire::own_info),
        });
        let greeting =
            channel.request("server/discover", json!({ "_meta": client_meta })).reply().await.ok()?;
        let is_supported = json::items(&greeting["supportedVersions"]).contains(&STATELESS_VERSION.into());
        is_supported.then(|| Self::new(channel, true, greeting, client_meta))
    }

    fn new(channel: Arc<Channel>, is_stateless: bool, greeting: Value, client_meta: Value) -> Self {
        let (is_confirmed, task_tools) = Default::default();
        Self { channel, is_stateless, greeting, client_meta, is_confirmed, task_tools }
    }

    /// Completes the handshake with `notifications/initialized`, once.
    pub fn confirm(&self) {
        if !self.is_stateless && !self.is_confirmed.swap(true, Ordering::Relaxed) {
            self.channel.notify("notifications/initialized", Value::Null);
        }
    }

    pub fn capabilities(&self) -> &Value {
        &self.greeting["capabilities"]
    }

    pub fn info(&self) -> &Value {
        if self.is_stateless {
            &self.greeting["_meta"][meta::SERVER_INFO]
        } else {
            &self.greeting["serverInfo"]
        }
    }

    /// Checks whether a call may ask for a task, in the way of version 2025-11-25.
    pub fn takes_task_requests(&self) -> bool {
        !self.is_stateless && self.capabilities()["tasks"]["requests"]["tools"]["call"].is_object()
    }

    /// Remembers which tools of a page of `tools/list` must be called as tasks.
    pub fn note_tools(&self, page: &Value) {
        let mut task_tools = locked(&self.task_tools);
        for tool in json::items(&page["tools"]) {
            let name = json::text(&tool["name"]);
            if tool["execution"]["taskSupport"] == "required" && self.takes_task_requests() {
                task_tools.insert(name.to_owned());
            } else {
                task_tools.remove(name);
            }
        }
    }

    /// Adds what a stateless server must be told of the client, or removes it for a server that has a session.
    pub fn adapt(&self, params: &mut Value) {
        if self.is_stateless {
            wire::take(params, "task");
            let own = wire::object_at(params, "_meta");
            for (key, value) in self.client_meta.as_object().into_iter().flatten() {
                own.entry(key).or_insert_with(|| value.clone());
            }
            own.insert(meta::VERSION.to_owned(), STATELESS_VERSION.into());
        } else {
            for key in meta::PER_REQUEST {
                wire::take_meta(params, key);
            }
        }
    }

    pub fn request(&self, method: &str, mut params: Value) -> Pending {
        self.confirm();
        self.adapt(&mut params);
        if method == "tools/call" && locked(&self.task_tools).contains(json::text(&params["name"])) {
            wire::object_at(&mut params, "task");
        }
        self.channel.request(method, params)
    }
}
