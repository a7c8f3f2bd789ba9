//! Reads settings from environment variables. Each setting can have any of three prefixes.

use std::{fmt::Display, str::FromStr};

use anyhow::anyhow;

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
