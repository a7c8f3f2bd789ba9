//! Supervises an MCP server: starts it on demand, kills it when it hangs, and restarts it with backoff.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{
    child::{Child, Confinement, JailWatch, Launch},
    connection::{Connection, EXIT_WAIT},
};
use crate::types::{event::EventKind, mutex::locked, quantity::Period};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// The number of consecutive timeouts after which the server counts as hung and is killed.
const TIMEOUTS_LIMIT: u32 = 2;

type Started = Result<Arc<Connection>, String>;

pub struct Server {
    pub launch: Launch,
    pub confinement: Option<Confinement>,
    state: Mutex<State>,
    /// The jail of the latest process.
    watch: Arc<Mutex<Option<JailWatch>>>,
}

#[derive(Default)]
struct State {
    /// The latest start attempt. It runs as a task, so that it continues after a caller's deadline passes.
    start: Option<Shared<BoxFuture<'static, Started>>>,
    /// The number of restarts since the server last answered.
    restarts: u32,
    not_before: Option<Instant>,
    /// Why the latest restart was needed.
    last_failure: Option<String>,
    timeouts: u32,
    /// The tools that the server listed when it last started, and those that hooks have asked about since.
    tools: Option<Vec<String>>,
}

impl Server {
    pub fn new(launch: Launch) -> Arc<Self> {
        Self::confined(launch, None)
    }

    pub fn confined(launch: Launch, confinement: Option<Confinement>) -> Arc<Self> {
        Arc::new(Self { launch, confinement, state: Mutex::default(), watch: Arc::default() })
    }

    pub fn may_modify(&self) -> bool {
        self.confinement.as_ref().is_none_or(|confinement| confinement.jail.grants.modify)
    }

    pub fn jail_watch(&self) -> Option<JailWatch> {
        locked(&self.watch).clone()
    }

    /// Kills the server, so that the next call gets a new one at once.
    pub fn renew(&self) {
        if let Some(connection) = self.running() {
            connection.kill();
            self.state().start = None;
        }
    }

    /// Kills a jailed server, and waits until it can no longer touch its folders.
    pub async fn stop(&self) {
        self.renew();
        self.state().start = None;
        if let Some(watch) = self.jail_watch() {
            let _ = tokio::time::timeout(EXIT_WAIT, watch.ended()).await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    fn begin(&self, state: &mut State, at: Instant) -> Shared<BoxFuture<'static, Started>> {
        let (launch, confinement, watch) =
            (self.launch.clone(), self.confinement.clone(), self.watch.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep_until(at).await;
            let open = async {
                let (child, pipes) = Child::spawn(&launch, confinement.as_ref()).await?;
                locked(&watch).clone_from(&child.watch);
                Connection::open(child, pipes).await
            };
            open.await.map(Arc::new).map_err(|error| format!("{error:#}"))
        }));
        let start = task.map(|joined| joined.unwrap_or_else(|error| Err(error.to_string()))).boxed().shared();
        (state.timeouts, state.not_before) = (0, Some(at));
        state.start.insert(start).clone()
    }

    async fn finish(&self, start: Shared<BoxFuture<'static, Started>>) -> Started {
        let connection = start.await?;
        let mut state = self.state();
        if state.tools.is_none() || state.restarts > 0 {
            state.tools = Some(connection.tool_names());
        }
        Ok(connection)
    }

    /// Starts the server if it has never run, and waits only for that first attempt. Once the attempt has
    /// failed, further attempts are left to [`Self::ensure_running`].
    pub async fn start_once(&self) -> Result<(), String> {
        let first = {
            let mut state = self.state();
            match state.start.clone() {
                None => self.begin(&mut state, Instant::now()),
                Some(start) if matches!(start.peek(), Some(Err(_))) => return Ok(()),
                Some(start) if state.tools.is_none() && state.restarts == 0 => start,
                Some(_) => return Ok(()),
            }
        };
        self.finish(first).await.map(drop)
    }

    /// Returns the connection, if the server is running now.
    pub fn running(&self) -> Option<Arc<Connection>> {
        self.state().start.clone()?.now_or_never()?.ok().filter(|connection| connection.is_alive())
    }

    /// Returns the connection, and restarts the server if it has ended. Fails at once if the backoff delay is
    /// `max_wait` or longer.
    pub async fn ensure_running(&self, max_wait: Duration) -> Started {
        let start = {
            let mut state = self.state();
            let now = Instant::now();
            let start = match state.start.clone().map(|start| (start.clone().now_or_never(), start)) {
                None => self.begin(&mut state, now),
                Some((None, start)) => start,
                Some((Some(Ok(connection)), start)) if connection.is_alive() => start,
                Some((Some(ended), _)) => {
                    let backoff =
                        FIRST_BACKOFF.saturating_mul(1 << state.restarts.min(16)).min(LONGEST_BACKOFF);
                    let at = state.not_before.map_or(now, |last| last + backoff).max(now);
                    state.restarts += 1;
                    state.last_failure = Some(ended.map_or_else(|why| why, |dead| dead.why_ended()));
                    self.begin(&mut state, at)
                }
            };
            let wait = state.not_before.map_or(Duration::ZERO, |at| at.saturating_duration_since(now));
            if wait >= max_wait {
                let why = state.last_failure.as_deref().unwrap_or("it keeps failing");
                return Err(format!(
                    "{why}; it starts again in {}",
                    Period(Duration::from_secs(wait.as_secs() + 1))
                ));
            }
            start
        };
        self.finish(start).await
    }

    /// Says why the server is not running.
    pub fn why_down(&self) -> String {
        match self.state().start.clone().and_then(FutureExt::now_or_never) {
            Some(Ok(connection)) => connection.why_ended(),
            Some(Err(why)) => why,
            None => "the server is starting".to_owned(),
        }
    }

    /// Checks whether the server listed this tool. Returns `None` if it has listed neither this nor any hook tool,
    /// since nothing then says which events it is meant for, and it may be a guard whose tool is misspelt.
    pub fn lists(&self, tool: &str) -> Option<bool> {
        let is_new = self.running().is_some_and(|connection| connection.has_tool(tool));
        let mut state = self.state();
        let tools = state.tools.as_mut()?;
        // A tool stays here when the server withdraws it, so that a guard then fails and is not silently off.
        if is_new && !tools.iter().any(|listed| listed == tool) {
            tools.push(tool.to_owned());
        }
        let is_listed = tools.iter().any(|listed| listed == tool);
        (is_listed || has_hook_tool(tools)).then_some(is_listed)
    }

    /// Checks whether the server has listed its tools, and none of them is the tool of an event.
    pub fn lacks_hook_tools(&self) -> bool {
        self.state().tools.as_ref().is_some_and(|tools| !has_hook_tool(tools))
    }

    pub fn answered(&self) {
        let mut state = self.state();
        (state.timeouts, state.restarts) = (0, 0);
    }

    /// Counts a timeout, and returns whether the server was killed because of it.
    pub fn timed_out(&self, connection: &Connection) -> bool {
        let mut state = self.state();
        state.timeouts += 1;
        let hangs = state.timeouts >= TIMEOUTS_LIMIT;
        if hangs {
            connection.kill();
        }
        hangs
    }
}

fn has_hook_tool(tools: &[String]) -> bool {
    tools.iter().any(|tool| EventKind::ALL.iter().any(|kind| kind.tool() == tool))
}
