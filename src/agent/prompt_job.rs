//! Holds the hooks of one prompt. They stay as they were when the prompt arrived, so that the model cannot
//! turn them off by editing a config. Only the start or end of a pause loads them again.

use std::sync::Arc;

use crate::{
    config::pause,
    pipeline::{host::Host, job::Job, long_job::LongJob, session::Session},
};

pub struct PromptJob {
    host: Host,
    job: LongJob,
    was_paused: bool,
}

fn is_paused(host: &Host) -> bool {
    pause::remaining(&host.context().home).is_some()
}

impl PromptJob {
    pub async fn start(host: &Host, session: &Session, prompt: &str) -> Self {
        let (was_paused, job) = (is_paused(host), LongJob::new(session, prompt));
        job.current().prepare().await;
        Self { host: host.clone(), job, was_paused }
    }

    /// Returns the job for the next event.
    pub async fn current(&mut self) -> Arc<Job> {
        // The pause is read again after a reload, in case it changed during that.
        while is_paused(&self.host) != self.was_paused {
            self.was_paused = !self.was_paused;
            self.job.reload();
            self.job.current().prepare().await;
        }
        self.job.current()
    }
}
