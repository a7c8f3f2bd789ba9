//! Holds the hooks of one prompt. They stay as they were when the prompt arrived, so that the model cannot
//! turn them off by editing a config. Only the start or end of a pause loads them again.

use crate::{
    config::pause::{self, HookPause},
    pipeline::{host::Host, job::Job, session::Session},
    types::event::EventKind,
};

pub struct PromptJob {
    host: Host,
    job: Job,
    pauses: Pauses,
}

#[derive(PartialEq)]
struct Pauses {
    of_all: bool,
    of_one: Vec<HookPause>,
}

impl Pauses {
    fn now(host: &Host) -> Self {
        let home = &host.context().home;
        Self { of_all: pause::remaining(home).is_some(), of_one: HookPause::current(home) }
    }
}

impl PromptJob {
    pub async fn start(host: &Host, session: &Session, prompt: &str) -> Self {
        let (pauses, job) = (Pauses::now(host), session.job(prompt));
        job.prepare().await;
        Self { host: host.clone(), job, pauses }
    }

    /// Checks whether a `job_end` hook may have to see the next reply. A pause may end while that arrives.
    pub async fn may_hold_answer(&mut self) -> bool {
        let job = self.current().await;
        job.has_hooks_for(EventKind::JobEnd)
            || self.pauses.of_all
            || job.hook_set().paused.iter().any(|hook| hook.could_take(EventKind::JobEnd))
    }

    /// Returns the job for the next event.
    pub async fn current(&mut self) -> Job {
        // The pause is read again after a reload, in case it changed during that.
        while let Some(pauses) = Some(Pauses::now(&self.host)).filter(|now| *now != self.pauses) {
            self.pauses = pauses;
            self.job = self.job.reloaded();
            self.job.prepare().await;
        }
        self.job.clone()
    }
}
