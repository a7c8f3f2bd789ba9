//! Defines a hook's manifest. Authors write it as `hook.toml`, and a component carries it in a custom
//! section.

use std::{collections::BTreeMap, fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_untagged::UntaggedEnumVisitor;

use super::{
    answer::AnswerKind,
    event::EventKind,
    failure_rule::{self, OnFailure},
    host_pattern::HostPattern,
    matcher::Match,
    pattern::PathPattern,
    quantity::Period,
    schema::ConfigSchema,
    text,
    toml_source::{Check, ValidationError, Version},
};

/// The name of the top-level custom section that holds the manifest, as JSON.
pub const SECTION: &str = "hookcage:manifest";

const SECTION_LIMIT: usize = 64 * 1024;

/// The most bytes of a suggested argv. The person must be able to read all of it.
const SUGGESTION_LIMIT: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The version of the manifest format. The hook's own version is in `version`.
    #[serde(default)]
    pub format: Version,
    pub name: Name,
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub authors: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    pub events: Vec<EventKind>,
    #[serde(default, rename = "match")]
    pub matcher: Match,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decisions: Option<EscalateOnly>,
    /// The time limit for an entry that sets none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Period>,
    /// The failure rule for an entry that sets none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_timeout: Option<OnFailure>,
    /// The base fuel for an entry that sets none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel: Option<u64>,
    /// The grants that the hook cannot work without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<Requirement>,
    #[serde(default)]
    pub grants: Asks,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<ConfigSchema>,
}

impl Manifest {
    /// Returns the manifest for a component that has none. It asks for no grants, and `events` should be all
    /// the events that the component exports.
    pub fn implied(name: Name, events: Vec<EventKind>) -> Self {
        Self {
            format: Version,
            name,
            version: String::new(),
            description: String::new(),
            license: None,
            authors: Vec::new(),
            repository: None,
            events,
            matcher: Match::default(),
            decisions: None,
            timeout: None,
            on_timeout: None,
            fuel: None,
            requires: Vec::new(),
            grants: Asks::default(),
            config: None,
        }
    }

    /// Parses a component's manifest. An error says what is wrong with it and how to fix that.
    pub fn from_section(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > SECTION_LIMIT {
            return Err(
                "its manifest is larger than 64 KiB; shorten hook.toml, and run `hookcage build`".to_owned()
            );
        }
        let manifest: Self = serde_json::from_slice(bytes).map_err(|error| explain(bytes, &error))?;
        manifest.check().map_err(|error| not_accepted(&error.message))?;
        Ok(manifest)
    }
}

/// Explains why a section is no manifest. `build` embeds only names that it knows, so a name that this release
/// does not know is from a later one.
fn explain(section: &[u8], error: &serde_json::Error) -> String {
    let Ok(json) = serde_json::from_slice::<serde_json::Value>(section) else {
        return format!("its manifest is damaged ({error}); download it again, or run `hookcage build`");
    };
    let needs_newer =
        |what| format!("its manifest has {what}, which is from a newer release; upgrade hookcage");
    // A later format may have any keys, so its number is the better reason.
    if let Some(format) = json["format"].as_u64().filter(|format| *format > u64::from(Version)) {
        return needs_newer(format!("format {format}"));
    }
    let message = error.to_string();
    for (start, what) in [("unknown field `", "key"), ("unknown value `", "value")] {
        if let Some((name, _)) = message.strip_prefix(start).and_then(|rest| rest.split_once('`')) {
            return needs_newer(format!("the {what} `{}`", text::clip(name, 80)));
        }
    }
    not_accepted(&message)
}

/// A later release may allow what this one does not, or the manifest may not be from `build` at all.
fn not_accepted(why: &str) -> String {
    format!("its manifest cannot be used: {why}. If `hookcage build` made it, upgrade hookcage")
}

impl Check for Manifest {
    fn check(&self) -> Result<(), ValidationError> {
        if self.events.is_empty() {
            return Err(ValidationError::at("events", "name at least one event, like [\"pre_tool_call\"]"));
        }
        if self.matcher.has_empty_list() {
            return Err(ValidationError::at(
                "match",
                "an empty list matches nothing; leave it out to match all",
            ));
        }
        if self.fuel == Some(0) {
            return Err(ValidationError::at("fuel", "a hook needs some fuel; leave it out for the default"));
        }
        failure_rule::check(self.timeout, self.on_timeout, &self.events, self.decisions.is_some())?;
        for (name, command) in &self.grants.commands {
            command.check().map_err(|error| error.under(name).under("commands").under("grants"))?;
        }
        for requirement in &self.requires {
            requirement.check(&self.grants)?;
        }
        match &self.config {
            Some(schema) => schema.check().map_err(|error| error.under("config")),
            None => Ok(()),
        }
    }
}

