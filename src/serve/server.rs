//! The state of a running `serve`, shared by all requests.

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

pub struct Server {
    pub settings: Settings,
    pub client: Arc<Client>,
    pub upstream: Option<Arc<Upstream>>,
    pub session: Session,
    pub turn: Mutex<Turn>,
    /// The client's requests that are being worked on, by id.
    pub open: Mutex<HashMap<String, AbortHandle>>,
    pub tasks: TaskTracker,
}

#[derive(Default)]
pub struct Turn {
    pub job: Option<(Job, Instant)>,
    pub rejections: u32,
    pub client_stops: bool,
}

impl Server {
    pub fn job(&self) -> Job {
        let mut turn = locked(&self.turn);
        match &turn.job {
            Some((job, began)) if turn.client_stops || began.elapsed() < JOB_LIFE => job.clone(),
            _ => turn.job.insert((self.session.job(""), Instant::now())).0.clone(),
        }
    }
}
