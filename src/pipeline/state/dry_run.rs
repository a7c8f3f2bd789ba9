//! Holds the state of a host that tries hooks on past events. Such a host logs nothing, and its hooks change nothing.

use std::{
    io,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use crate::{
    hooks::{dry_run::ScratchHooks, hook::Hook, set::HookSet},
    services::{dry_world::MemoryState, world::Scope},
    types::{failure_rule::OnFailure, mutex::locked},
};

pub struct DryRun {
    pub scratch: ScratchHooks,
    pub state: Arc<MemoryState>,
    /// The time of the current event, since the epoch.
    clock: Mutex<Duration>,
    trace: Mutex<Trace>,
}

/// What happened that an `Outcome` does not show.
#[derive(Default)]
pub struct Trace {
    /// The sets of hooks that were loaded.
    pub loaded: Vec<Arc<HookSet>>,
    /// One entry for each of the outcome's calls.
    pub calls: Vec<DryCall>,
    /// The hooks that take the event and could not judge it, each with the reason.
    pub skipped: Vec<(Arc<Hook>, &'static str)>,
}

pub struct DryCall {
    pub hook: Arc<Hook>,
    /// What a failure of the call counts as.
    pub on_failure: OnFailure,
    /// The lines of the rules that denied or asked.
    pub rules: Vec<usize>,
    /// Whether a Wasm hook looked at files, which may have changed since the event.
    pub has_read_files: bool,
}

impl DryRun {
    pub fn new() -> io::Result<Self> {
        let (state, clock, trace) = Default::default();
        Ok(Self { scratch: ScratchHooks::new()?, state, clock, trace })
    }

    pub fn clock(&self) -> Duration {
        *locked(&self.clock)
    }

    pub fn set_clock(&self, time: SystemTime) {
        *locked(&self.clock) = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    }

    pub fn note(&self, add: impl FnOnce(&mut Trace)) {
        add(&mut locked(&self.trace));
    }

    pub fn take_trace(&self) -> Trace {
        std::mem::take(&mut *locked(&self.trace))
    }

    /// Forgets what hooks stored for the session. A dry run plays one session at a time.
    pub fn end_session(&self) {
        locked(&self.state).retain(|(_, _, scope), _| *scope != Scope::Session);
    }
}