/// The names of grants, like `state` or `commands.test`, of which a hook needs at least one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Requirement(pub Vec<String>);

impl<'de> Deserialize<'de> for Requirement {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("a grant's name, or a list of names of which one is enough")
            .string(|name| Ok(Self(vec![name.to_owned()])))
            .seq(|names| names.deserialize().map(Self))
            .deserialize(deserializer)
    }
}

impl Requirement {
    fn check(&self, asks: &Asks) -> Result<(), ValidationError> {
        if self.0.is_empty() {
            return Err(ValidationError::at("requires", "an empty list can never be met; leave it out"));
        }
        let asked = serde_json::to_value(asks).unwrap_or_default();
        let is_asked = |name: &str| match name.strip_prefix("commands.") {
            Some(command) => asks.commands.contains_key(command),
            None => name != "commands" && asked.get(name).is_some(),
        };
        let Some(name) = self.0.iter().find(|name| !is_asked(name)) else { return Ok(()) };
        let message = format!(
            "`{}` is not a key under `grants`; name one that is, like \"state\" or \"commands.test\"",
            text::clip(name, 80)
        );
        Err(ValidationError::at("requires", message))
    }
}

/// The grants that a hook asks for, each with its reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Asks {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Ask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read: Option<ReadAsk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Ask>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub commands: BTreeMap<Name, CommandAsk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notify: Option<Ask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpAsk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Ask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modify: Option<Ask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permit: Option<Ask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Ask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript: Option<Ask>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    pub why: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadAsk {
    pub why: String,
    pub globs: Vec<PathPattern>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandAsk {
    pub why: String,
    /// Whether the hook appends workspace paths to the argv.
    #[serde(default)]
    pub paths: bool,
    /// Whether the command changes the files at those paths, so that it must work on copies.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rewrites: bool,
    /// Whether the hook runs the command in the background, so that it outlives the hook call.
    #[serde(default)]
    pub background: bool,
    /// The argv that `add` proposes if the user gives none. It has no effect until it is in the user's config.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggest: Option<Vec<String>>,
}

impl CommandAsk {
    fn check(&self) -> Result<(), ValidationError> {
        let Some(argv) = &self.suggest else { return Ok(()) };
        let message = if argv.first().is_none_or(String::is_empty) {
            "give the program and its arguments, like [\"cargo\", \"test\"]"
        } else if argv.iter().map(|word| word.len() + 1).sum::<usize>() > SUGGESTION_LIMIT {
            "it has more than 500 bytes, which is too long to review; shorten it"
        } else if argv.iter().any(|word| word.contains(text::is_control_or_bidi)) {
            "it has a line break or another control character, which cannot be shown; remove that"
        } else {
            return Ok(());
        };
        Err(ValidationError::at("suggest", message))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpAsk {
    pub why: String,
    pub hosts: Vec<HostPattern>,
    /// A description of the kind of token that the hook can use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// A name of 1 to 64 letters, digits, `-`, `_` or `.`, so that it is safe in file names and messages.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Name(String);

impl Name {
    const LIMIT: usize = 64;

    fn allows(c: char) -> bool {
        c.is_alphanumeric() || "-_.".contains(c)
    }

    /// Converts any text, such as a file stem, to the closest valid name.
    pub fn lossy(text: &str) -> Self {
        let kept = text.trim_start_matches('.').chars().take(Self::LIMIT);
        let name: String = kept.map(|c| if Self::allows(c) { c } else { '-' }).collect();
        Self(if name.is_empty() { "hook".to_owned() } else { name })
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = Self::lossy(text);
        if name.0 == text {
            Ok(name)
        } else {
            Err(format!("a name has 1 to 64 letters, digits, `-`, `_` or `.`; try \"{name}\""))
        }
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::keyword::from_text(deserializer)
    }
}

/// The list `["allow", "escalate"]`, which is the only value that `decisions` accepts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<AnswerKind>", into = "Vec<AnswerKind>")]
pub struct EscalateOnly;

impl TryFrom<Vec<AnswerKind>> for EscalateOnly {
    type Error = &'static str;

    fn try_from(list: Vec<AnswerKind>) -> Result<Self, Self::Error> {
        use AnswerKind::{Allow, Escalate};
        match list[..] {
            [Allow, Escalate] | [Escalate, Allow] => Ok(Self),
            _ => Err("the only list allowed is [\"allow\", \"escalate\"]; leave it out for all decisions"),
        }
    }
}

impl From<EscalateOnly> for Vec<AnswerKind> {
    fn from(_: EscalateOnly) -> Self {
        vec![AnswerKind::Allow, AnswerKind::Escalate]
    }
}
