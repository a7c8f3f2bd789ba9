//! Defines `Hook`, which merges a config entry and a manifest into the rules by which a job runs the hook.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    backend::Backend,
    context::LoadContext,
    interface::{GrantState, Takes},
    mcp,
    wasm::WasmHook,
};
use crate::{
    config::{
        entry::{HookEntry, Mode},
        file::ModelTable,
        pin::Pin,
    },
    confinement::hook::HookJail,
    script::{
        event::is_guarded,
        hook::{Folders, ScriptHook},
        source::ScriptSource,
    },
    types::{
        answer::{Failure, Fault},
        digest::Digest,
        event::{Event, EventKind},
        failure_rule::{DECISION_TIMEOUT_LIMIT, OnFailure},
        fuel::FuelRule,
        keyword,
        manifest::{Manifest, Name},
        matcher::Match,
        quantity::Period,
        toml_source::ValidationError,
    },
    wasm::file::HookFile,
};

const DECISION_TIMEOUT: Duration = Duration::from_secs(2);
pub const LIFECYCLE_TIMEOUT: Duration = Duration::from_millis(2500);

pub const PERMIT_IN_PROJECT: &str = "`permit` counts only in your own config, so a project's hook skips no prompt; \
                                     add the hook with `--user`, or leave that grant out";

pub const PERMIT_IN_MANAGED: &str = "`permit` counts only in a user's own config; leave that grant out";

pub struct Hook {
    pub name: Name,
    /// The name in the config, which `name` has with a number if an earlier hook took it.
    pub entry_name: Name,
    /// The path of the hook's config, or `--hook`. It is empty for a hook that has neither origin.
    pub origin: String,
    /// The events that the hook takes. It is `None` if only the back end can tell, as an MCP server does by
    /// its list of tools.
    pub events: Option<Vec<EventKind>>,
    pub matcher: Match,
    pub timeout: Option<Duration>,
    pub recommended_timeout: Option<Duration>,
    pub on_failure: OnFailure,
    pub escalate_only: bool,
    pub monitor: bool,
    /// Whether the entry offers the `permit` grant.
    pub offers_permit: bool,
    pub config: Value,
    /// The rules as the config entry states them, which are recorded for `replay`.
    pub stated: Rules,
    /// Whether the hook is given the positions of known secrets in the event.
    pub sees_secrets: bool,
    /// Whether a jailed hook gets known secrets as they are, although it can send them out.
    pub is_granted_secrets: bool,
    /// Whether the entry itself says `on_timeout = "deny"`, which a refusal by the jail does not soften.
    pub must_deny_on_failure: bool,
    /// The hook's stated purpose for using a model, or `None` if it may not use one.
    pub purpose: Option<String>,
    pub model: ModelTable,
    pub pins: Vec<Pin>,
    /// The checkout that the hook works on, if that is not the session's.
    pub workspace: Option<PathBuf>,
    /// The folder of the hook's config, if that is nested inside the workspace.
    pub base: Option<PathBuf>,
    pub is_of_project: bool,
    /// Whether the hook is of the machine's managed config, so that nothing which the user sets turns it off.
    pub is_managed: bool,
    /// Whether the entry is a script or a plugin, even one that cannot load.
    pub is_script: bool,
    /// The jail of a script, a plugin or a configured MCP server, even if the entry turns it off.
    pub jail: Option<HookJail>,
    /// Whether the hook comes from a config that is not trusted, so that its text must not reach the model.
    pub is_untrusted: bool,
    pub backend: Backend,
}

/// The rules that a config entry sets. The manifest's defaults are left out, so that a replay takes them from
/// the version of the hook that it runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rules {
    pub config: Arc<Map<String, Value>>,
    #[serde(rename = "match")]
    pub matcher: Match,
    pub escalate_only: bool,
    pub timeout: Option<Period>,
    pub fuel: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel_per_byte: Option<u64>,
    pub memory: Option<u64>,
}

