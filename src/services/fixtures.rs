//! Defines the fixtures that replace real services. They come from a test case or from a recorded call.

use std::{collections::BTreeMap, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_untagged::UntaggedEnumVisitor;

use super::{
    refusal::Reply,
    status::{
        listed::Repository,
        report::{Query, Report},
    },
    world::{Direction, Entries, Output, Page, Progress, Scope},
};
use crate::types::{
    grant_kind::GrantKind,
    keyword,
    quantity::Period,
    toml_source::{Check, ValidationError},
};

/// The wildcard key, which matches any file or command that has no entry of its own.
pub const OTHERS: &str = "*";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Fixtures {
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "services")]
    pub broken: Vec<GrantKind>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "services")]
    pub ungranted: Vec<GrantKind>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, File>,
    /// The target of each symlink, by the symlink's path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub commands: BTreeMap<String, Runs>,
    /// The results of successive polls of each command, which override any started run. The last one repeats.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub polls: BTreeMap<String, Vec<Background>>,
    /// The workspace's revision, which overrides the one computed from `files`.
    pub revision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Repository>,
    /// The replies of `status` that a recorded call got, which override `status`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub status_replies: Vec<RecordedStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub http: Vec<Exchange>,
    pub model: Option<Model>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub state: BTreeMap<Scope, Entries>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcript: Option<Transcript>,
}

/// Reads a list of grants, and refuses those that have no host call to fail.
fn services<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<GrantKind>, D::Error> {
    Ok(Vec::deserialize(deserializer)?.into_iter().map(|Service(kind)| kind).collect())
}

struct Service(GrantKind);

impl<'de> Deserialize<'de> for Service {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        keyword::from_text(deserializer)
    }
}

impl FromStr for Service {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let found = GrantKind::services().find(|kind| keyword::same_word(kind.name(), word));
        let names: Vec<&str> = GrantKind::services().map(GrantKind::name).collect();
        found.map(Self).ok_or_else(|| keyword::unknown("value", word, &names))
    }
}

impl Fixtures {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Merges in the fixtures of a later step, which take precedence over the existing ones.
    pub fn add(&mut self, later: &Self) {
        self.broken.extend(&later.broken);
        self.ungranted.extend(&later.ungranted);
        self.files.extend(later.files.clone());
        self.links.extend(later.links.clone());
        self.commands.extend(later.commands.clone());
        self.polls.extend(later.polls.clone());
        self.revision = later.revision.clone().or(self.revision.take());
        match (&mut self.status, &later.status) {
            (Some(Repository::Listed(own)), Some(Repository::Listed(later))) => own.extend(later.clone()),
            (own, later) => *own = later.clone().or(own.take()),
        }
        self.status_replies.splice(..0, later.status_replies.iter().cloned());
        self.http.splice(..0, later.http.iter().cloned());
        self.model = later.model.clone().or(self.model.take());
        for (scope, entries) in &later.state {
            self.state.entry(*scope).or_default().extend(entries.clone());
        }
        self.secrets.extend(later.secrets.clone());
        self.transcript = later.transcript.clone().or(self.transcript.take());
    }
}

impl Check for Fixtures {
    fn check(&self) -> Result<(), ValidationError> {
        for (path, file) in &self.files {
            if matches!(file, File::Bytes { hex } if hex::decode(hex).is_err()) {
                return Err(ValidationError::at(path, "give pairs of hex digits").under("files"));
            }
        }
        if let Some(Repository::Listed(listing)) = &self.status
            && let Some(path) = listing.keys().find(|path| {
                path.strip_suffix('/').unwrap_or(path).split('/').any(|name| matches!(name, "" | "." | ".."))
            })
        {
            let fix = "give a path relative to the workspace, without `.` or `..`";
            return Err(ValidationError::at(path, fix).under("status"));
        }
        if let Some((name, _)) = self.commands.iter().find(|(_, runs)| runs.0.is_empty()) {
            return Err(
                ValidationError::at(name, "give at least one result, like { status = 0 }").under("commands")
            );
        }
        match self.http.iter().position(|exchange| !(100..1000).contains(&exchange.status.unwrap_or(200))) {
            Some(index) => Err(ValidationError::at("status", "give a status from 100 to 999")
                .under(&index.to_string())
                .under("http")),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum File {
    Text(String),
    Bytes {
        hex: String,
    },
    /// `false` removes a file that an earlier step defined, and `true` is an empty file.
    There(bool),
}

impl File {
    pub fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Text(text) => Some(text.clone().into_bytes()),
            Self::Bytes { hex } => hex::decode(hex).ok(),
            Self::There(there) => there.then(Vec::new),
        }
    }
}

impl<'de> Deserialize<'de> for File {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Hex {
            hex: String,
        }
        UntaggedEnumVisitor::new()
            .expecting("the file's text, { hex = \"…\" }, or false")
            .string(|text| Ok(Self::Text(text.to_owned())))
            .bool(|there| Ok(Self::There(there)))
            .map(|table| table.deserialize().map(|Hex { hex }| Self::Bytes { hex }))
            .deserialize(deserializer)
    }
}

