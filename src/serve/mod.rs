//! Serves the hooks as an MCP server, and can proxy another MCP server with the hooks guarding its tool
//! calls.
//!
//! Messages are relayed as raw JSON instead of typed models, so that no field is lost, even in protocol
//! versions that are newer than this program.

mod client;
mod lifecycle;
pub mod server;
mod tool_call;
mod upstream;
mod wire;

use std::sync::Arc;

use serde_json::{Value, json};
use tokio_util::task::TaskTracker;

use crate::{
    pipeline::{
        host::Host,
        state::session::{Escalations, SessionOptions},
    },
    platform::stdio,
    types::{json::text, mutex::locked, permit::PermitSupport},
};
use client::{Client, SHUTDOWN_GRACE};
use server::{Server, Settings};
use upstream::Upstream;
use wire::Answer;

const VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

/// Serves until standard input ends.
pub async fn run(host: Host, settings: Settings) -> anyhow::Result<()> {
    let client = Arc::new(Client::new()?);
    let upstream = (!settings.argv.is_empty()).then(|| Upstream::start(&settings.argv, client.clone()));
    let session_options = SessionOptions {
        escalations: Escalations::AskOrReport,
        // The client has asked the person before it sends a call.
        permits: PermitSupport::Never,
        ..SessionOptions::new(&settings.agent, &std::env::current_dir()?)
    };
    let session = host.open(session_options, client.clone());
    let (turn, open) = Default::default();
    let server =
        Arc::new(Server { settings, client, upstream, session, turn, open, tasks: TaskTracker::new() });
    // This starts to compile the hooks in the background.
    server.job();
    let mut lines = wire::Messages::new(stdio::input());
    while let Some(message) = lines.next().await {
        match message {
            // One protocol version allowed batches. Each call in a batch must still go through the hooks.
            Ok(Value::Array(batch)) => {
                for message in batch {
                    server.handle_message(message);
                }
            }
            Ok(message) => server.handle_message(message),
            Err(why) => server.client.send(&wire::response(&Value::Null, Err(wire::error(-32700, &why)))),
        }
    }
    server.tasks.close();
    let _ = tokio::time::timeout(SHUTDOWN_GRACE, server.tasks.wait()).await;
    if let Some(upstream) = &server.upstream {
        upstream.close().await;
    }
    server.client.flush().await;
    Ok(())
}

impl Server {
    fn handle_message(self: &Arc<Self>, message: Value) {
        match (message["method"].as_str(), message.get("id")) {
            (Some(_), Some(id)) => {
                let (server, key) = (self.clone(), id.to_string());
                // The lock is held until the handle is inserted, so that a fast task cannot try to remove its
                // entry first.
                let mut open = locked(&self.open);
                // A second request with this id would leave no way to cancel the first.
                if open.contains_key(&key) {
                    return self.client.send(&wire::response(id, Err(wire::id_in_use())));
                }
                let task = self.tasks.spawn(async move {
                    let id = message["id"].clone();
                    let answer = server.answer(message).await;
                    server.finish_request(&id, answer);
                });
                open.insert(key, task.abort_handle());
            }
            // A call without an id is dropped, since a lenient upstream might run it with no hook check.
            (Some("tools/call" | "resources/read" | "prompts/get"), None) => {}
            (None, None) => self
                .client
                .send(&wire::response(&Value::Null, Err(wire::error(-32600, "this is no JSON-RPC message")))),
            (None, Some(_)) if self.client.deliver_response(&message) => {}
            (method, _) => {
                if method == Some("notifications/cancelled") {
                    let id = message["params"]["requestId"].to_string();
                    if let Some(task) = locked(&self.open).remove(&id) {
                        task.abort();
                    }
                }
                if let Some(upstream) = &self.upstream {
                    upstream.send(&message);
                }
            }
        }
    }

    /// Sends the response of the current task's request, unless that request has been cancelled. Its id may
    /// then belong to a newer request.
    fn finish_request(&self, id: &Value, answer: Answer) {
        let (mut open, key) = (locked(&self.open), id.to_string());
        if open.get(&key).is_some_and(|task| task.id() == tokio::task::id()) {
            open.remove(&key);
            drop(open);
            self.client.send(&wire::response(id, answer));
        }
    }

    async fn answer(&self, request: Value) -> Answer {
        let is_stateless =
            request["params"]["_meta"].get("io.modelcontextprotocol/protocolVersion").is_some();
        let mut result = match (text(&request["method"]), &self.upstream) {
            // Makes the client fall back to `initialize`, which is needed before it can be asked questions.
            ("server/discover", _) => Err(wire::error(-32601, "use initialize")),
            ("initialize", _) => self.initialize(&request).await,
            ("tools/list", _) => self.list_tools(&request).await,
            ("tools/call", upstream) => {
                match (lifecycle::kind_of(text(&request["params"]["name"])), upstream) {
                    (Some(kind), _) => Ok(self.lifecycle(kind, &request).await),
                    (None, Some(upstream)) => self.guarded_call(upstream, request).await,
                    (None, None) => {
                        Err(wire::error(-32602, "unknown tool; this server has _Stop and _PostCompact"))
                    }
                }
            }
            ("resources/read" | "prompts/get", Some(upstream)) => self.guarded_read(upstream, request).await,
            (_, Some(upstream)) => return upstream.request(&request).await,
            ("ping", None) => Ok(json!({})),
            (_, None) => Err(wire::error(-32601, "method not found")),
        }?;
        if let Some(fields) = result.as_object_mut().filter(|_| is_stateless) {
            fields.entry("resultType").or_insert("complete".into());
        }
        Ok(result)
    }

    async fn initialize(&self, request: &Value) -> Answer {
        self.client.set_capabilities(&request["params"]["capabilities"]);
        let mut result = match &self.upstream {
            Some(upstream) => upstream.initialize(request).await?,
            None => {
                let asked = text(&request["params"]["protocolVersion"]);
                let version = VERSIONS
                    .into_iter()
                    .find(|known| *known == asked)
                    .unwrap_or(VERSIONS[VERSIONS.len() - 1]);
                json!({ "protocolVersion": version, "serverInfo": { "name": "hookcage", "version": env!("CARGO_PKG_VERSION") } })
            }
        };
        if !result["capabilities"].is_object() {
            result["capabilities"] = json!({});
        }
        if !result["capabilities"]["tools"].is_object() {
            result["capabilities"]["tools"] = json!({});
        }
        Ok(result)
    }

    async fn list_tools(&self, request: &Value) -> Answer {
        let mut page = match &self.upstream {
            Some(upstream) => upstream.list_tools(request).await?,
            None => json!({ "tools": [] }),
        };
        if let Some(tools) = page["tools"].as_array_mut() {
            tools.retain(|tool| lifecycle::kind_of(text(&tool["name"])).is_none());
            if request["params"]["cursor"].is_null() {
                tools.extend(lifecycle::tools());
            }
        }
        Ok(page)
    }
}
