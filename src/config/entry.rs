//! Defines and validates a `[[hook]]` entry of a config. Editors show the doc comments of the types that
//! derive `JsonSchema`.

use std::{path::Path, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    script::{Condition, Run, ScriptMatcher, ToolOutcome},
    source::{self, Source},
};
use crate::types::{
    event::EventKind,
    failure_rule::{self, OnFailure},
    grant::{HttpOffer, Offer, ReadOffer},
    grant_kind::GrantKind,
    keyword::keywords,
    manifest::{EscalateOnly, Name},
    matcher::Match,
    quantity::{Period, Size},
    toml_source::{Check, ValidationError},
};

keywords! {
    /// Whether a hook's answers take effect. In `monitor` mode they are only logged.
    pub enum Mode {
        Enforce = "enforce",
        Monitor = "monitor",
    }
}

keywords! {
    pub enum Scan {
        Secrets = "secrets",
    }
}

/// A hook: a Wasm component or a plugin (`use`), a script (`run`), or a stdio MCP server (`mcp`).
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HookEntry {
    /// The hook's name in messages and in the log. The default is its file name without the extension.
    pub name: Option<Name>,
    /// The Wasm hook to run: a `.wasm` path relative to this file, `builtin:NAME`, or an https:// or oci://
    /// address. Or a plugin: a folder, a git URL, `github:OWNER/REPO` or `npm:NAME`.
    #[serde(rename = "use")]
    pub source: Option<String>,
    /// A script in Claude Code's hook protocol. A relative path to the script starts at this file's folder.
    pub run: Option<Run>,
    /// `run` only. Claude Code's matcher, such as `Edit|Write` or `mcp__github__.*`.
    #[serde(rename = "matcher")]
    pub script_matcher: Option<ScriptMatcher>,
    /// `run` only. A permission rule that a tool call must match, such as `Bash(git *)`.
    #[serde(rename = "if")]
    pub condition: Option<Condition>,
    /// `run` only. Limits `post_tool_call` to the calls that succeeded, or to those that failed.
    pub outcome: Option<ToolOutcome>,
    /// `run` only. Runs the script in the background, where it cannot block anything.
    #[serde(rename = "async")]
    pub is_async: Option<bool>,
    /// `run` only. Runs the script until it has passed once in a session.
    pub once: Option<bool>,
    /// `false` runs a script, a plugin or an MCP server with all of your rights. The default is `true`, except for
    /// an MCP server in your own config.
    pub jail: Option<bool>,
    /// The program and arguments of an MCP server. It starts in this file's folder.
    pub mcp: Option<Vec<String>>,
    /// MCP only. The name of a single tool to call for all of the hook's events.
    pub call: Option<String>,
    /// MCP only. Environment variables that the server inherits, in addition to the basic ones.
    pub env: Option<Vec<String>>,
    /// MCP only. `["secrets"]` tells the server where known secrets occur in an event.
    pub scan: Option<Vec<Scan>>,
    /// MCP only. Lets the server query the model that `[model]` configures, through a gateway.
    pub uses_model: Option<UsesModel>,
    /// Limits the hook to these events, out of those that it supports. A script needs this key.
    pub events: Option<Vec<EventKind>>,
    #[serde(rename = "match")]
    pub matcher: Option<Match>,
    /// The time limit for one call. The maximum is 10m for `stop` and `post_compact`, and 30s for other events.
    /// The default is what the manifest recommends, or else 2.5s and 2s. A script has 30s.
    pub timeout: Option<Period>,
    /// The decision to use when the hook times out or fails in any other way. The default is what the manifest
    /// recommends, or else `deny`. For a script it is `allow`.
    pub on_timeout: Option<OnFailure>,
    /// `["allow", "escalate"]` makes the hook escalate-only.
    pub decisions: Option<EscalateOnly>,
    /// Wasm only. The fuel (instruction budget) for one call. The default is what the manifest recommends, or
    /// else 500,000,000.
    pub fuel: Option<u64>,
    /// Wasm only. The fuel that each byte of the event and of the host's replies adds, by default 200. With 0,
    /// `fuel` is a hard cap.
    pub fuel_per_byte: Option<u64>,
    /// The limit on all of a Wasm hook's memories and tables together, by default 128MiB, or on the memory of a
    /// jail's processes, by default 1GiB.
    pub memory: Option<Size>,
    pub mode: Option<Mode>,
    /// What the hook is allowed to do. A Wasm hook's manifest must also ask for it.
    pub grant: Option<Offer>,
    /// The hook's own settings.
    pub config: Option<Arc<Map<String, Value>>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsesModel {
    /// Why the hook uses the model. This is logged with each request.
    pub purpose: String,
}

impl HookEntry {
    pub fn name(&self) -> Name {
        let fallback = || match (&self.source, &self.run, &self.mcp) {
            (Some(source), ..) => Source::parse(source, Path::new("/")).stem(),
            (None, Some(run), _) => Source::File(run.main_word().into()).stem(),
            (None, None, argv) => {
                let last = argv.iter().flatten().last().map_or("", String::as_str);
                Source::File(last.into()).stem()
            }
        };
        self.name.clone().unwrap_or_else(fallback)
    }

    pub fn offers_permit(&self) -> bool {
        self.grant.as_ref().is_some_and(|grant| grant.permit)
    }

    /// Checks the rules that depend on which events the hook handles and on whether it is escalate-only.
    pub fn check_against(&self, events: &[EventKind], escalate_only: bool) -> Result<(), ValidationError> {
        failure_rule::check(self.timeout, self.on_timeout, events, escalate_only)
    }

    /// Checks that the entry has exactly one of `use`, `run` and `mcp`, and no key that is for another kind.
    fn check_backend_keys(&self) -> Result<(), ValidationError> {
        let kinds =
            [("use", self.source.is_some()), ("run", self.run.is_some()), ("mcp", self.mcp.is_some())];
        let mut given = kinds.iter().filter(|(_, is_given)| *is_given).map(|(key, _)| key);
        let Some(first) = given.next() else {
            let message =
                "say what runs: `use = \"hook.wasm\"`, `run = \"./check.sh\"`, or `mcp = [\"server\"]`";
            return Err(ValidationError::at("", message));
        };
        if let Some(second) = given.next() {
            return Err(ValidationError::at(
                second,
                format!("a hook has `{first}` or `{second}`; remove one"),
            ));
        }
        match &self.mcp {
            Some(argv) if argv.first().is_none_or(String::is_empty) => {
                let message = "give the server's argv, like [\"python\", \"server.py\"]";
                return Err(ValidationError::at("mcp", message));
            }
            Some(_) => {}
            None => {
                let mcp_only = [
                    ("call", self.call.is_some()),
                    ("env", self.env.is_some()),
                    ("scan", self.scan.is_some()),
                    ("uses_model", self.uses_model.is_some()),
                ];
                refuse(&mcp_only, "is for MCP hooks; other hooks get their powers from `grant`")?;
            }
        }
        match &self.run {
            Some(run) => self.check_script(run)?,
            None => {
                let run_only = [
                    ("matcher", self.script_matcher.is_some()),
                    ("if", self.condition.is_some()),
                    ("outcome", self.outcome.is_some()),
                    ("async", self.is_async.is_some()),
                    ("once", self.once.is_some()),
                ];
                refuse(
                    &run_only,
                    "is for hooks with `run`; other hooks are limited by `events` and `match`",
                )?;
            }
        }
        // Only opening a `use` tells a plugin from a Wasm hook.
        if self.source.is_none() { self.check_as_process() } else { Ok(()) }
    }

    fn check_script(&self, run: &Run) -> Result<(), ValidationError> {
        run.check().map_err(|why| ValidationError::at("run", why))?;
        let Some(events) = &self.events else {
            return Err(ValidationError::at("run", "say when it runs, like `events = [\"pre_tool_call\"]`"));
        };
        if events.contains(&EventKind::JobEnd) {
            return Err(ValidationError::at("events", "Claude Code's protocol has no `job_end`; use `stop`"));
        }
        let has_other_event = events.iter().any(|event| !event.is_tool_call());
        let lacks_result = !events.contains(&EventKind::PostToolCall);
        refuse(
            &[("if", self.condition.is_some() && has_other_event)],
            "is only for the events of a tool call",
        )?;
        refuse(&[("outcome", self.outcome.is_some() && lacks_result)], "is only for `post_tool_call`")?;
        refuse(&[("config", self.config.is_some())], "does not reach a script; give it arguments instead")
    }

    /// Checks the keys of a hook that is a process: a script, a plugin or an MCP server.
    pub fn check_as_process(&self) -> Result<(), ValidationError> {
        refuse(
            &[("fuel", self.fuel.is_some()), ("fuel_per_byte", self.fuel_per_byte.is_some())],
            "is for Wasm hooks; remove it",
        )?;
        let Some(offer) = &self.grant else { return Ok(()) };
        let is_for_jail = |kind: &GrantKind| {
            matches!(
                kind,
                GrantKind::Read
                    | GrantKind::Http
                    | GrantKind::Modify
                    | GrantKind::Permit
                    | GrantKind::Secrets
            )
        };
        let wasm_only = GrantKind::ALL.iter().filter(|kind| !is_for_jail(kind));
        let wasm_only = Vec::from_iter(wasm_only.map(|kind| (kind.name(), kind.offered(offer))));
        let lacks_hosts = offer.http != HttpOffer::default() && offer.http.hosts().is_none();
        let has_tokens = matches!(&offer.http, HttpOffer::Table(table) if !table.tokens.is_empty());
        let check = || {
            refuse(
                &wasm_only,
                "is for Wasm hooks; a jailed hook takes `read`, `write`, `home`, `env` and `http`",
            )?;
            refuse(
                &[("read", offer.read == ReadOffer::AsAsked(true))],
                "lists the secret files that a jailed hook may read, like [\".env\"]; it reads the others anyway",
            )?;
            refuse(&[("http", lacks_hosts)], "needs a list of hosts, since only a Wasm hook has a manifest")?;
            refuse(&[("http", has_tokens)], "has `tokens` only for Wasm hooks; grant the variable with `env`")
        };
        check().map_err(|error| error.under("grant"))
    }

    /// Checks the keys of a `use` entry that has turned out to be a Wasm hook.
    pub fn check_as_wasm(&self) -> Result<(), ValidationError> {
        const WHY: &str =
            "is for scripts, plugins and MCP hooks; a Wasm hook is always caged, and has no use for it";
        refuse(&[("jail", self.jail.is_some())], WHY)?;
        let Some(Offer { write, home, env, network, .. }) = &self.grant else { return Ok(()) };
        let jail_only = [
            ("write", !write.is_empty()),
            ("home", !home.is_empty()),
            ("env", !env.is_empty()),
            ("network", *network),
        ];
        refuse(&jail_only, WHY).map_err(|error| error.under("grant"))
    }

    /// Returns the hook's events if the entry alone determines them, through `events` or an MCP hook's
    /// `call`.
    pub fn stated_events(&self) -> Option<Vec<EventKind>> {
        let enforced = || EventKind::implied().filter(|event| event.is_enforced()).collect();
        self.events.clone().or_else(|| self.call.as_ref().map(|_| enforced()))
    }
}

/// Fails on the first of these keys that is given.
fn refuse(keys: &[(&str, bool)], why: &str) -> Result<(), ValidationError> {
    match keys.iter().find(|(_, is_given)| *is_given) {
        Some((key, _)) => Err(ValidationError::at(key, format!("`{key}` {why}"))),
        None => Ok(()),
    }
}

impl Check for HookEntry {
    fn check(&self) -> Result<(), ValidationError> {
        self.check_backend_keys()?;
        if let Some(written) = &self.source {
            source::check(written).map_err(|why| ValidationError::at("use", why))?;
        }
        if self.events.as_ref().is_some_and(Vec::is_empty) {
            return Err(ValidationError::at(
                "events",
                "name at least one event, or leave `events` out for all",
            ));
        }
        if self.matcher.as_ref().is_some_and(Match::has_empty_list) {
            return Err(ValidationError::at(
                "match",
                "an empty list matches nothing; leave it out to match all",
            ));
        }
        if self.fuel == Some(0) {
            return Err(ValidationError::at("fuel", "give more than 0; the default is 500_000_000"));
        }
        if self.memory.is_some_and(|size| !(64 << 10..=4 << 30).contains(&size.0)) {
            return Err(ValidationError::at("memory", "give a size from \"64KiB\" to \"4GiB\""));
        }
        if let Some(grant) = &self.grant {
            grant.check().map_err(|error| error.under("grant"))?;
        }
        let events = self.stated_events().unwrap_or_else(|| EventKind::implied().collect());
        self.check_against(&events, self.decisions.is_some())
    }
}
