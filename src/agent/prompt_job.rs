//! Holds the hooks of one prompt. They stay as they were when the prompt arrived, so that the model cannot
//! turn them off by editing a config. Only the start or end of a pause loads them again.

use crate::{
    config::pause,
    pipeline::{host::Host, job::Job, session::Session},
    types::event::EventKind,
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

    /// Checks whether a `job_end` hook may have to see the next reply. A pause may end while that arrives.
    pub async fn may_hold_answer(&mut self) -> bool {
        self.current().await.has_hooks_for(EventKind::JobEnd) || self.was_paused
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
