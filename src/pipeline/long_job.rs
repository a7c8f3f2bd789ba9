//! Keeps a job that may run for hours in step with the configs and the pause.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{job::Job, session::Session};
use crate::{hooks::hook::Hook, services::model::Spent};

/// How long a reload may be put off so that concurrent events share one model budget.
const LONGEST_DELAY: Duration = Duration::from_secs(1);

/// A job whose hooks can be loaded again. It keeps its id, its stop budget and its model budgets.
pub struct LongJob {
    session: Session,
    job: Arc<Job>,
    loaded_at: Instant,
    /// Each hook's use of the model under the earlier loads.
    spent: BTreeMap<String, Spent>,
}

impl LongJob {
    pub fn new(session: &Session, request: &str) -> Self {
        let job = Arc::new(session.job(request));
        Self { session: session.clone(), job, loaded_at: Instant::now(), spent: BTreeMap::new() }
    }

    pub fn current(&self) -> Arc<Job> {
        self.job.clone()
    }

    /// Reads the configs and the pause again. Events that are under way keep the hooks that they began with.
    pub fn reload(&mut self) {
        let uses_model = self.job.hook_set().hooks.iter().any(|hook| hook.purpose.is_some());
        if uses_model && Arc::strong_count(&self.job) > 1 && self.loaded_at.elapsed() < LONGEST_DELAY {
            return;
        }
        let mut snapshot = self.job.snapshot();
        self.spent.append(&mut snapshot.spent);
        snapshot.spent.clone_from(&self.spent);
        (self.job, self.loaded_at) = (Arc::new(self.session.resume(snapshot, None)), Instant::now());
    }
}

/// Checks whether two jobs run the same components and servers, so that preparing one prepares both.
pub fn run_same_code(a: &Job, b: &Job) -> bool {
    let is_same = |(a, b): (&Arc<Hook>, &Arc<Hook>)| {
        let (about_a, about_b) = (a.backend.describe(), b.backend.describe());
        (&a.name, &a.origin, a.digest(), &a.pins) == (&b.name, &b.origin, b.digest(), &b.pins)
            && (about_a.source, about_a.inherited_env) == (about_b.source, about_b.inherited_env)
    };
    let (a, b) = (&a.hook_set().hooks, &b.hook_set().hooks);
    a.len() == b.len() && a.iter().zip(b).all(is_same)
}
