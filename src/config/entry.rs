//! One `[[hook]]` of a config. The doc comments here are what editors show.

use std::{path::Path, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::source::Source;
use crate::types::{
    address::Address,
    event::EventKind,
    grant::Offer,
    keyword::keywords,
    manifest::{EscalateOnly, Name},
    matcher::Match,
    quantity::{Period, Size},
    toml_source::{Check, ValidationError},
};

/// The longest timeout for `stop` and `post_compact`.
pub const LIFECYCLE_TIMEOUT_LIMIT: Duration = Duration::from_secs(600);

/// The longest timeout for every other event.
pub const DECISION_TIMEOUT_LIMIT: Duration = Duration::from_secs(30);

keywords! {
    /// What any failure of a hook comes to, for the events that hooks enforce.
    pub enum OnFailure {
        Allow = "allow",
        Deny = "deny",
        Escalate = "escalate",
    }
}

keywords! {
    /// A hook in `monitor` mode is logged, and never obeyed.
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
    /// What messages and the log call it; the file's stem by default.
    pub name: Option<Name>,
    /// A `.wasm` file, relative to this file; `builtin:NAME`; or an https:// or oci:// address.
    #[serde(rename = "use")]
    pub source: Option<String>,
    /// The argv of an MCP server, which starts in this file's folder. It is not sandboxed.
    pub mcp: Option<Vec<String>>,
    /// MCP: the one tool that takes every event.
    pub call: Option<String>,
    /// MCP: variables that the server inherits, beside the basic ones.
    pub env: Option<Vec<String>>,
    /// MCP: `["secrets"]` tells it where known secrets stand.
    pub scan: Option<Vec<Scan>>,
    /// MCP: lets it ask the model of `[model]`, through a gateway.
    pub uses_model: Option<UsesModel>,
    /// Only these of the events that the hook takes.
    pub events: Option<Vec<EventKind>>,
    #[serde(rename = "match")]
    pub matcher: Option<Match>,
    /// At most 10m for `stop` and `post_compact` (2.5s by default), and 30s for the rest (2s).
    pub timeout: Option<Period>,
    /// What any failure comes to; `deny` by default.
    pub on_timeout: Option<OnFailure>,
    /// `["allow", "escalate"]` makes the hook escalate-only.
    pub decisions: Option<EscalateOnly>,
    /// Wasm: the fuel of a call, before the 200 for each byte of the event; 500,000,000 by default.
    pub fuel: Option<u64>,
    /// Wasm: all memories and tables together; 128MiB by default.
    pub memory: Option<Size>,
    pub mode: Option<Mode>,
    /// Wasm: what the hook may do, if its manifest asks for it.
    pub grant: Option<Offer>,
    /// The hook's own settings.
    pub config: Option<Map<String, Value>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsesModel {
    /// What the model is asked for. It is logged with each question.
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

    /// The rules that hold once it is known which events the hook takes, and how it may answer.
    pub fn check_against(&self, events: &[EventKind], escalate_only: bool) -> Result<(), ValidationError> {
        // A hook that also takes `stop` may have a long timeout; its other events still get 30 s.
        let limit = match events.iter().any(|event| event.is_lifecycle()) {
            true => LIFECYCLE_TIMEOUT_LIMIT,
            false => DECISION_TIMEOUT_LIMIT,
        };
        if self.timeout.is_some_and(|timeout| timeout.0 > limit || timeout.0.is_zero()) {
            let message = "a timeout is more than 0, and at most 30s; for `stop` and `post_compact`, 10m";
            return Err(ValidationError::at("timeout", message));
        }
        if escalate_only && self.on_timeout.is_some_and(|rule| rule != OnFailure::Escalate) {
            let message = "an escalate-only hook escalates when it fails; remove `on_timeout`";
            return Err(ValidationError::at("on_timeout", message));
        }
        Ok(())
    }

    fn check_kind(&self) -> Result<(), ValidationError> {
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

    /// The events of an MCP hook, if the entry alone says which they are.
    pub fn stated_events(&self) -> Option<Vec<EventKind>> {
        let enforced = || EventKind::implied().filter(|event| event.is_enforced()).collect();
        self.events.clone().or_else(|| self.call.as_ref().map(|_| enforced()))
    }
}

impl Check for HookEntry {
    fn check(&self) -> Result<(), ValidationError> {
        self.check_kind()?;
        if let Some(address) = self.source.as_deref().filter(|source| Address::is_meant(source)) {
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
        self.grant.iter().try_for_each(|grant| grant.check().map_err(|error| error.under("grant")))?;
        let events = self.stated_events().unwrap_or_else(|| EventKind::implied().collect());
        self.check_against(&events, self.decisions.is_some())
    }
}