impl Hook {
    /// Creates a hook from the entry alone, without the defaults of a manifest.
    pub(super) fn new(name: Name, entry: &HookEntry, backend: Backend) -> Self {
        let escalate_only = entry.decisions.is_some();
        Self {
            entry_name: name.clone(),
            name,
            origin: String::new(),
            events: entry.stated_events(),
            matcher: entry.matcher.clone().unwrap_or_default(),
            timeout: entry.timeout.map(|timeout| timeout.0),
            recommended_timeout: None,
            on_failure: if escalate_only {
                OnFailure::Escalate
            } else {
                entry.on_timeout.unwrap_or(OnFailure::Deny)
            },
            escalate_only,
            monitor: entry.mode == Some(Mode::Monitor),
            offers_permit: entry.offers_permit(),
            config: Value::Object(entry.config.as_deref().cloned().unwrap_or_default()),
            stated: Rules {
                config: entry.config.clone().unwrap_or_default(),
                matcher: entry.matcher.clone().unwrap_or_default(),
                escalate_only,
                timeout: entry.timeout,
                fuel: entry.fuel,
                fuel_per_byte: entry.fuel_per_byte,
                memory: entry.memory.map(|size| size.0),
            },
            sees_secrets: entry.scan.as_ref().is_some_and(|scan| !scan.is_empty()),
            is_granted_secrets: false,
            must_deny_on_failure: entry.on_timeout == Some(OnFailure::Deny),
            purpose: entry.uses_model.as_ref().map(|uses| uses.purpose.clone()),
            model: ModelTable::default(),
            pins: Vec::new(),
            workspace: None,
            base: None,
            is_of_project: false,
            is_managed: false,
            is_script: false,
            jail: None,
            is_untrusted: false,
            backend,
        }
    }

    /// Applies the manifest's events, matcher, time limit and failure rule where the entry sets none, and its
    /// escalate-only restriction.
    pub(super) fn apply_manifest(&mut self, entry: &HookEntry, manifest: &Manifest) {
        self.events.get_or_insert_with(|| manifest.events.clone());
        self.matcher = self.matcher.over(&manifest.matcher);
        self.recommended_timeout = manifest.timeout.map(|timeout| timeout.0);
        self.escalate_only |= manifest.decisions.is_some();
        self.on_failure = if self.escalate_only {
            OnFailure::Escalate
        } else {
            entry.on_timeout.or(manifest.on_timeout).unwrap_or(OnFailure::Deny)
        };
    }

    /// Returns the fuel settings that apply, or `None` if the hook is not Wasm.
    pub fn fuel_rule(&self) -> Option<FuelRule> {
        Some(FuelRule::new(self.stated.fuel, self.backend.file()?.manifest.fuel, self.stated.fuel_per_byte))
    }

    /// Makes a hook of a file that no config names, as `test` and `fuzz` do.
    pub fn of_file(entry: &HookEntry, file: HookFile) -> Result<Self, ValidationError> {
        let name = file.manifest.name.clone();
        let wasm = WasmHook::new(entry, file, String::new(), Path::new("/"), None);
        Self::checked(name, entry, Backend::Wasm(Box::new(wasm)))
    }

    /// Makes a hook of a script or a plugin. The source's further folders are added to `jail`.
    pub fn of_script(
        entry: &HookEntry,
        source: ScriptSource,
        mut jail: HookJail,
        folders: Folders,
    ) -> Result<Self, ValidationError> {
        entry.check_as_process()?;
        let mut events = source.kinds();
        if source.plugin.is_some() {
            let wanted = entry.events.as_deref().unwrap_or(&events).to_vec();
            if let Some(event) = wanted.iter().find(|event| !events.contains(event)) {
                return Err(not_taken(*event, &events));
            }
            events = wanted;
        }
        jail.roots.extend(source.plugin.iter().map(|plugin| &plugin.root).chain(&source.readable).cloned());
        jail.writable.extend(source.writable.iter().cloned());
        jail.hidden.extend(source.hidden.iter().cloned());
        let (timeout, on_failure) = (entry.timeout.map(|timeout| timeout.0), script_failure_rule(entry));
        let script = ScriptHook { source, jail: jail.clone(), folders, timeout, on_failure };
        Ok(Self {
            events: Some(events),
            recommended_timeout: Some(script.longest_timeout()),
            ..Self::new(jail.name.clone(), entry, Backend::Script(Box::new(script)))
                .into_script(entry)
                .in_jail(entry, jail)
        })
    }

    /// Makes a hook of an `mcp` entry, with a server of its own.
    pub fn of_server(entry: &HookEntry, setting: &mcp::Setting<'_>) -> Self {
        Self::new(setting.jail.name.clone(), entry, Backend::Mcp(mcp::load(entry, setting, None)))
            .in_jail(entry, setting.jail.clone())
    }

