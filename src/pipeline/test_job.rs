//! Provides a job in a fictional workspace, for `test` and `fuzz`. No config applies to it, and it logs
//! nothing.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    dispatch::call::{self, Environment},
    outcome::CallResult,
    person::Person,
    state::{
        event::PreparedEvent,
        host::HostState,
        job::JobState,
        session::{Escalations, SessionOptions, SessionState},
    },
};
use crate::{
    config::layers::Layers,
    hooks::{
        context::Site,
        hook::Hook,
        interface::{GuestWorld, Overridden},
        set::HookSet,
    },
    types::{
        answer::Fault,
        event::{Event, EventKind},
    },
};

pub const WORKSPACE: &str = "/home/dev/project";
pub const HOME: &str = "/home/dev";
pub const STORE: &str = "/home/dev/.local/share/hookcage";

/// The agent name, session id and job id of a test job.
pub const NAME: &str = "test";

struct Nobody;

impl Person for Nobody {
    fn tell(&self, _notice: &str) {}
}

pub struct TestJob(JobState);

impl TestJob {
    pub(super) fn new(host: Arc<HostState>) -> Self {
        let workspace = Path::new(WORKSPACE);
        let hook_set = HookSet::of(&host.context, Layers::default(), Site { workspace, dirs: &[] });
        let options = SessionOptions {
            id: NAME.to_owned(),
            escalations: Escalations::Report,
            ..SessionOptions::new(NAME, workspace)
        };
        let mut session = SessionState::new(host, options, Arc::new(Nobody));
        // The path may exist on this machine as a link, which must not be followed.
        (session.cwd, session.workspace) = (workspace.to_owned(), workspace.to_owned());
        Self(JobState::new(Arc::new(session), NAME.to_owned(), "", Arc::new(hook_set), None))
    }

    /// Fills in the fields that every event has.
    pub fn complete(&self, event: Event) -> Event {
        self.0.complete(event)
    }

    pub fn time_limit(&self, hook: &Hook, kind: EventKind) -> Duration {
        hook.time_limit(kind, self.0.hook_set.settings.lifecycle_timeout)
    }

    /// Calls a hook whose host calls reach `world`. Also returns what the result does not show.
    pub async fn call(
        &self,
        hook: &Hook,
        event: Event,
        time: Duration,
        world: GuestWorld,
    ) -> (CallResult, Overridden) {
        let (prepared, start) = (PreparedEvent::new(event), Instant::now());
        let mut response =
            call::call_backend(&self.0, hook, &prepared, time, Environment::StandIn(world)).await;
        let overridden = std::mem::take(&mut response.overridden);
        (call::finish(&self.0, hook, &prepared, response, start.elapsed()), overridden)
    }

    /// Returns the result of a call that failed before it reached the hook.
    pub fn fail(&self, hook: &Hook, event: Event, fault: Fault) -> CallResult {
        call::finish(&self.0, hook, &PreparedEvent::new(event), Err(fault).into(), Duration::ZERO)
    }
}
