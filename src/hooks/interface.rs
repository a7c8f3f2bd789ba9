//! Defines the `HookBackend` trait, and the request and response of one call.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::future::BoxFuture;
use serde_json::{Map, Value};

use super::context::LoadContext;
use crate::{
    services::world::World,
    types::{
        answer::{Answer, Fault},
        event::{Event, EventKind},
        grant::{Grants, Offer},
        manifest::Asks,
        profile::Profile,
    },
    wasm::{file::HookFile, sink::Line},
};

/// A way to run hooks. No method has a default, so a new back end cannot skip trust or lint by accident.
pub trait HookBackend {
    /// Does the part of [`Self::ready`] that runs none of the hook's code, such as compiling.
    async fn compile(&self, context: &LoadContext) -> Result<(), String>;

    /// Compiles or starts the hook, unless that has been done.
    async fn ready(&self, context: &LoadContext) -> Result<(), String>;

    /// Reports whether the hook takes this event. It is used only if neither entry nor manifest names the
    /// events.
    fn takes(&self, kind: EventKind) -> Takes;

    async fn call(&self, request: Request<'_>) -> Result<BackendResponse, Fault>;

    fn describe(&self) -> Description<'_>;

    /// Returns the file that `trust` stores a copy of, and whose manifest gives the hook's defaults.
    fn file(&self) -> Option<&HookFile>;

    /// Returns the hook's grants, or `None` if the back end does not confine hooks to grants.
    fn grants(&self) -> Option<GrantState<'_>>;

    /// Returns the command line of each program that the hook can start.
    fn argvs(&self) -> Vec<&[String]>;

    /// Checks whether the hook may replace an event's value.
    fn may_modify(&self) -> bool;

    /// Checks whether the hook is sandboxed.
    fn is_caged(&self) -> bool;

    /// Checks whether the hook reads Tokio's clock, so that a test can run it in paused time.
    fn has_virtual_clock(&self) -> bool;
}

/// What a back end knows about whether its hook takes an event.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Yes,
    No,
    /// The hook will say once it has started.
    AfterStart,
    /// The hook cannot say, because it cannot load.
    Unknown,
}

/// The facts about a back end that `list` and `trust` show.
#[derive(Default)]
pub struct Description<'a> {
    /// The `kind` in `list --json`. It is `None` if the hook cannot load.
    pub kind: Option<&'static str>,
    /// The file or command line that runs.
    pub source: String,
    /// The label for `source`, such as "file".
    pub source_label: &'static str,
    /// The variables that the hook's process inherits.
    pub inherited_env: &'a [String],
    pub warning: Option<&'static str>,
    /// Why the hook cannot load.
    pub error: Option<&'a str>,
}

/// What a hook asked for, what its entry offered, and what it got.
#[derive(Clone, Copy)]
pub struct GrantState<'a> {
    pub asks: &'a Asks,
    pub offer: &'a Offer,
    pub grants: &'a Grants,
}

/// One call of a hook.
pub struct Request<'a> {
    pub context: &'a LoadContext,
    pub event: &'a Event,
    /// The event's fields as a JSON object, serialized once for all hooks.
    pub json: &'a str,
    pub config: &'a Value,
    /// The other fields that only this hook gets, such as `timeout_ms`.
    pub own_fields: Map<String, Value>,
    /// Where known secrets are in the event's value, if the hook may know.
    pub secrets: Option<Value>,
    pub time_limit: Duration,
    pub services: &'a dyn Services,
}

impl Request<'_> {
    /// Returns the event's fields together with the hook's own.
    pub fn all_fields(&self) -> Map<String, Value> {
        let mut fields = self.event.fields.clone();
        fields.insert("config".to_owned(), self.config.clone());
        fields.extend(self.own_fields.clone());
        fields
    }
}

/// What the caller offers a hook during a call. Each part is made only if the back end asks for it.
pub trait Services: Sync {
    /// Returns the world behind the hook's grants. `identity` names the hook's stores.
    fn world(&self, identity: &Arc<str>) -> GuestWorld;

    /// Returns the checkout that the hook works on.
    fn workspace(&self) -> &Path;

    /// Checks whether there are known secrets for which the hook gets placeholders.
    fn is_masked(&self) -> bool;

    /// Returns the files of `[secrets]`, by their written and their real paths.
    fn secret_files(&self) -> Vec<PathBuf>;

    /// Returns the address and token of the model gateway, if the hook may use the model.
    fn gateway_pass(&self) -> BoxFuture<'_, anyhow::Result<Option<Value>>>;
}

/// The world that a guest's host calls reach: the real one, or a test's stand-ins.
#[derive(Clone)]
pub struct GuestWorld {
    pub world: Arc<dyn World>,
    pub workspace: PathBuf,
    /// The time at which the guest's clock starts, for a run that must repeat exactly.
    pub fixed_time: Option<Duration>,
    /// Whether the guest is asked which of its branches the call took.
    pub is_traced: bool,
}

/// A hook's answer, with what was measured while it ran.
pub struct BackendResponse {
    pub answer: Result<Answer, Fault>,
    /// Whether the hook asked to skip the agent's permission prompt, with or without the grant.
    pub permits: bool,
    pub fuel: Option<u64>,
    pub fuel_limit: Option<u64>,
    pub profile: Option<Profile>,
    pub log: Vec<Line>,
    /// The branch counters of a traced call.
    pub edges: Vec<u8>,
    /// Text for the model beside an answer that is not `advise`.
    pub advice: Option<String>,
    pub notices: Vec<Notice>,
    /// Says what the hook's jail refused that matters, and which grant opens it.
    pub refusal: Option<String>,
    pub overridden: Overridden,
    /// Whether a failure kept a guard from judging, so that `on_timeout = "allow"` does not cover it.
    pub must_ask: bool,
}

/// What the answer of a script or an MCP hook does not show.
#[derive(Default)]
pub struct Overridden {
    /// The hook's own answer in a call in which its jail refused it something that matters, and that refusal.
    pub refused: Option<Box<(Result<Answer, Fault>, String)>>,
    /// The failure of one handler, if another's answer counts.
    pub fault: Option<Fault>,
    /// Whether a handler wanted the agent to stop, which this event cannot make it do.
    pub halt: bool,
}

impl Overridden {
    pub fn is_any(&self) -> bool {
        self.refused.is_some() || self.fault.is_some() || self.halt
    }
}

/// A whole sentence for the person.
pub enum Notice {
    /// What the hook said. It is shown each time, except in monitor mode.
    FromHook(String),
    /// What hookcage noticed. It is shown once in a job.
    AboutHook(String),
    /// What is wrong with the hook's setup. It is shown once in a session.
    AboutSetup(String),
}

impl From<Result<Answer, Fault>> for BackendResponse {
    fn from(answer: Result<Answer, Fault>) -> Self {
        let (fuel, fuel_limit, profile, log, edges, advice, notices, refusal, must_ask) = Default::default();
        Self {
            answer,
            permits: false,
            fuel,
            fuel_limit,
            profile,
            log,
            edges,
            advice,
            notices,
            refusal,
            overridden: Overridden::default(),
            must_ask,
        }
    }
}
