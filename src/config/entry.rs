//! Defines and validates a `[[hook]]` entry of a config. Editors show the doc comments of the types that
//! derive `JsonSchema`.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::source::Source;
use crate::types::{
    address::Address,
    event::EventKind,
    failure_rule::{self, OnFailure},
    grant::Offer,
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

/// A hook: a Wasm component (`use`) or a stdio MCP server (`mcp`).
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HookEntry {
    /// The hook's name in messages and in the log. The default is its file name without the extension.
    pub name: Option<Name>,
    /// The Wasm hook to run: a `.wasm` path relative to this file, `builtin:NAME`, or an https:// or oci://
    /// address.
    #[serde(rename = "use")]
    pub source: Option<String>,
    /// The program and arguments of an MCP server. It starts in this file's folder and is not sandboxed.
    pub mcp: Option<Vec<String>>,
    /// MCP only. The name of a single tool to call for all of the hook's events.
    pub call: Option<String>,
    /// MCP only. Environment variables that the server inherits, in addition to the basic ones.
    pub env: Option<Vec<String>>,
    /// MCP only. `["secrets"]` tells the server where known secrets occur in an event.
    pub scan: Option<Vec<Scan>>,
    /// MCP only. Lets the server query the model that `[model]` configures, through a gateway.
    pub uses_model: Option<UsesModel>,
    /// Limits the hook to these events, out of those that it supports.
    pub events: Option<Vec<EventKind>>,
    #[serde(rename = "match")]
    pub matcher: Option<Match>,
    /// The time limit for one call. The maximum is 10m for `stop` and `post_compact`, and 30s for other events.
    /// The default is what the manifest recommends, or else 2.5s and 2s.
    pub timeout: Option<Period>,
    /// The decision to use when the hook times out or fails in any other way. The default is what the manifest
    /// recommends, or else `deny`.
    pub on_timeout: Option<OnFailure>,
    /// `["allow", "escalate"]` makes the hook escalate-only.
    pub decisions: Option<EscalateOnly>,
    /// Wasm only. The fuel (instruction budget) for one call. The default is 500,000,000. Each byte of the
    /// event adds 200.
    pub fuel: Option<u64>,
    /// Wasm only. The limit on all of the hook's memories and tables together. The default is 128MiB.
    pub memory: Option<Size>,
    pub mode: Option<Mode>,
    /// Wasm only. What the hook is allowed to do, if its manifest also asks for it.
    pub grant: Option<Offer>,
    /// The hook's own settings.
    pub config: Option<Map<String, Value>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsesModel {
    /// Why the hook uses the model. This is logged with each request.
    pub purpose: String,
}

impl HookEntry {
    pub fn name(&self) -> Name {
        let fallback = || match (&self.source, &self.mcp) {
            (Some(source), _) => Source::parse(source, Path::new("/")).stem(),
            (None, argv) => {
                let last = argv.iter().flatten().last().map_or("", String::as_str);
                Source::File(last.into()).stem()
            }
        };
        self.name.clone().unwrap_or_else(fallback)
    }

    /// Checks the rules that depend on which events the hook handles and on whether it is escalate-only.
    pub fn check_against(&self, events: &[EventKind], escalate_only: bool) -> Result<(), ValidationError> {
        failure_rule::check(self.timeout, self.on_timeout, events, escalate_only)
    }

    /// Checks that the entry has exactly one of `use` and `mcp`, and no key that is for the other kind.
    fn check_backend_keys(&self) -> Result<(), ValidationError> {
        let mcp_only = [
            ("call", self.call.is_some()),
            ("env", self.env.is_some()),
            ("scan", self.scan.is_some()),
            ("uses_model", self.uses_model.is_some()),
        ];
        let wasm_only = [
            ("grant", self.grant.is_some()),
            ("fuel", self.fuel.is_some()),
            ("memory", self.memory.is_some()),
        ];
        let (misplaced, why) = match (&self.source, &self.mcp) {
            (Some(_), Some(_)) => {
                return Err(ValidationError::at("mcp", "a hook has `use` or `mcp`; remove one"));
            }
            (None, None) => {
                return Err(ValidationError::at(
                    "",
                    "say what runs: `use = \"hook.wasm\"`, or `mcp = [\"server\"]`",
                ));
            }
            (None, Some(argv)) if argv.first().is_none_or(String::is_empty) => {
                return Err(ValidationError::at(
                    "mcp",
                    "give the server's argv, like [\"python\", \"server.py\"]",
                ));
            }
            (Some(_), None) => (&mcp_only[..], "is for MCP hooks; a Wasm hook gets its powers from `grant`"),
            (None, Some(_)) => {
                (&wasm_only[..], "is for Wasm hooks; an MCP hook is not sandboxed, so remove it")
            }
        };
        match misplaced.iter().find(|(_, given)| *given) {
            Some((key, _)) => Err(ValidationError::at(key, format!("`{key}` {why}"))),
            None => Ok(()),
        }
    }

    /// Returns the hook's events if the entry alone determines them, through `events` or an MCP hook's
    /// `call`.
    pub fn stated_events(&self) -> Option<Vec<EventKind>> {
        let enforced = || EventKind::implied().filter(|event| event.is_enforced()).collect();
        self.events.clone().or_else(|| self.call.as_ref().map(|_| enforced()))
    }
}

impl Check for HookEntry {
    fn check(&self) -> Result<(), ValidationError> {
        self.check_backend_keys()?;
        if let Some(address) = self.source.as_deref().filter(|source| Address::looks_like_address(source)) {
            address.parse::<Address>().map_err(|why| ValidationError::at("use", why))?;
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
