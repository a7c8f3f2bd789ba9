//! Runs the proxied MCP server and greets it. The server inherits the whole environment, as it would if the client
//! had started it directly.

use std::{
    collections::HashSet,
    process::Stdio,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use serde_json::{Value, json};
use tokio::{
    process::{Child, Command},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::exchange::Exchange;
use crate::{
    config::variables,
    mcp::{
        channel::{Channel, Listener, RequestError},
        child::describe,
        connection::EXIT_WAIT,
        peer::{self, Peer},
        wire::{self, code, meta},
    },
    platform::process::Group,
    types::{json, manifest::Name, mutex::locked, quantity::Period},
};

/// The default time for the server to start. It is long because `npx` and `uvx` may download the server first.
const START_SECONDS: u32 = 120;

/// How long `server/discover` may take before `initialize` is tried. Some older servers ignore it.
const PROBE_WAIT: Duration = Duration::from_secs(2);

/// The greeted server, or the JSON-RPC error for the client.
type Greeted = Result<Arc<Peer>, Value>;

pub struct Upstream {
    launcher: Arc<Launcher>,
    /// The latest greeting. It runs as a task, so that it goes on when the request that began it is cancelled.
    greeting: Mutex<Option<Shared<BoxFuture<'static, Greeted>>>>,
    /// The server's tools whose names begin with `_`, or `None` until it has listed its tools.
    hook_tools: Mutex<Option<HashSet<String>>>,
}

struct Launcher {
    argv: Vec<String>,
    listener: Listener,
    process: Mutex<Result<Arc<Process>, String>>,
}

struct Process {
    channel: Arc<Channel>,
    ended: CancellationToken,
    status: OnceLock<String>,
}

impl Upstream {
    /// Starts the server. If that fails, every request gets an error with the reason.
    pub fn start(argv: &[String], listener: Listener) -> Self {
        let process = Mutex::new(Process::spawn(argv, listener.clone()));
        let launcher = Arc::new(Launcher { argv: argv.to_vec(), listener, process });
        Self { launcher, greeting: Mutex::default(), hook_tools: Mutex::default() }
    }

    /// Closes the server's input and gives it a second to exit, since it is killed when this process exits.
    pub async fn close(&self) {
        if let Ok(process) = self.launcher.process() {
            process.channel.close_input();
            let _ = timeout(EXIT_WAIT, process.ended.cancelled()).await;
        }
    }

    /// Returns the greeted server. The client's first request supplies the greeting, so that the server learns the
    /// client's capabilities.
    pub async fn peer(&self, exchange: &Exchange, params: &Value) -> Greeted {
        let greeting = {
            let mut greeting = locked(&self.greeting);
            greeting.take_if(|earlier| matches!(earlier.clone().now_or_never(), Some(Err(_))));
            let begin = || {
                let hello = if exchange.method == "initialize" {
                    params.clone()
                } else {
                    let capabilities = exchange.meta.get(meta::CAPABILITIES).cloned().unwrap_or(json!({}));
                    peer::hello(capabilities, exchange.meta.get(meta::CLIENT_INFO))
                };
                let task = tokio::spawn(self.launcher.clone().greet(hello, exchange.is_stateless));
                let failed = |error: tokio::task::JoinError| {
                    Err(wire::error(code::INTERNAL_ERROR, &error.to_string()))
                };
                task.map(move |joined| joined.unwrap_or_else(failed)).boxed().shared()
            };
            greeting.get_or_insert_with(begin).clone()
        };
        greeting.await
    }

    /// Returns the server if it has been greeted.
    pub fn greeted(&self) -> Option<Arc<Peer>> {
        locked(&self.greeting).clone()?.now_or_never()?.ok()
    }

    /// Turns a request's failure into the JSON-RPC error for the client.
    pub async fn explain(&self, error: RequestError) -> Value {
        self.launcher.explain(error).await
    }

    pub fn name(&self) -> String {
        let peer = self.greeted();
        let program = self.launcher.argv[0].rsplit('/').next().unwrap_or_default();
        Name::lossy(peer.as_ref().and_then(|peer| peer.info()["name"].as_str()).unwrap_or(program))
            .to_string()
    }

    /// Remembers the hook tools in a page of `tools/list`.
    pub fn note_tools(&self, page: &Value) {
        let names = json::items(&page["tools"]).iter().map(|tool| json::text(&tool["name"]));
        locked(&self.hook_tools)
            .get_or_insert_default()
            .extend(names.filter(|name| name.starts_with('_')).map(str::to_owned));
    }

    /// Forgets the hook tools, when the server says that its tools have changed.
    pub fn forget_tools(&self) {
        *locked(&self.hook_tools) = None;
    }

    /// Returns whether the server listed this hook tool, or `None` if it has not listed its tools yet.
    pub fn lists(&self, tool: &str) -> Option<bool> {
        locked(&self.hook_tools).as_ref().map(|tools| tools.contains(tool))
    }
}

impl Launcher {
    fn process(&self) -> Result<Arc<Process>, String> {
        locked(&self.process).clone()
    }

    fn channel(&self) -> Result<Arc<Channel>, RequestError> {
        self.process().map(|process| process.channel.clone()).map_err(|_| RequestError::Closed)
    }

    /// Greets the server, in the client's own protocol version if the server speaks that.
    async fn greet(self: Arc<Self>, hello: Value, is_stateless: bool) -> Greeted {
        let greet = async {
            if is_stateless {
                let probed = self.channel()?;
                if let Ok(Some(peer)) = timeout(PROBE_WAIT, Peer::discover(probed.clone(), &hello)).await {
                    return Ok(peer);
                }
                match Peer::greet(probed, &hello).await {
                    // Many older servers exit at a first message that is not `initialize`.
                    Err(RequestError::Closed) => {
                        *locked(&self.process) = Process::spawn(&self.argv, self.listener.clone())
                    }
                    greeted => return greeted,
                }
            }
            Peer::greet(self.channel()?, &hello).await
        };
        let limit =
            Duration::from_secs(variables::MCP_INIT_TIMEOUT_SECS.get().unwrap_or(START_SECONDS).into());
        let too_slow = || {
            let why = format!(
                "it did not start within {}; HOOKCAGE_MCP_INIT_TIMEOUT_SECS raises that",
                Period(limit)
            );
            Err(RequestError::Invalid(why))
        };
        match timeout(limit, greet).await.unwrap_or_else(|_| too_slow()) {
            Ok(peer) => Ok(Arc::new(peer)),
            Err(error) => Err(self.explain(error).await),
        }
    }

    async fn explain(&self, error: RequestError) -> Value {
        let what = match (error, self.process()) {
            (RequestError::Refused(error), _) => return error,
            (_, Err(why)) => why,
            (RequestError::Closed, Ok(process)) => {
                process.ended.cancelled().await;
                process
                    .status
                    .get()
                    .map_or("has ended".to_owned(), |status| format!("has ended with {status}"))
            }
            (error, _) => format!("failed: {error}"),
        };
        wire::error(code::INTERNAL_ERROR, &format!("the upstream server `{}` {what}", self.argv[0]))
    }
}

impl Process {
    fn spawn(argv: &[String], listener: Listener) -> Result<Arc<Self>, String> {
        let (mut child, group) = Group::spawn(
            Command::new(&argv[0]).args(&argv[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()),
        )
        .map_err(|error| format!("cannot start: {error}; check the command after `--`"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("has no pipes")?;
        let channel = Channel::open(input, output, CancellationToken::new(), listener);
        let process = Arc::new(Self { channel, ended: CancellationToken::new(), status: OnceLock::new() });
        tokio::spawn(process.clone().watch(child, group));
        Ok(process)
    }

    /// Waits for the process to exit or to close a pipe. A grandchild may hold the pipes open after an exit.
    async fn watch(self: Arc<Self>, mut child: Child, group: Group) {
        let closed = &self.channel.closed;
        closed.run_until_cancelled(child.wait()).await;
        if let Ok(Ok(status)) = timeout(EXIT_WAIT, child.wait()).await {
            self.status.get_or_init(|| describe(status));
        }
        drop(group);
        // The last answers may still be in the pipe.
        let _ = timeout(EXIT_WAIT, closed.cancelled()).await;
        closed.cancel();
        self.ended.cancel();
    }
}
