//! Parses and matches globs over names and over workspace paths.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A case-insensitive glob over names.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct NamePattern(pub String);

impl NamePattern {
    pub fn matches(&self, name: &str) -> bool {
        // Compiling a glob costs more than a hook call, and most patterns do not need it.
        if needs_compiling(&self.0) {
            compile(&self.0).is_ok_and(|glob| glob.compile_matcher().is_match(name))
        } else {
            wildmatch::WildMatch::new_case_insensitive(&self.0).matches(name)
        }
    }
}

fn needs_compiling(pattern: &str) -> bool {
    pattern.contains(['[', '{', '\\'])
}

fn compile(pattern: &str) -> Result<globset::Glob, globset::Error> {
    globset::GlobBuilder::new(pattern).case_insensitive(true).build()
}

/// Rejects a glob that is empty, or too long or too nested to compile safely.
fn check_size(pattern: &str) -> Result<(), String> {
    if pattern.is_empty() || pattern.len() > 256 || pattern.matches('{').count() > 8 {
        Err("a glob has 1 to 256 bytes and at most 8 `{`; split it into several".to_owned())
    } else {
        Ok(())
    }
}

impl FromStr for NamePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        check_size(text)?;
        if needs_compiling(text) {
            compile(text).map_err(|error| error.to_string())?;
        }
        Ok(Self(text.to_owned()))
    }
}

impl<'de> Deserialize<'de> for NamePattern {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::keyword::from_text(deserializer)
    }
}

/// A case-insensitive glob over paths inside the workspace. `*` does not match `/`, but `**` does.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct PathPattern(String);

impl PathPattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn compile(&self) -> Result<globset::Glob, globset::Error> {
        globset::GlobBuilder::new(&self.0).case_insensitive(true).literal_separator(true).build()
    }
}

impl FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        check_size(text)?;
        if text.starts_with(['/', '~']) || text.split('/').any(|part| part == "..") {
            return Err(format!("`{text}` leaves the workspace; write a glob like \"src/**/*.rs\""));
        }
        let pattern = Self(text.trim_start_matches("./").to_owned());
        if needs_compiling(text) || text.contains('}') {
            pattern.compile().map_err(|error| error.to_string())?;
        }
        Ok(pattern)
    }
}

impl<'de> Deserialize<'de> for PathPattern {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::keyword::from_text(deserializer)
    }
}
