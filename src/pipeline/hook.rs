//! A hook as a job runs it: its entry and its manifest, settled into one set of rules.

use std::{path::Path, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::{host::HostState, recording::Rules};
use crate::{
    config::{
        entry::{DECISION_TIMEOUT_LIMIT, HookEntry, Mode, OnFailure},
        file::ModelTable,
        pin::Pin,
    },
    mcp::hook::McpHook,
    types::{
        digest::Digest,
        event::{Event, EventKind},
        grant::{Grants, Offer},
        keyword,
        manifest::{Manifest, Name},
        matcher::Match,
        toml_source::ValidationError,
    },
    wasm::{
        file::HookFile,
        program::{DEFAULT_FUEL, DEFAULT_MEMORY, Limits, Program},
    },
};

const DECISION_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Hook {
    pub name: Name,
    /// The config that it is in, or how else it came.
    pub origin: String,
    /// `None` for an MCP server whose list of tools says which events it takes.
    pub events: Option<Vec<EventKind>>,
    pub matcher: Match,
    pub timeout: Option<Duration>,
    pub on_failure: OnFailure,
    pub escalate_only: bool,
    pub monitor: bool,
    pub config: Value,
    /// What its entry said, for its records.
    pub stated: Rules,
    /// Whether it is told where secrets stand.
    pub scans: bool,
    /// Why it asks a model, if it may.
    pub purpose: Option<String>,
    pub model: ModelTable,
    pub pins: Vec<Pin>,
    pub backend: Backend,
}

pub enum Backend {
    Wasm(Box<WasmHook>),
    Mcp(McpHook),
    /// It cannot load, and why.
    Broken(String),
}

pub struct WasmHook {
    pub file: HookFile,
    pub offer: Offer,
    pub grants: Arc<Grants>,
    pub fuel: u64,
    pub memory: u64,
    /// Stands for the hook in the names of its stores.
    pub identity: Arc<str>,
    program: OnceCell<Result<Arc<Program>, String>>,
}

impl WasmHook {
    /// A relative program lies below `base`, and commands run in `dir`.
    pub fn new(entry: &HookEntry, file: HookFile, identity: String, base: &Path, dir: Option<&Path>) -> Self {
        let offer = entry.grant.clone().unwrap_or_default();
        Self {
            grants: Arc::new(Grants::agreed(&file.manifest.grants, &offer, base, dir)),
            fuel: entry.fuel.unwrap_or(DEFAULT_FUEL),
            memory: entry.memory.map_or(DEFAULT_MEMORY, |size| size.0),
            identity: identity.into(),
            program: OnceCell::new(),
            offer,
            file,
        }
    }

    pub async fn program(&self, host: &HostState) -> Result<&Arc<Program>, String> {
        let load = || async { host.runtime()?.load(&self.file).await.map_err(|error| format!("{error:#}")) };
        self.program.get_or_init(load).await.as_ref().map_err(String::clone)
    }

    pub fn limits(&self, time: Duration) -> Limits {
        Limits { fuel: self.fuel, memory: self.memory, time }
    }
}

impl Hook {
    /// The rules that an entry states by itself.
    pub fn new(name: Name, entry: &HookEntry, backend: Backend) -> Self {
        let escalate_only = entry.decisions.is_some();
        Self {
            name,
            origin: String::new(),
            events: entry.stated_events(),
            matcher: entry.matcher.clone().unwrap_or_default(),
            timeout: entry.timeout.map(|timeout| timeout.0),
            on_failure: if escalate_only {
                OnFailure::Escalate
            } else {
                entry.on_timeout.unwrap_or(OnFailure::Deny)
            },
            escalate_only,
            monitor: entry.mode == Some(Mode::Monitor),
            config: Value::Object(entry.config.clone().unwrap_or_default()),
            stated: Rules {
                config: entry.config.clone().unwrap_or_default(),
                matcher: entry.matcher.clone().unwrap_or_default(),
                escalate_only,
                timeout: entry.timeout,
                fuel: entry.fuel,
                memory: entry.memory.map(|size| size.0),
            },
            scans: entry.scan.as_ref().is_some_and(|scan| !scan.is_empty()),
            purpose: entry.uses_model.as_ref().map(|uses| uses.purpose.clone()),
            model: ModelTable::default(),
            pins: Vec::new(),
            backend,
        }
    }

    /// Fills in what the entry left to the manifest.
    pub fn adopt(&mut self, manifest: &Manifest) {
        self.events.get_or_insert_with(|| manifest.events.clone());
        self.matcher = self.matcher.over(&manifest.matcher);
        if manifest.decisions.is_some() {
            (self.escalate_only, self.on_failure) = (true, OnFailure::Escalate);
        }
    }

    /// A Wasm hook, or what in the entry does not fit its manifest.
    pub fn wasm(name: Name, entry: &HookEntry, wasm: WasmHook) -> Result<Self, ValidationError> {
        let (manifest, grants) = (wasm.file.manifest.clone(), wasm.grants.clone());
        let mut hook = Self::new(name, entry, Backend::Wasm(Box::new(wasm)));
        hook.adopt(&manifest);
        (hook.scans, hook.purpose) = (grants.secrets, grants.model.clone());
        let events = hook.events.as_deref().unwrap_or_default();
        if let Some(event) = events.iter().find(|event| !manifest.events.contains(event)) {
            let taken: Vec<&str> = manifest.events.iter().map(|event| event.name()).collect();
            return Err(ValidationError::at(
                "events",
                format!("the hook does not take `{event}`; it takes {}", taken.join(", ")),
            ));
        }
        entry.check_against(events, hook.escalate_only)?;
        let asked: Vec<&str> = manifest.grants.commands.keys().map(|name| &**name).collect();
        let mut offered = entry.grant.iter().flat_map(|grant| grant.commands.keys());
        // A misspelt command would leave the hook without the one that it needs.
        if let Some(name) = offered.find(|name| !asked.contains(&&***name)).filter(|_| !asked.is_empty()) {
            return Err(ValidationError::at(name, keyword::unknown("command", name, &asked))
                .under("commands")
                .under("grant"));
        }
        if let Some(schema) = &manifest.config {
            schema.apply(&mut hook.config).map_err(|error| error.under("config"))?;
        }
        Ok(hook)
    }

    /// Whether it is called for this event, as far as can be told without starting it.
    pub fn may_take(&self, event: &Event) -> bool {
        self.events.as_ref().is_none_or(|events| events.contains(&event.kind)) && self.matcher.accepts(event)
    }

    /// Whether it is called for this kind of event, once it is ready.
    pub fn takes(&self, kind: EventKind) -> bool {
        match (&self.events, &self.backend) {
            (Some(events), _) => events.contains(&kind),
            (None, _) if kind.must_be_named() => false,
            (None, Backend::Mcp(mcp)) => mcp.server.lists(kind.tool()).unwrap_or_else(|| is_presumed(kind)),
            (None, _) => is_presumed(kind),
        }
    }

    /// Compiles or starts the hook if that has not been done. Its timeout does not cover this.
    pub async fn ready(&self, host: &HostState) -> Result<(), String> {
        self.pins.iter().try_for_each(Pin::verify)?;
        match &self.backend {
            Backend::Wasm(wasm) => wasm.program(host).await.map(drop),
            Backend::Mcp(mcp) => mcp.server.start_once().await,
            Backend::Broken(why) => Err(why.clone()),
        }
    }

    pub fn time_limit(&self, kind: EventKind, lifecycle_default: Duration) -> Duration {
        match kind.is_lifecycle() {
            true => self.timeout.unwrap_or(lifecycle_default),
            false => self.timeout.unwrap_or(DECISION_TIMEOUT).min(DECISION_TIMEOUT_LIMIT),
        }
    }

    pub fn digest(&self) -> Option<Digest> {
        match &self.backend {
            Backend::Wasm(wasm) => Some(wasm.file.digest),
            _ => None,
        }
    }
}

/// A hook that has never loaded may be a guard, so it holds tool calls; the job itself goes on.
fn is_presumed(kind: EventKind) -> bool {
    kind == EventKind::PreToolCall || kind.is_lifecycle()
}
