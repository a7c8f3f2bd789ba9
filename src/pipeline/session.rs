//! Defines `Session`, the public handle of one conversation with an agent, which starts and resumes jobs.

use std::{path::Path, sync::Arc};

use super::{
    job::{Job, Snapshot},
    state::{job::JobState, session::SessionState},
};
use crate::types::{event::Event, id::fresh_id};

/// One conversation. It keeps the stop budget and the MCP hooks' processes.
#[derive(Clone)]
pub struct Session(Arc<SessionState>);

impl Session {
    pub(super) fn new(state: SessionState) -> Self {
        Self(Arc::new(state))
    }

    /// Returns the id that events and the audit log give as `session`.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Begins the work on one prompt, with the hooks that the configs name now.
    pub fn job(&self, request: &str) -> Job {
        let job = self.load_job(fresh_id("job"), request, None);
        let mut memory = self.0.memory();
        memory.budget.start_job(job.hook_set.settings.stop);
        memory.subagent_budgets.start_job(job.hook_set.settings.stop);
        memory.pending_calls = Default::default();
        Job::new(job)
    }

    /// Takes over the stop budget, the shown notices and the pending calls that an earlier process saved.
    pub(crate) fn restore(&self, snapshot: &Snapshot) {
        let mut memory = self.0.memory();
        memory.budget = snapshot.budget;
        memory.subagent_budgets.clone_from(&snapshot.subagent_budgets);
        memory.told.clone_from(&snapshot.told);
        memory.pending_calls.clone_from(&snapshot.pending_calls);
    }

    /// Continues the job of a snapshot. `only` is the job's only event, if that is known. The files of
    /// hooks that cannot take that event are then not opened.
    pub(crate) fn resume(&self, snapshot: Snapshot, only: Option<&Event>) -> Job {
        let mut job = self.load_job(snapshot.job, &snapshot.request, only);
        (job.spent_before, job.changed) = (snapshot.spent, Arc::new(snapshot.changed.into()));
        Job::new(job)
    }

    /// Shows the person a notice.
    pub(crate) fn tell(&self, notice: &str) {
        self.0.tell(notice);
    }

    /// Shows the person a notice, unless this session has shown it before.
    pub(crate) fn tell_once(&self, notice: &str) {
        self.0.tell_once("", notice);
    }

    pub(crate) fn workspace(&self) -> &Path {
        &self.0.workspace
    }

    fn load_job(&self, id: String, request: &str, only: Option<&Event>) -> JobState {
        let session = &self.0;
        let earlier = session.memory().hook_set.clone();
        let hook_set = session.load_hooks(session.configs(), only);
        session.memory().hook_set = Some(hook_set.clone());
        JobState::new(session.clone(), id, request, hook_set, earlier)
    }
}
