//! Starts one MCP server process and talks to it. Dropping the connection kills the server's process group.

use std::{
    path::PathBuf,
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, anyhow};
use rmcp::{
    RoleClient, ServiceError, ServiceExt,
    model::{
        CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam,
        ClientCapabilities, ClientConfig, ClientRequest, ContentBlock, Implementation, ProtocolVersion,
        RequestId, ResourceContents, ServerResult, Tool,
    },
    service::{Peer, PeerRequestOptions, RunningService},
    transport::async_rw::AsyncRwTransport,
};
use tokio::{
    io::AsyncReadExt,
    process::{ChildStderr, Command},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    config::variables,
    platform::process::{self, Group},
    types::{json, mutex::locked, quantity::Period, text},
};

/// The longest accepted JSON-RPC line. A 16 MiB value may appear twice in it, as text and as structured
/// content, and escaping makes it longer.
pub const LINE_LIMIT: usize = 4 * json::SIZE_LIMIT;
const PAGES_LIMIT: usize = 1000;
const STDERR_KEPT: usize = 4096;

/// The environment variables that a server needs to find its interpreter, temporary folder and certificates.
const BASIC_VARIABLES: [&str; 14] = [
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TZ",
    "TMPDIR",
    "VIRTUAL_ENV",
    "PYTHONPATH",
    "NODE_PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
];

/// How to start a server.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    pub argv: Vec<String>,
    pub dir: PathBuf,
    /// The names of the environment variables that the server inherits, in addition to the basic ones.
    pub inherited: Vec<String>,
    pub set: Vec<(String, String)>,
}

pub struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    pub tools: Vec<Tool>,
    child_process: Process,
}

/// A server's child process. Dropping it kills the process group.
struct Process {
    ended: CancellationToken,
    stderr: Arc<Mutex<Vec<u8>>>,
    group: Arc<Mutex<Option<Group>>>,
    _reader: AbortOnDropHandle<()>,
}

impl Process {
    fn kill(&self) {
        locked(&self.group).take();
        self.ended.cancel();
    }

