//! Reads settings from environment variables. Each setting can have any of three prefixes.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

use anyhow::anyhow;

use super::managed;
use crate::types::{
    failure_rule::LIFECYCLE_TIMEOUT_LIMIT,
    text::{clip, one_line},
};

/// The prefixes in order of precedence. The first is the documented one.
const PREFIXES: [&str; 3] = ["HOOKCAGE_", "BUZZ_AGENT_", "SPROUT_AGENT_"];

/// Returns the value of the variable with exactly this name. A blank value counts as unset.
pub fn plain(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Returns the full name and the value of the first variable that is set, in the order of `PREFIXES`.
fn find(suffix: &str) -> Option<(String, String)> {
    let mut names = PREFIXES.iter().map(|prefix| format!("{prefix}{suffix}"));
    names.find_map(|name| plain(&name).map(|value| (name, value)))
}

pub fn text(suffix: &str) -> Option<String> {
    find(suffix).map(|(_, value)| value)
}

pub fn parsed<T: FromStr<Err: Display>>(suffix: &str) -> anyhow::Result<Option<T>> {
    let parse =
        |(name, value): (String, String)| value.trim().parse().map_err(|why| anyhow!("{name}: {why}"));
    find(suffix).map(parse).transpose()
}

pub fn number(suffix: &str) -> anyhow::Result<Option<u32>> {
    let parse = |(name, value): (String, String)| {
        let wrong = |_| anyhow!("{name} is `{value}`; set it to a whole number from 0 to {}", u32::MAX);
        value.trim().parse().map_err(wrong)
    };
    find(suffix).map(parse).transpose()
}

pub fn flag(suffix: &str) -> anyhow::Result<bool> {
    let Some((name, value)) = find(suffix) else { return Ok(false) };
    match value.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(anyhow!("{name} is `{value}`; set it to 1 or 0")),
    }
}

/// A variable that sets one of the limits on hooks. A wrong value must not stop hooks from running, so it
/// counts as unset, and [`limit_notices`] reports it.
pub struct Limit {
    suffix: &'static str,
    range: RangeInclusive<u32>,
}

pub const HOOK_TIMEOUT_MS: Limit =
    Limit { suffix: "HOOK_TIMEOUT_MS", range: 1..=LIFECYCLE_TIMEOUT_LIMIT.as_millis() as u32 };
pub const STOP_MAX_REJECTIONS: Limit = Limit { suffix: "STOP_MAX_REJECTIONS", range: 0..=u32::MAX };
pub const COMPILE_TIMEOUT_SECS: Limit = Limit { suffix: "COMPILE_TIMEOUT_SECS", range: 1..=86_400 };
pub const MCP_INIT_TIMEOUT_SECS: Limit = Limit { suffix: "MCP_INIT_TIMEOUT_SECS", range: 1..=86_400 };

impl Limit {
    pub fn get(&self) -> Option<u32> {
        self.parse(&text(self.suffix)?)
    }

    /// Returns the limit, or `default`. On a managed machine the variable can only raise it, since a managed hook could
    /// otherwise be kept from starting.
    pub fn or(&self, default: u64) -> u64 {
        self.get().map(u64::from).filter(|given| *given >= default || !managed::exists()).unwrap_or(default)
    }

    fn parse(&self, value: &str) -> Option<u32> {
        value.trim().parse().ok().filter(|number| self.range.contains(number))
    }

    fn notice(&self) -> Option<String> {
        let (name, value) = find(self.suffix).filter(|(_, value)| self.parse(value).is_none())?;
        let (value, least, most) = (one_line(&clip(&value, 100)), self.range.start(), self.range.end());
        Some(format!(
            "{name} is `{value}`, so the default is used. Set it to a whole number from {least} to {most}."
        ))
    }
}

/// Returns a notice for each [`Limit`] that has a wrong value.
pub fn limit_notices() -> Vec<String> {
    [HOOK_TIMEOUT_MS, STOP_MAX_REJECTIONS, COMPILE_TIMEOUT_SECS, MCP_INIT_TIMEOUT_SECS]
        .iter()
        .filter_map(Limit::notice)
        .collect()
}
