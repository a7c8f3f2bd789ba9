//! Defines the grants that a config offers a hook, and works out which of them the hook gets. A hook gets a
//! grant only if the config offers it and the manifest asks for it.

use std::{collections::BTreeMap, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_untagged::UntaggedEnumVisitor;

pub use super::command_grant::{CommandGrant, CommandOffer, resolve_program};
use super::{
    host_pattern::HostPattern,
    manifest::{Asks, Name},
    pattern::PathPattern,
    relative_path::RelativePath,
    toml_source::{Check, ValidationError},
};

/// What the hook is allowed to do. A grant takes effect only if the hook's manifest also asks for it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Offer {
    /// Lets the hook keep data in a small store of its own.
    pub state: bool,
    /// Lets the hook read workspace files: `true` for the globs that it asks for, or a list that narrows
    /// them.
    pub read: ReadOffer,
    /// Lets a Wasm hook learn the names of workspace files, and which of them git could not restore.
    pub status: bool,
    /// The program and arguments to run for each command that the manifest names.
    pub commands: BTreeMap<Name, CommandOffer>,
    /// Lets the hook show you one-line notifications.
    pub notify: bool,
    /// Allows HTTP requests: `true` for the hosts in the manifest, a list of hosts, or `{ hosts, tokens }`.
    pub http: HttpOffer,
    /// Lets the hook query the model that `[model]` configures.
    pub model: bool,
    /// Lets the hook change tool arguments, tool results, prompts and answers.
    pub modify: bool,
    /// Lets the hook skip the agent's own permission prompt for a call. It counts only in your own config.
    pub permit: bool,
    /// Tells the hook where known secrets occur in an event.
    pub secrets: bool,
    /// Lets a Wasm hook read the session's transcript. A script always can.
    pub transcript: bool,
    /// For a jailed hook. The files and folders of the workspace that it may change.
    pub write: Vec<RelativePath>,
    /// For a jailed hook. The paths of your home folder that it may read.
    pub home: Vec<RelativePath>,
    /// For a jailed hook. The environment variables that it inherits.
    pub env: Vec<String>,
    /// For a jailed hook. Lets it reach every host, and so send out all that it can read.
    pub network: bool,
}

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(untagged)]
pub enum ReadOffer {
    AsAsked(bool),
    Only(Vec<PathPattern>),
}

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(untagged)]
pub enum HttpOffer {
    AsAsked(bool),
    Only(Vec<HostPattern>),
    Table(HttpTable),
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpTable {
    /// The hosts that the hook may reach. The default is the hosts that its manifest names.
    pub hosts: Option<Vec<HostPattern>>,
    /// Maps a host to the environment variable whose value is sent to that host as a bearer token.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub tokens: BTreeMap<HostPattern, String>,
}

impl Default for ReadOffer {
    fn default() -> Self {
        Self::AsAsked(false)
    }
}

impl Default for HttpOffer {
    fn default() -> Self {
        Self::AsAsked(false)
    }
}

// These are written by hand because `#[serde(untagged)]` loses the position and the cause of an error.
impl<'de> Deserialize<'de> for ReadOffer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("true, or a list of globs")
            .bool(|on| Ok(Self::AsAsked(on)))
            .seq(|globs| globs.deserialize().map(Self::Only))
            .deserialize(deserializer)
    }
}

impl<'de> Deserialize<'de> for HttpOffer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("true, a list of hosts, or { hosts, tokens }")
            .bool(|on| Ok(Self::AsAsked(on)))
            .seq(|hosts| hosts.deserialize().map(Self::Only))
            .map(|table| table.deserialize().map(Self::Table))
            .deserialize(deserializer)
    }
}

impl HttpOffer {
    /// Returns the hosts that the config lists, or `None` if it has no list.
    pub fn hosts(&self) -> Option<&[HostPattern]> {
        match self {
            Self::AsAsked(_) => None,
            Self::Only(hosts) => Some(hosts),
            Self::Table(table) => table.hosts.as_deref(),
        }
    }
}

