//! What the operator offers a hook, and what the hook gets: only what it also asked for.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_untagged::UntaggedEnumVisitor;

use super::{
    host_pattern::HostPattern,
    manifest::{Asks, Name},
    pattern::PathPattern,
    quantity::Period,
    toml_source::{Check, ValidationError},
};

/// What the operator lets a hook do, if its manifest asks for it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Offer {
    /// A small store of its own.
    pub state: bool,
    /// Workspace files: `true` for the globs that it asks for, or a list that narrows them.
    pub read: ReadOffer,
    /// The argv of each command that the manifest names.
    pub commands: BTreeMap<Name, CommandOffer>,
    /// A line to the person.
    pub notify: bool,
    /// `true` for the hosts that it names, a list of hosts, or `{ hosts, tokens }`.
    pub http: HttpOffer,
    /// Questions to the model of `[model]`.
    pub model: bool,
    /// Changing arguments, results, prompts and answers.
    pub modify: bool,
    /// Being told where known secrets stand.
    pub secrets: bool,
}

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(untagged)]
pub enum ReadOffer {
    AsAsked(bool),
    Only(Vec<PathPattern>),
}

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(untagged)]
pub enum CommandOffer {
    Argv(Vec<String>),
    Table(CommandTable),
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandTable {
    /// The argv. No shell reads it.
    pub run: Vec<String>,
    /// Variables that it inherits, beside `PATH`, `HOME` and the locale.
    #[serde(default)]
    pub env: Vec<String>,
    /// The cap on one run; 10 minutes by default.
    pub timeout: Option<Period>,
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
    /// The hosts; those that the manifest names by default.
    pub hosts: Option<Vec<HostPattern>>,
    /// For a host, the variable whose value is sent to it as a bearer token.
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

// Serde's own untagged enums lose the place and the cause of an error.
impl<'de> Deserialize<'de> for ReadOffer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("true, or a list of globs")
            .bool(|on| Ok(Self::AsAsked(on)))
            .seq(|globs| globs.deserialize().map(Self::Only))
            .deserialize(deserializer)
    }
}

impl<'de> Deserialize<'de> for CommandOffer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("an argv like [\"cargo\", \"test\"]")
            .seq(|argv| argv.deserialize().map(Self::Argv))
            .map(|table| table.deserialize().map(Self::Table))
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

impl CommandOffer {
    pub fn argv(&self) -> &[String] {
        match self {
            Self::Argv(argv) | Self::Table(CommandTable { run: argv, .. }) => argv,
        }
    }
}

impl HttpOffer {
    /// The hosts that the operator wrote out.
    pub fn hosts(&self) -> Option<&[HostPattern]> {
        match self {
            Self::AsAsked(_) => None,
            Self::Only(hosts) => Some(hosts),
            Self::Table(table) => table.hosts.as_deref(),
        }
    }
}

impl Offer {
    /// This offer, and a yes to the rest of what a manifest asks. A manifest cannot give an argv
    /// or a token's variable, so those stay as they are.
    pub fn accepting(mut self, asks: &Asks) -> Self {
        self.state |= asks.state.is_some();
        self.notify |= asks.notify.is_some();
        self.model |= asks.model.is_some();
        self.modify |= asks.modify.is_some();
        self.secrets |= asks.secrets.is_some();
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
            if command.argv().first().is_none_or(String::is_empty) {
                let message = "give the program and its arguments, like [\"cargo\", \"test\"]";
                return Err(ValidationError::at(name, message).under("commands"));
            }
        }
        match self.http.hosts().unwrap_or_default().iter().any(HostPattern::is_placeholder) {
            true => Err(ValidationError::at("http", "`*` cannot be granted; list the hosts")),
            false => Ok(()),
        }
    }
}

/// What a hook may do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    pub state: bool,
    pub read: Option<ReadGrant>,
    pub commands: BTreeMap<Name, CommandGrant>,
    pub notify: bool,
    pub http: Option<HttpGrant>,
    /// The stated purpose.
    pub model: Option<String>,
    pub modify: bool,
    pub secrets: bool,
}

/// A file must match both lists.
#[derive(Clone, Debug, PartialEq)]
pub struct ReadGrant {
    pub asked: Vec<PathPattern>,
    pub offered: Vec<PathPattern>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandGrant {
    pub argv: Vec<String>,
    pub env: Vec<String>,
    pub timeout: Period,
    pub paths: bool,
    pub background: bool,
    /// Where it runs, if not in the workspace's root.
    pub dir: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HttpGrant {
    pub hosts: Vec<HostPattern>,
    pub tokens: BTreeMap<HostPattern, String>,
}

impl Grants {
    /// A program that is given as a relative path lies below `base`. Commands run in `dir`.
    pub fn agreed(asks: &Asks, offer: &Offer, base: &Path, dir: Option<&Path>) -> Self {
        const COMMAND_TIMEOUT: Period = Period(Duration::from_secs(600));
        let read = asks.read.as_ref().and_then(|ask| {
            let offered = match &offer.read {
                ReadOffer::AsAsked(on) => on.then(|| ask.globs.clone())?,
                ReadOffer::Only(globs) => globs.clone(),
            };
            Some(ReadGrant { asked: ask.globs.clone(), offered })
        });
        let commands = asks.commands.iter().filter_map(|(name, ask)| {
            let offered = offer.commands.get(name)?;
            let (env, timeout) = match offered {
                CommandOffer::Argv(_) => (Vec::new(), None),
                CommandOffer::Table(table) => (table.env.clone(), table.timeout),
            };
            let grant = CommandGrant {
                argv: anchored(offered.argv(), base),
                env,
                timeout: timeout.unwrap_or(COMMAND_TIMEOUT),
                paths: ask.paths,
                background: ask.background,
                dir: dir.map(Path::to_owned),
            };
            Some((name.clone(), grant))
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
            commands: commands.collect(),
            notify: offer.notify && asks.notify.is_some(),
            http: http.filter(|grant| !grant.hosts.is_empty()),
            model: asks.model.as_ref().filter(|_| offer.model).map(|ask| ask.why.clone()),
            modify: offer.modify && asks.modify.is_some(),
            secrets: offer.secrets && asks.secrets.is_some(),
        }
    }
}

/// The argv, with a program like `./check.sh` made absolute.
pub fn anchored(argv: &[String], base: &Path) -> Vec<String> {
    let mut argv = argv.to_vec();
    if let Some(program) = argv.first_mut().filter(|program| program.contains('/')) {
        *program = super::action::normalize(&base.join(&program)).to_string_lossy().into_owned();
    }
    argv
}