    /// Returns the last line of the server's standard error as a suffix for an error message, because that
    /// line usually says why the server ended.
    async fn last_error_output(&self) -> String {
        // The pipe may close a moment before its last bytes are read.
        tokio::time::sleep(Duration::from_millis(20)).await;
        let bytes = locked(&self.stderr);
        let output = String::from_utf8_lossy(&bytes);
        let last = output.lines().rfind(|line| !line.trim().is_empty());
        last.map(|line| format!("; it last said: {}", text::one_line(line))).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub enum CallError {
    /// The server's process has ended.
    Gone(String),
    TooLarge,
    Malformed(String),
    Refused(String),
}

pub fn client_config() -> ClientConfig {
    let implementation = Implementation::new("hookcage", env!("CARGO_PKG_VERSION"));
    ClientConfig::new(ClientCapabilities::default(), implementation)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

impl Connection {
    /// Starts a server and lists its tools, within a time limit.
    pub async fn open(launch: &Launch) -> anyhow::Result<Self> {
        let limit = Duration::from_secs(variables::MCP_INIT_TIMEOUT_SECS.get().unwrap_or(10).into());
        let (program, arguments) = launch.argv.split_first().context("it has no command")?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&launch.dir);
        process::inherit_only(&mut command, |name| {
            BASIC_VARIABLES.contains(&name) || launch.inherited.iter().any(|listed| listed == name)
        });
        command
            .envs(launch.set.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (mut child, group) = Group::spawn(&mut command).map_err(|error| {
            anyhow!("cannot start `{program}` in {}: {error}; check its command", launch.dir.display())
        })?;
        let (output, input) = child.stdout.take().zip(child.stdin.take()).context("it has no pipes")?;
        let stderr = Arc::default();
        let child_process = Process {
            _reader: AbortOnDropHandle::new(tokio::spawn(keep_tail(
                child.stderr.take(),
                Arc::clone(&stderr),
            ))),
            ended: CancellationToken::new(),
            group: Arc::new(Mutex::new(Some(group))),
            stderr,
        };
        let (ended, group) = (child_process.ended.clone(), child_process.group.clone());
        // Wait for the process to exit rather than for its pipes to close, because a grandchild may keep them
        // open.
        tokio::spawn(async move {
            let _ = child.wait().await;
            locked(&group).take();
            // Allow time to read an answer that was written just before the process ended.
            tokio::time::sleep(Duration::from_millis(50)).await;
            ended.cancel();
        });
        let handshake = async {
            let transport = AsyncRwTransport::new(output, input).with_max_line_length(LINE_LIMIT);
            let service = client_config().serve(transport).await?;
            match service.list_all_tools_with_max_pages(PAGES_LIMIT).await {
                Ok(listed) => anyhow::Ok((service, listed.items)),
                // This is "method not found". A server may offer only resources or prompts, and no tools.
                Err(ServiceError::McpError(error)) if error.code.0 == -32601 => Ok((service, Vec::new())),
                Err(error) => Err(error.into()),
            }
        };
        let why = match tokio::time::timeout(limit, child_process.ended.run_until_cancelled(handshake)).await
        {
            Ok(Some(Ok((service, tools)))) => return Ok(Self { service, tools, child_process }),
            Ok(Some(Err(error))) => format!("it did not start as an MCP server ({error})"),
            Ok(None) => "it ended as it started".to_owned(),
            Err(_) => format!(
                "it did not start within {}; HOOKCAGE_MCP_INIT_TIMEOUT_SECS raises that",
                Period(limit)
            ),
        };
        Err(anyhow!("{why}{}", child_process.last_error_output().await))
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name == name)
    }

    pub fn is_alive(&self) -> bool {
        !self.child_process.ended.is_cancelled() && !self.service.is_transport_closed()
    }

    pub fn kill(&self) {
        self.child_process.kill();
    }

    /// Calls a tool. If the caller drops the future, the server gets a cancellation notification.
    pub async fn call(&self, params: CallToolRequestParams) -> Result<CallToolResult, CallError> {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let exchange = async {
            let handle =
                self.service.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
            let mut pending = Pending(Some((handle.peer.clone(), handle.id.clone())));
            let result = handle.await_response().await;
            pending.0 = None;
            result
        };
        match self.child_process.ended.run_until_cancelled(exchange).await {
            Some(Ok(ServerResult::CallToolResult(result))) => Ok(result),
            Some(Ok(_)) => Err(CallError::Malformed("its answer is not a tool result".to_owned())),
            Some(Err(ServiceError::ResponseTooLarge { .. })) => Err(CallError::TooLarge),
            Some(Err(ServiceError::McpError(error))) => Err(CallError::Refused(error.message.into_owned())),
            None | Some(Err(ServiceError::TransportClosed | ServiceError::TransportSend(_))) => {
                self.kill();
                Err(CallError::Gone(format!(
                    "the server ended{}",
                    self.child_process.last_error_output().await
                )))
            }
            Some(Err(error)) => Err(CallError::Malformed(error.to_string())),
        }
    }
}

/// A request that is cancelled at the server if it is dropped unanswered.
pub struct Pending(pub Option<(Peer<RoleClient>, RequestId)>);

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some((peer, id)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move {
                peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await
            });
        }
    }
}

/// Keeps the last bytes of a server's standard error. The stream may contain anything, so it is never
/// forwarded.
async fn keep_tail(stream: Option<ChildStderr>, tail: Arc<Mutex<Vec<u8>>>) {
    let Some(mut stream) = stream else { return };
    let mut buffer = vec![0; 8192];
    while let Ok(length @ 1..) = stream.read(&mut buffer).await {
        let mut tail = locked(&tail);
        tail.extend(&buffer[..length]);
        let excess = tail.len().saturating_sub(STDERR_KEPT);
        tail.drain(..excess);
    }
}

/// Returns the text of a result. Content that is not text is replaced by a placeholder, or by its URI if it
/// is a link.
pub fn text_of(result: &CallToolResult) -> String {
    let parts = result.content.iter().map(|block| match block {
        ContentBlock::Text(block) => &block.text,
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[a binary resource, left out]",
        },
        ContentBlock::ResourceLink(link) => &link.uri,
        _ => "[an image or sound, left out]",
    });
    parts.collect::<Vec<_>>().join("\n")
}