    pub(super) fn in_jail(self, entry: &HookEntry, jail: HookJail) -> Self {
        Self {
            jail: Some(jail),
            is_granted_secrets: entry.grant.as_ref().is_some_and(|grant| grant.secrets),
            ..self
        }
    }

    /// Applies the defaults of scripts, which their authors expect.
    pub(super) fn into_script(self, entry: &HookEntry) -> Self {
        Self { is_script: true, on_failure: script_failure_rule(entry), ..self }
    }

    /// Checks whether a failure needs a person's decision whatever `on_timeout` allows. A script that cannot start
    /// may be a guard.
    pub fn must_ask_after(&self, kind: EventKind, failure: Failure) -> bool {
        self.is_script && failure == Failure::Unavailable && is_guarded(kind)
    }

    /// Returns what a failure on this event counts as. `must_ask` says that the hook may be a guard that did not run.
    pub fn failure_rule(&self, event: &Event, fault: Option<&Fault>, must_ask: bool) -> OnFailure {
        // The user can keep a hook from starting or use up the event's time, and could then approve the call.
        let is_late = || event.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let was_hindered = event.kind == EventKind::PreToolCall
            && fault.is_some_and(|fault| fault.kind == Failure::Unavailable || is_late());
        match self.on_failure {
            _ if self.is_managed && !self.escalate_only && (must_ask || was_hindered) => OnFailure::Deny,
            OnFailure::Allow if must_ask => OnFailure::Escalate,
            rule => rule,
        }
    }

    /// Makes a hook of a server that the agent's client started. It may advise, and never enforces.
    pub fn of_session_server(name: &str, backend: Backend) -> Self {
        let listed = |kind: &EventKind| !kind.is_enforced() && backend.takes(*kind) == Takes::Yes;
        let entry =
            HookEntry { events: Some(EventKind::implied().filter(listed).collect()), ..HookEntry::default() };
        Self::new(Name::lossy(name), &entry, backend)
    }

    /// Creates a hook, applies the back end's manifest and grants, and checks the entry against them.
    pub(super) fn checked(name: Name, entry: &HookEntry, backend: Backend) -> Result<Self, ValidationError> {
        let mut hook = Self::new(name, entry, backend);
        if let Some(GrantState { grants, .. }) = hook.backend.grants() {
            (hook.sees_secrets, hook.purpose) = (grants.secrets, grants.model.clone());
        }
        if let Some(manifest) = hook.backend.file().map(|file| file.manifest.clone()) {
            hook.apply_manifest(entry, &manifest);
            hook.check_against(entry, &manifest)?;
        }
        Ok(hook)
    }

    /// Checks that the entry fits the manifest, and fills in the defaults of the hook's `config`.
    fn check_against(&mut self, entry: &HookEntry, manifest: &Manifest) -> Result<(), ValidationError> {
        let events = self.events.as_deref().unwrap_or_default();
        if let Some(event) = events.iter().find(|event| !manifest.events.contains(event)) {
            return Err(not_taken(*event, &manifest.events));
        }
        entry.check_against(events, self.escalate_only)?;
        let asked: Vec<&str> = manifest.grants.commands.keys().map(|name| &**name).collect();
        let mut offered = entry.grant.iter().flat_map(|grant| grant.commands.keys());
        // A misspelt command would leave the hook without the one that it needs.
        if let Some(name) = offered.find(|name| !asked.contains(&&***name)).filter(|_| !asked.is_empty()) {
            let message = keyword::unknown("command", name, &asked);
            return Err(ValidationError::at(name, message).under("commands").under("grant"));
        }
        if let Some(schema) = &manifest.config {
            schema.apply(&mut self.config).map_err(|error| error.under("config"))?;
        }
        Ok(())
    }

    /// Checks whether the hook may be called for this event, as far as is known without starting it.
    pub fn may_take(&self, event: &Event) -> bool {
        let takes =
            self.events.as_ref().map_or(!event.kind.must_be_named(), |events| events.contains(&event.kind));
        takes && self.matcher.accepts(event) && self.backend.accepts(event)
    }

    /// Checks whether the hook is called for this kind of event. The result is final only once the hook is
    /// ready.
    pub fn takes(&self, kind: EventKind) -> bool {
        if let Some(events) = &self.events {
            return events.contains(&kind);
        }
        match self.backend.takes(kind) {
            Takes::Yes => !kind.must_be_named(),
            Takes::No => false,
            Takes::AfterStart | Takes::Unknown => is_presumed(kind),
        }
    }

