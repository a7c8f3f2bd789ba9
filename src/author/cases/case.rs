//! Parses, validates and writes case files. A case has one or more events, fixtures that stand in for grants,
//! and the expected answers.

use std::{fmt, path::Path, str::FromStr};

use anyhow::Context;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use serde_untagged::UntaggedEnumVisitor;

use super::repeat;
use crate::{
    services::fixtures::Fixtures,
    store::file,
    types::{
        answer::{AnswerKind, Failure},
        event::EventKind,
        json, keyword,
        manifest::Name,
        quantity::Period,
        text::ShowPath,
        toml_source::{Check, TomlSource, ValidationError, Version},
    },
};

/// A case, or a step of one. A case with no `[[step]]` is its own only step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Case {
    pub version: Option<Version>,
    #[serde(rename = "use")]
    pub source: Option<String>,
    pub hook: Option<Name>,
    /// Whether an MCP hook runs as a script always does: in the jail, with folders of the case's own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub jail: bool,
    pub timeout: Option<Period>,
    pub after: Option<Period>,
    /// The clock's start time, in milliseconds since the Unix epoch.
    pub clock: Option<u64>,
    pub event: Option<EventKind>,
    pub shell: Option<String>,
    pub json: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<String>,
    pub expect: Option<Expected>,
    /// Whether the hook must ask to skip the agent's permission prompt, or must not.
    pub permit: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "texts")]
    pub says: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "texts")]
    pub lacks: Vec<String>,
    pub value: Option<Value>,
    pub did: Option<Vec<String>>,
    pub max_fuel: Option<u64>,
    pub config: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub with: Map<String, Value>,
    #[serde(skip_serializing_if = "Fixtures::is_empty")]
    pub given: Fixtures,
    #[serde(rename = "step", skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Case>,
}

/// Deserializes either one string or a list of strings.
fn texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    UntaggedEnumVisitor::new()
        .expecting("a string, or a list of them")
        .string(|one| Ok(vec![one.to_owned()]))
        .seq(|many| many.deserialize())
        .deserialize(deserializer)
}

impl Case {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        Self::parse(path, &Self::read(path)?)
    }

    /// Returns the text of a case file.
    pub fn read(path: &Path) -> anyhow::Result<String> {
        // The limit is high because a case that the fuzzer saved may contain an event of the maximum size.
        let bytes = file::read(path, 4 * json::SIZE_LIMIT).with_context(|| path.shown())?;
        crate::types::text::decode(&bytes).map_err(|why| anyhow::anyhow!("{}: {why}", path.shown()))
    }

    /// Parses a case, and expands each step's `shell`, `json` and repeats into its `with`.
    pub fn parse(path: &Path, text: &str) -> anyhow::Result<Self> {
        let mut unlimited = usize::MAX;
        Self::parse_within(path, text, &mut unlimited)
    }

    /// Parses a case whose repeats may come to `room` bytes in all, and takes those bytes from `room`.
    pub fn parse_within(path: &Path, text: &str, room: &mut usize) -> anyhow::Result<Self> {
        let source = TomlSource { path, text };
        let mut case: Self = source.parse()?;
        case.unfold(room).map_err(|error| source.explain(&error))?;
        Ok(case)
    }

    fn unfold(&mut self, room: &mut usize) -> Result<(), ValidationError> {
        if let Some(text) = self.json.take() {
            match json::parse(&text) {
                Ok(Value::Object(fields)) => self.with.extend(fields),
                Ok(_) => return Err(ValidationError::at("json", "give a JSON object")),
                Err(error) => {
                    return Err(ValidationError::at(
                        "json",
                        format!("this is not JSON: {error} of the string"),
                    ));
                }
            }
        }
        let allowed = (2 * json::SIZE_LIMIT).min(*room);
        let mut budget = allowed;
        for value in self.with.values_mut() {
            repeat::unfold(value, &mut budget).map_err(|why| ValidationError::at("with", why))?;
        }
        *room -= allowed - budget;
        if let Some(command) = self.shell.take() {
            self.with.entry("tool").or_insert("test.shell".into());
            self.with.entry("arguments").or_insert(json!({ "command": command }));
            self.with.entry("actions").or_insert(json!([{ "kind": "shell", "command": command }]));
        }
        for (index, step) in self.steps.iter_mut().enumerate() {
            step.unfold(room).map_err(|error| error.under(&index.to_string()).under("step"))?;
        }
        Ok(())
    }

    /// Serializes the case as the text of a case file.
    pub fn to_toml(&self) -> anyhow::Result<String> {
        Ok(toml::to_string(&Self { version: Some(Version), ..self.folded() })?)
    }

    fn folded(&self) -> Self {
        /// Checks whether TOML can represent the value. TOML has no null and no integers from 2^63 up, and
        /// its nesting limit is low.
        fn fits_toml(value: &Value, depth: usize) -> bool {
            match value {
                Value::Null => false,
                Value::Number(number) => number.is_i64() || number.is_f64(),
                Value::Array(items) => depth < 6 && items.iter().all(|item| fits_toml(item, depth + 1)),
                Value::Object(fields) => {
                    depth < 6 && fields.values().all(|field| fits_toml(field, depth + 1))
                }
                _ => true,
            }
        }
        let fields = self.with.iter().map(|(key, value)| (key.clone(), repeat::folded(value)));
        let (with, rest): (Map<_, _>, Map<_, _>) = fields.partition(|(_, value)| fits_toml(value, 0));
        let json = (!rest.is_empty()).then(|| Value::Object(rest).to_string());
        Self { with, json, steps: self.steps.iter().map(Self::folded).collect(), ..self.clone() }
    }

    /// Checks whether this step expects the hook to deny or escalate.
    pub fn expects_a_hold(&self) -> bool {
        matches!(self.expect, Some(Expected::Answer(AnswerKind::Deny | AnswerKind::Escalate)))
    }

    pub fn without_config(self) -> Self {
        Self { config: None, steps: self.steps.into_iter().map(Self::without_config).collect(), ..self }
    }

    pub fn steps(&self) -> &[Self] {
        if self.steps.is_empty() { std::slice::from_ref(self) } else { &self.steps }
    }

    fn check_step(&self) -> Result<(), ValidationError> {
        let Some(event) = self.event else {
            return Err(ValidationError::at(
                "",
                "`event` is missing; add it, like `event = \"pre_tool_call\"`",
            ));
        };
        if self.shell.is_some() && !event.is_tool_call() {
            return Err(ValidationError::at(
                "shell",
                "`shell` goes with pre_tool_call, post_tool_call or permission_request",
            ));
        }
        if self.permit == Some(true) && !event.is_pending_call() {
            return Err(ValidationError::at(
                "permit",
                "`permit` goes with pre_tool_call or permission_request",
            ));
        }
        match self.expect {
            None => Err(ValidationError::at(
                "event",
                "`expect` is missing, so nothing would be checked; add it, like `expect = \"allow\"`",
            )),
            Some(Expected::Answer(answer))
                if answer != AnswerKind::Allow && (answer == AnswerKind::Text) != event.is_lifecycle() =>
            {
                Err(ValidationError::at(
                    "expect",
                    "`stop`, `subagent_stop` and `post_compact` answer `allow` or `text`; other events never answer `text`",
                ))
            }
            Some(_) => self.given.check().map_err(|error| error.under("given")),
        }
    }
}

