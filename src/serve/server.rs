//! Holds the settings and state of a running `serve`, which all requests share.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use tokio_util::task::TaskTracker;

use super::{
    client::Client, roots::Roots, subscriptions::Subscriptions, task_table::TaskTable, upstream::Upstream,
};
use crate::{
    hooks::hook::Hook,
    pipeline::{job::Job, session::Session},
    types::mutex::locked,
};

/// How long a job is reused for a client that never calls `_Stop`, and so never ends a job itself.
const JOB_LIFETIME: Duration = Duration::from_secs(5);

pub struct Settings {
    /// The command line of the server to proxy. If it is empty, there is no upstream server.
    pub argv: Vec<String>,
    /// The `<source>` prefix of the upstream's tool names. It defaults to the name that the upstream reports.
    pub name: Option<String>,
    pub agent: String,
    /// How long the caller waits for a hook tool.
    pub deadline: Duration,
}

pub struct Server {
    pub settings: Settings,
    pub client: Arc<Client>,
    pub upstream: OnceLock<Upstream>,
    pub session: Session,
    pub turn: Mutex<Turn>,
    pub subscriptions: Subscriptions,
    pub roots: Roots,
    pub tasks: TaskTable,
    /// The work that gets a moment to end when the client's input closes.
    pub running: TaskTracker,
}

#[derive(Default)]
pub struct Turn {
    pub job: Option<(Job, Instant)>,
    pub rejections: u32,
    pub client_calls_stop: bool,
    /// The latest job whose hooks were prepared. Holding it keeps their compiled code in memory.
    prepared: Option<Job>,
}

impl Server {
    pub fn new(settings: Settings, client: Arc<Client>, session: Session) -> Self {
        let (upstream, turn, subscriptions, roots, tasks, running) = Default::default();
        Self { settings, client, upstream, session, turn, subscriptions, roots, tasks, running }
    }

    /// Returns the job for a request, with the hooks that the configs name now. A client may never end its
    /// job, so this cannot wait for the next one.
    pub fn job(&self) -> Job {
        let turn = &mut *locked(&self.turn);
        let job = match &mut turn.job {
            Some((job, began)) if turn.client_calls_stop || began.elapsed() < JOB_LIFETIME => {
                *job = job.reloaded();
                job.clone()
            }
            over => over.insert((self.session.job(""), Instant::now())).0.clone(),
        };
        if turn.prepared.as_ref().is_none_or(|prepared| !run_same_code(prepared, &job)) {
            // New hooks load in a task of their own, which no request waits for and no deadline cuts short.
            let job = turn.prepared.insert(job.clone()).clone();
            tokio::spawn(async move { job.prepare().await });
        }
        job
    }
}

/// Checks whether two jobs run the same components and servers, so that preparing one prepares both.
fn run_same_code(a: &Job, b: &Job) -> bool {
    let is_same = |(a, b): (&Arc<Hook>, &Arc<Hook>)| {
        let (about_a, about_b) = (a.backend.describe(), b.backend.describe());
        (&a.name, &a.origin, a.digest(), &a.pins) == (&b.name, &b.origin, b.digest(), &b.pins)
            && (about_a.source, about_a.inherited_env) == (about_b.source, about_b.inherited_env)
    };
    let (a, b) = (&a.hook_set().hooks, &b.hook_set().hooks);
    a.len() == b.len() && a.iter().zip(b).all(is_same)
}