impl Offer {
    /// Extends this offer with everything else that a manifest asks for. Commands and tokens are left as they
    /// are, because a manifest cannot supply an argv or the name of a token's variable.
    pub fn accepting(mut self, asks: &Asks) -> Self {
        self.state |= asks.state.is_some();
        self.status |= asks.status.is_some();
        self.notify |= asks.notify.is_some();
        self.model |= asks.model.is_some();
        self.modify |= asks.modify.is_some();
        self.permit |= asks.permit.is_some();
        self.secrets |= asks.secrets.is_some();
        self.transcript |= asks.transcript.is_some();
        if self.read == ReadOffer::default() {
            self.read = ReadOffer::AsAsked(asks.read.is_some());
        }
        if self.http == HttpOffer::default() {
            self.http = HttpOffer::AsAsked(asks.http.is_some());
        }
        self
    }
}

impl Check for Offer {
    fn check(&self) -> Result<(), ValidationError> {
        for (name, command) in &self.commands {
            command.check(name).map_err(|error| error.under("commands"))?;
        }
        if self.http.hosts().unwrap_or_default().iter().any(HostPattern::is_placeholder) {
            Err(ValidationError::at("http", "`*` cannot be granted; list the hosts"))
        } else {
            Ok(())
        }
    }
}

/// The grants that a hook has: those that are both asked for and offered.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    pub state: bool,
    pub read: Option<ReadGrant>,
    pub status: bool,
    pub commands: BTreeMap<Name, CommandGrant>,
    pub notify: bool,
    pub http: Option<HttpGrant>,
    /// The manifest's reason for using the model, if the hook has this grant.
    pub model: Option<String>,
    pub modify: bool,
    pub permit: bool,
    pub secrets: bool,
    pub transcript: bool,
}

/// The files that a hook may read. A file must match both lists.
#[derive(Clone, Debug, PartialEq)]
pub struct ReadGrant {
    pub asked: Vec<PathPattern>,
    pub offered: Vec<PathPattern>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HttpGrant {
    pub hosts: Vec<HostPattern>,
    pub tokens: BTreeMap<HostPattern, String>,
}

impl Grants {
    /// Returns the grants that are both asked for and offered. A program with a relative path is resolved
    /// against `base`, and commands run in `dir`.
    pub fn intersect(asks: &Asks, offer: &Offer, base: &Path, dir: Option<&Path>) -> Self {
        let read = asks.read.as_ref().and_then(|ask| {
            let offered = match &offer.read {
                ReadOffer::AsAsked(on) => on.then(|| ask.globs.clone())?,
                ReadOffer::Only(globs) => globs.clone(),
            };
            Some(ReadGrant { asked: ask.globs.clone(), offered })
        });
        let commands = asks.commands.iter().filter_map(|(name, ask)| {
            Some((name.clone(), CommandGrant::new(ask, offer.commands.get(name)?, base, dir)))
        });
        let http = asks.http.as_ref().filter(|_| offer.http != HttpOffer::default()).map(|ask| {
            let hosts =
                offer.http.hosts().unwrap_or(&ask.hosts).iter().filter(|host| {
                    !host.is_placeholder() && ask.hosts.iter().any(|asked| asked.covers(host))
                });
            let tokens = match &offer.http {
                HttpOffer::Table(table) if ask.token.is_some() => table.tokens.clone(),
                _ => BTreeMap::new(),
            };
            HttpGrant { hosts: hosts.cloned().collect(), tokens }
        });
        Self {
            state: offer.state && asks.state.is_some(),
            read,
            status: offer.status && asks.status.is_some(),
            commands: commands.collect(),
            notify: offer.notify && asks.notify.is_some(),
            http: http.filter(|grant| !grant.hosts.is_empty()),
            model: asks.model.as_ref().filter(|_| offer.model).map(|ask| ask.why.clone()),
            modify: offer.modify && asks.modify.is_some(),
            permit: offer.permit && asks.permit.is_some(),
            secrets: offer.secrets && asks.secrets.is_some(),
            transcript: offer.transcript && asks.transcript.is_some(),
        }
    }
}
