//! Holds the hooks of one prompt. They stay as they were when the prompt arrived, so that the model cannot
//! turn them off by editing a config. Only the start or end of a pause loads them again.

use crate::{
    config::pause,
    pipeline::{host::Host, job::Job, session::Session},
};

pub struct PromptJob {
    host: Host,
    job: Job,
    was_paused: bool,
}

fn is_paused(host: &Host) -> bool {
    pause::remaining(&host.context().home).is_some()
}

impl PromptJob {
    pub async fn start(host: &Host, session: &Session, prompt: &str) -> Self {
        let (was_paused, job) = (is_paused(host), session.job(prompt));
        job.prepare().await;
        Self { host: host.clone(), job, was_paused }
    }

    /// Returns the job for the next event.
    pub async fn current(&mut self) -> Job {
        // The pause is read again after a reload, in case it changed during that.
        while is_paused(&self.host) != self.was_paused {
            self.was_paused = !self.was_paused;
            self.job = self.job.reloaded();
            self.job.prepare().await;
        }
        self.job.clone()
    }
}