impl Check for Case {
    fn check(&self) -> Result<(), ValidationError> {
        if self.steps.is_empty() {
            return self.check_step();
        }
        let Self { version, source, hook, jail, timeout, clock, config, given, steps, .. } = self.clone();
        if *self
            != (Self { version, source, hook, jail, timeout, clock, config, given, steps, ..Self::default() })
        {
            let message = "beside [[step]] stand only `use`, `hook`, `jail`, `config`, `timeout`, `clock` and `given`; move the rest into a step";
            return Err(ValidationError::at("step", message));
        }
        self.given.check().map_err(|error| error.under("given"))?;
        for (index, step) in self.steps.iter().enumerate() {
            let checked =
                if step.steps.is_empty() && step.source.is_none() && step.hook.is_none() && !step.jail {
                    step.check_step()
                } else {
                    Err(ValidationError::at(
                        "",
                        "`use`, `hook`, `jail` and [[step]] belong at the top of the case",
                    ))
                };
            checked.map_err(|error| error.under(&index.to_string()).under("step"))?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expected {
    /// Any answer, or an error that the hook reports by itself.
    Any,
    /// Any answer, and no failure.
    NoFailure,
    Answer(AnswerKind),
    Failure(Failure),
}

impl FromStr for Expected {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let any =
            [Self::Any, Self::NoFailure].into_iter().find(|any| keyword::same_word(word, &any.to_string()));
        any.or(word.parse().ok().map(Self::Answer)).or(word.parse().ok().map(Self::Failure)).ok_or_else(
            || {
                let answers = AnswerKind::ALL.iter().map(|answer| answer.name());
                let known: Vec<&str> = answers
                    .chain(Failure::ALL.iter().map(|failure| failure.name()))
                    .chain(["any", "answer"])
                    .collect();
                keyword::unknown("answer", word, &known)
            },
        )
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "any",
            Self::NoFailure => "answer",
            Self::Answer(answer) => answer.name(),
            Self::Failure(failure) => failure.name(),
        })
    }
}

impl Serialize for Expected {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Expected {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        keyword::from_text(deserializer)
    }
}
