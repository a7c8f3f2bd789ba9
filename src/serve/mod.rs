//! The hooks as an MCP server, and as a guarded proxy of another.
//!
//! Messages are relayed as JSON and not through typed models, so that whatever the two ends say
//! to each other arrives whole, also in versions of the protocol that are newer than this program.

mod client;
mod gate;
mod lifecycle;
mod upstream;
mod wire;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tokio::task::AbortHandle;
use tokio_util::task::TaskTracker;

use crate::{
    pipeline::{
        host::Host,
        job::Job,
        session::{Escalations, Session, SessionOptions},
    },
    platform::stdio,
    types::{json::text, mutex::locked},
};
use client::Client;
use upstream::Upstream;
use wire::Answer;

const VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

/// How long requests that are open when the client's input ends may still take.
const LAST_WORDS: Duration = Duration::from_secs(3);

/// For a client that never calls `_Stop`, and so never ends a job.
const JOB_LIFE: Duration = Duration::from_secs(5);

pub struct Settings {
    /// The server to proxy; none if it is empty.
    pub argv: Vec<String>,
    /// The `<source>` of its tools; what it calls itself by default.
    pub name: Option<String>,
    pub agent: String,
    /// How long the caller waits for a hook tool.
    pub deadline: Duration,
}

struct Server {
    settings: Settings,
    client: Arc<Client>,
    upstream: Option<Arc<Upstream>>,
    session: Session,
    turn: Mutex<Turn>,
    /// The client's requests that are being worked on, by id.
    open: Mutex<HashMap<String, AbortHandle>>,
    tasks: TaskTracker,
}

#[derive(Default)]
struct Turn {
    job: Option<(Job, Instant)>,
    rejections: u32,
    client_stops: bool,
}

/// Serves until standard input ends.
pub async fn run(host: Host, settings: Settings) -> anyhow::Result<()> {
    let client = Arc::new(Client::new()?);
    let upstream = (!settings.argv.is_empty()).then(|| Upstream::start(&settings.argv, client.clone()));
    let session_options = SessionOptions {
        escalations: Escalations::AskOrReport,
        ..SessionOptions::new(&settings.agent, &std::env::current_dir()?)
    };
    let session = host.open(session_options, client.clone());
    let (turn, open) = Default::default();
    let server =
        Arc::new(Server { settings, client, upstream, session, turn, open, tasks: TaskTracker::new() });
    // Hooks load meanwhile, so that `initialize` never waits for one.
    let first = server.job();
    tokio::spawn(async move { first.prepare().await });
    let mut lines = wire::Messages::new(stdio::input());
    while let Some(message) = lines.next().await {
        match message {
            // One version of the protocol had batches. Each call in one must still meet the hooks.
            Ok(Value::Array(batch)) => batch.into_iter().for_each(|message| server.take(message)),
            Ok(message) => server.take(message),
            Err(why) => server.client.send(&wire::response(&Value::Null, Err(wire::error(-32700, &why)))),
        }
    }
    server.tasks.close();
    let _ = tokio::time::timeout(LAST_WORDS, server.tasks.wait()).await;
    if let Some(upstream) = &server.upstream {
        upstream.close().await;
    }
    server.client.flush().await;
    Ok(())
}

impl Server {
    fn job(&self) -> Job {
        let mut turn = locked(&self.turn);
        match &turn.job {
            Some((job, began)) if turn.client_stops || began.elapsed() < JOB_LIFE => job.clone(),
            _ => turn.job.insert((self.session.job(""), Instant::now())).0.clone(),
        }
    }

    fn take(self: &Arc<Self>, message: Value) {
        match (message["method"].as_str(), message.get("id")) {
            (Some(_), Some(id)) => {
                let (server, key) = (self.clone(), id.to_string());
                // Held until the handle is in, so that a quick task cannot finish before that.
                let mut open = locked(&self.open);
                let task = self.tasks.spawn(async move {
                    let id = message["id"].clone();
                    let answer = server.answer(message).await;
                    locked(&server.open).remove(&id.to_string());
                    server.client.send(&wire::response(&id, answer));
                });
                open.insert(key, task.abort_handle());
            }
            // With no id it is no request, and must not reach a lenient server unchecked.
            (Some("tools/call"), None) => {}
            (None, None) => self
                .client
                .send(&wire::response(&Value::Null, Err(wire::error(-32600, "this is no JSON-RPC message")))),
            (None, Some(_)) if self.client.takes_response(&message) => {}
            (method, _) => {
                if method == Some("notifications/cancelled") {
                    locked(&self.open)
                        .remove(&message["params"]["requestId"].to_string())
                        .iter()
                        .for_each(AbortHandle::abort);
                }
                self.upstream.iter().for_each(|upstream| upstream.send(&message));
            }
        }
    }

    async fn answer(&self, request: Value) -> Answer {
        let is_stateless =
            request["params"]["_meta"].get("io.modelcontextprotocol/protocolVersion").is_some();
        let mut result = match (text(&request["method"]), &self.upstream) {
            // Sends the client back to `initialize`, after which it can be asked questions.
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
        self.client.meet(&request["params"]["capabilities"]);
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
            tools.extend(lifecycle::tools().filter(|_| request["params"]["cursor"].is_null()));
        }
        Ok(page)
    }
}