    /// Checks the same as [`Self::takes`], but also returns true if only starting the hook could tell.
    pub fn could_take(&self, kind: EventKind) -> bool {
        let is_undecided = self.events.is_none() && self.backend.takes(kind) == Takes::AfterStart;
        self.takes(kind) || is_undecided && !kind.must_be_named()
    }

    /// Compiles or starts the hook, unless that has been done. The hook's timeout does not cover this.
    pub async fn ready(&self, context: &LoadContext) -> Result<(), String> {
        self.pins.iter().try_for_each(Pin::verify)?;
        self.backend.ready(context).await
    }

    /// Returns the time limit of a call. `lifecycle_override` is the user's variable for `stop` and
    /// `post_compact`, which takes precedence over a manifest's recommendation.
    pub fn time_limit(&self, kind: EventKind, lifecycle_override: Option<Duration>) -> Duration {
        if kind.is_lifecycle() {
            let lifecycle_override = lifecycle_override.filter(|_| !self.is_managed);
            self.timeout.or(lifecycle_override).or(self.recommended_timeout).unwrap_or(LIFECYCLE_TIMEOUT)
        } else {
            self.timeout.or(self.recommended_timeout).unwrap_or(DECISION_TIMEOUT).min(DECISION_TIMEOUT_LIMIT)
        }
    }

    /// Checks whether the hook is told where known secrets stand in this kind of event. oz0's contract, which MCP
    /// hooks follow, has no list for a prompt.
    pub fn is_told_of_secrets(&self, kind: EventKind) -> bool {
        self.sees_secrets
            && kind.is_scanned()
            && (kind != EventKind::JobStart || self.backend.grants().is_some())
    }

    /// Checks whether the hook gets placeholders for known secrets, because it could send them out.
    pub fn is_masked(&self) -> bool {
        let sends = |state: GrantState| state.grants.notify || state.grants.http.is_some();
        let can_send =
            self.backend.grants().is_some_and(sends) || self.jail.as_ref().is_some_and(HookJail::can_send);
        let has_grant = self.sees_secrets || self.is_granted_secrets;
        !has_grant && (self.purpose.is_some() || can_send)
    }

    /// Checks whether the hook takes secrets out of results, also by their shape.
    pub fn is_redactor(&self) -> bool {
        self.sees_secrets
            && self.backend.may_modify()
            && self.could_take(EventKind::PostToolCall)
            && self.config["token_shapes"] != false
    }

    /// Checks whether the hook may skip the agent's permission prompt. A repository must not be able to, and an
    /// escalate-only hook can only ask.
    pub fn may_permit(&self) -> bool {
        self.offers_permit
            && !self.is_of_project
            && !self.is_managed
            && !self.escalate_only
            && self.backend.grants().is_none_or(|state| state.grants.permit)
    }

    /// Says why the entry's `permit` grant can never count, and what to do about it.
    pub fn permit_problem(&self) -> Option<&'static str> {
        match self.offers_permit {
            true if self.is_of_project => Some(PERMIT_IN_PROJECT),
            true if self.is_managed => Some(PERMIT_IN_MANAGED),
            true if self.escalate_only => {
                Some("an escalate-only hook cannot use `permit`; remove one of the two")
            }
            _ => None,
        }
    }

    pub fn reads_transcript(&self) -> bool {
        self.is_script || self.backend.grants().is_some_and(|state| state.grants.transcript)
    }

    pub fn digest(&self) -> Option<Digest> {
        self.backend.file().map(|file| file.digest).or_else(|| self.backend.script()?.digest)
    }
}

fn not_taken(event: EventKind, taken: &[EventKind]) -> ValidationError {
    let taken: Vec<&str> = taken.iter().map(|event| event.name()).collect();
    ValidationError::at("events", format!("the hook does not take `{event}`; it takes {}", taken.join(", ")))
}

fn script_failure_rule(entry: &HookEntry) -> OnFailure {
    if entry.decisions.is_some() { OnFailure::Escalate } else { entry.on_timeout.unwrap_or(OnFailure::Allow) }
}

/// Checks whether a hook whose events are unknown is presumed to take this one. Such a hook may be a guard,
/// so its failure blocks tool calls, but it must not block the prompt or the answer.
fn is_presumed(kind: EventKind) -> bool {
    kind == EventKind::PreToolCall || kind.is_lifecycle() && !kind.must_be_named()
}
