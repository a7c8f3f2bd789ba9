//! Holds the settings and state of a running `serve`, which all requests share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::task::AbortHandle;
use tokio_util::task::TaskTracker;

use super::{client::Client, upstream::Upstream};
use crate::{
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
    pub upstream: Option<Arc<Upstream>>,
    pub session: Session,
    pub turn: Mutex<Turn>,
    /// The client's pending requests, by id.
    pub open: Mutex<HashMap<String, AbortHandle>>,
    pub tasks: TaskTracker,
}

#[derive(Default)]
pub struct Turn {
    pub job: Option<(Job, Instant)>,
    pub rejections: u32,
    pub client_calls_stop: bool,
}

impl Server {
    pub fn job(&self) -> Job {
        let mut turn = locked(&self.turn);
        match &turn.job {
            Some((job, began)) if turn.client_calls_stop || began.elapsed() < JOB_LIFETIME => job.clone(),
            _ => turn.job.insert((self.session.job(""), Instant::now())).0.clone(),
        }
    }
}
