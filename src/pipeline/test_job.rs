//! A job in a made-up place, for `test` and `fuzz`. No config applies to it, and nothing is logged.

use std::{path::Path, sync::Arc};

use super::{
    host::Host,
    job::Job,
    person::Person,
    session::{Escalations, SessionOptions},
};
use crate::{
    config::layers::Layers,
    hooks::{context::Site, set::HookSet},
};

pub const WORKSPACE: &str = "/home/dev/project";
pub const HOME: &str = "/home/dev";
pub const STORE: &str = "/home/dev/.local/share/hookcage";

/// The agent, the session and the job.
pub const NAME: &str = "test";

struct Nobody;

impl Person for Nobody {
    fn tell(&self, _notice: &str) {}
}

impl Host {
    pub(crate) fn test_job(&self) -> Job {
        let workspace = Path::new(WORKSPACE);
        let session_options = SessionOptions {
            id: NAME.to_owned(),
            escalations: Escalations::Report,
            ..SessionOptions::new(NAME, workspace)
        };
        let mut session = self.open(session_options, Arc::new(Nobody)).0;
        // The place may exist on this machine, and lead elsewhere.
        if let Some(session) = Arc::get_mut(&mut session) {
            (session.cwd, session.workspace) = (workspace.to_owned(), workspace.to_owned());
        }
        let hook_set = HookSet::of(&self.0.context, Layers::default(), Site { workspace, dirs: &[] });
        Job::new(session, NAME.to_owned(), "", Arc::new(hook_set), None)
    }
}