/// The results of successive runs of a command. The last one repeats.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Runs(pub Vec<CommandResult>);

impl<'de> Deserialize<'de> for Runs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("a result like { status = 1, stdout = \"…\" }, or a list of them")
            .map(|one| one.deserialize().map(|one| Self(vec![one])))
            .seq(|many| many.deserialize().map(Self))
            .deserialize(deserializer)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct CommandResult {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub takes: Option<Period>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, tag = "is", rename_all = "snake_case")]
pub enum Background {
    NotStarted,
    Running,
    Finished {
        revision: String,
        #[serde(default)]
        status: i32,
        #[serde(default)]
        stdout: String,
        #[serde(default)]
        stderr: String,
    },
}

impl Background {
    pub fn of(progress: Progress) -> Self {
        match progress {
            Progress::NotStarted => Self::NotStarted,
            Progress::Running => Self::Running,
            Progress::Finished { output: Output { status, stdout, stderr }, revision } => {
                Self::Finished { revision, status: status.unwrap_or(-1), stdout, stderr }
            }
        }
    }

    pub fn into_progress(self) -> Progress {
        match self {
            Self::NotStarted => Progress::NotStarted,
            Self::Running => Progress::Running,
            Self::Finished { revision, status, stdout, stderr } => {
                let status = Some(status).filter(|status| *status >= 0);
                Progress::Finished { output: Output { status, stdout, stderr }, revision }
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exchange {
    pub url: String,
    pub method: Option<String>,
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    pub body: Option<String>,
    pub json: Option<Value>,
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub once: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Model {
    pub provider: Option<String>,
    pub name: Option<String>,
    pub replies: Vec<String>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedStatus {
    pub query: Query,
    pub reply: Reply<Report>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Transcript {
    Text(String),
    /// The pages that a recorded call read. The rest of the transcript is not kept.
    Recorded {
        pages: Vec<RecordedPage>,
    },
    /// `false` is a session without a transcript, and `true` is an empty one.
    There(bool),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedPage {
    pub direction: Direction,
    pub offset: u64,
    pub page: Page,
}

impl<'de> Deserialize<'de> for Transcript {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Recorded {
            pages: Vec<RecordedPage>,
        }
        let line = |record: Value| record.as_str().map_or_else(|| record.to_string(), str::to_owned) + "\n";
        UntaggedEnumVisitor::new()
            .expecting("the transcript's text, a list of its records, or false")
            .string(|text| Ok(Self::Text(text.to_owned())))
            .bool(|there| Ok(Self::There(there)))
            .seq(|list| {
                list.deserialize().map(|list: Vec<Value>| Self::Text(list.into_iter().map(line).collect()))
            })
            .map(|table| table.deserialize().map(|Recorded { pages }| Self::Recorded { pages }))
            .deserialize(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn broken_and_ungranted_take_only_the_service_grants() {
        for list in ["broken", "ungranted"] {
            let parse =
                |grant: &str| serde_json::from_value::<Fixtures>(serde_json::json!({ list: [grant] }));
            for grant in ["state", "read", "status", "commands", "notify", "http", "model", "transcript"] {
                assert!(parse(grant).is_ok(), "{list}: {grant}");
            }
            for grant in ["modify", "secrets"] {
                assert!(parse(grant).is_err(), "{list}: {grant}");
            }
        }
    }
}
