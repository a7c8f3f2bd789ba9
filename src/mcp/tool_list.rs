//! Holds a server's tools, and lists them again when the server says that they have changed.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    channel::{LISTEN, Pending, RequestError},
    peer::Peer,
    wire::{self, code},
};
use crate::types::{json, mutex::locked, quantity::Period};

const PAGES_LIMIT: usize = 1000;
const BYTES_LIMIT: usize = 4 * json::SIZE_LIMIT;

/// The least time between two listings that no caller waits for. A server may announce a change at each listing.
const RELIST_PAUSE: Duration = Duration::from_secs(1);

pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

pub struct ToolList {
    peer: Arc<Peer>,
    time_limit: Duration,
    /// How many changes the server has announced.
    announced: watch::Receiver<u64>,
    /// How many of those the latest listing covers, and why it failed, if it did.
    listed: tokio::sync::Mutex<(u64, Result<(), String>)>,
    tools: Mutex<Arc<[Tool]>>,
    _subscription: Option<Pending>,
}

impl ToolList {
    pub async fn load(
        peer: Arc<Peer>,
        announced: watch::Receiver<u64>,
        time_limit: Duration,
    ) -> Result<Self, RequestError> {
        let subscription = (peer.is_stateless && announces_changes(&peer))
            .then(|| peer.request(LISTEN, json!({ "notifications": { "toolsListChanged": true } })));
        let listed = tokio::sync::Mutex::new((*announced.borrow(), Ok(())));
        let tools = Mutex::new(list(&peer).await?);
        Ok(Self { peer, time_limit, announced, listed, tools, _subscription: subscription })
    }

    pub fn tools(&self) -> Arc<[Tool]> {
        locked(&self.tools).clone()
    }

    /// Lists the tools again if the server has announced a change. If that fails, the earlier list stays.
    pub async fn refresh(&self) -> Result<(), String> {
        let mut listed = self.listed.lock().await;
        let announced = *self.announced.borrow();
        if announced > listed.0 {
            let outcome = match tokio::time::timeout(self.time_limit, list(&self.peer)).await {
                Ok(listing) => listing.map_err(|error| error.to_string()),
                Err(_) => Err(format!("it did not answer within {}", Period(self.time_limit))),
            };
            *listed = (announced, outcome.map(|tools| *locked(&self.tools) = tools));
        }
        listed.1.clone()
    }

    /// Waits up to `time` for an announcement, if the server makes any.
    pub async fn await_announcement(&self, time: Duration) {
        if announces_changes(&self.peer) {
            let (mut announced, now) = (self.announced.clone(), *self.announced.borrow());
            let _ = tokio::time::timeout(time, announced.wait_for(|count| *count > now)).await;
        }
    }

    /// Keeps the list fresh until the connection ends.
    pub async fn follow(self: Arc<Self>) {
        let mut announced = self.announced.clone();
        while announced.changed().await.is_ok() {
            let _ = self.refresh().await;
            tokio::time::sleep(RELIST_PAUSE).await;
        }
    }
}

fn announces_changes(peer: &Peer) -> bool {
    peer.capabilities()["tools"]["listChanged"] == true
}

async fn list(peer: &Peer) -> Result<Arc<[Tool]>, RequestError> {
    let (mut tools, mut params, mut bytes) = (Vec::new(), json!({}), 0);
    for _ in 0..PAGES_LIMIT {
        let mut page = match peer.request("tools/list", params).reply().await {
            // A server may offer only resources or prompts, and no tools.
            Err(RequestError::Refused(error)) if error["code"] == code::METHOD_NOT_FOUND && bytes == 0 => {
                return Ok(Arc::default());
            }
            page => page?,
        };
        peer.note_tools(&page);
        bytes += json::size(&page);
        let Some(Value::Array(listed)) = wire::take(&mut page, "tools") else {
            return Err(RequestError::Invalid("its answer to tools/list has no `tools`".to_owned()));
        };
        tools.extend(listed.into_iter().filter_map(parse_tool));
        match page["nextCursor"].as_str() {
            None => return Ok(tools.into()),
            Some(_) if bytes > BYTES_LIMIT => break,
            Some(cursor) => params = json!({ "cursor": cursor }),
        }
    }
    Err(RequestError::Invalid(format!(
        "its list of tools is past the limit of {PAGES_LIMIT} pages or {} MiB",
        BYTES_LIMIT >> 20
    )))
}

fn parse_tool(mut tool: Value) -> Option<Tool> {
    let (name, description) =
        (tool["name"].as_str()?.to_owned(), json::text(&tool["description"]).to_owned());
    let schema = wire::take(&mut tool, "inputSchema").filter(Value::is_object);
    Some(Tool { name, description, schema: schema.unwrap_or_else(|| json!({ "type": "object" })) })
}
