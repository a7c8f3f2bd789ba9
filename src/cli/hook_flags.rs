//! The flags that say which hooks run.

use std::path::PathBuf;

use anyhow::{anyhow, ensure};

use crate::{
    pipeline::host::Options,
    types::{grant::Offer, toml_source::TomlSource},
};

#[derive(clap::Args, Debug, Default)]
#[command(next_help_heading = "Hooks")]
#[group(skip)]
pub struct HookFlags {
    /// Use this config, trusted as given, in place of the user's and the project's [env: HOOKCAGE_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Add a hook, with no grants: a .wasm file or builtin:NAME
    #[arg(long = "hook", value_name = "FILE")]
    hooks: Vec<String>,
    /// Give each --hook the grants that it asks for, but for argvs and tokens
    #[arg(long)]
    accept_grants: bool,
    /// Grant something to each --hook that asks: state, 'commands.test=cargo test', 'http=["example.com"]'
    #[arg(long = "grant", value_name = "KEY[=VALUE]")]
    grants: Vec<String>,
}

impl HookFlags {
    pub fn of_config(config: Option<PathBuf>) -> Self {
        Self { config, ..Self::default() }
    }

    pub fn options(self) -> anyhow::Result<Options> {
        ensure!(
            self.grants.is_empty() || !self.hooks.is_empty(),
            "--grant goes with --hook; a config's hooks have `grant`"
        );
        let offer =
            if self.grants.is_empty() { Offer::default() } else { offer(&grant_lines(&self.grants)?)? };
        Ok(Options {
            config: self.config,
            hooks: self.hooks,
            accept_grants: self.accept_grants,
            offer,
            ..Options::default()
        })
    }
}

/// `--grant` flags, as the lines of a `grant` table.
pub fn grant_lines(flags: &[String]) -> anyhow::Result<String> {
    let line = |flag: &String| {
        let (key, value) =
            flag.split_once('=').map_or((flag.trim(), "true"), |(key, value)| (key.trim(), value.trim()));
        // Beside a flag for one of its keys, the short form becomes a key of that table too.
        let has_keys = flags.iter().any(|other| other.trim().starts_with(&format!("{key}.")));
        let key = &match key {
            "http" if has_keys && value == "true" => return Ok(String::new()),
            "http" if has_keys => "http.hosts".to_owned(),
            _ if has_keys && key.starts_with("commands.") && flag.contains('=') => format!("{key}.run"),
            _ => key.to_owned(),
        };
        let is_toml = value.starts_with('[')
            || value.starts_with('{') && key != "read"
            || !key.contains('.') && matches!(value, "true" | "false");
        let value = match key.split('.').collect::<Vec<_>>()[..] {
            _ if is_toml => value.to_owned(),
            ["commands", _] if !flag.contains('=') => {
                return Err(anyhow!("--grant {flag} needs an argv: '{flag}=make test'"));
            }
            ["commands", _] | ["commands", _, "run"] => {
                toml::Value::from(shell_words::split(value).map_err(|why| anyhow!("--grant {flag}: {why}"))?)
                    .to_string()
            }
            ["read" | "http"] | [.., "hosts" | "env"] => toml::Value::from(items(value)).to_string(),
            _ => toml::Value::from(value).to_string(),
        };
        // A host's name has dots of its own.
        let key = match key.strip_prefix("http.tokens.") {
            Some(host) => format!("http.tokens.{}", toml::Value::from(host.trim_matches('"'))),
            None => key.to_owned(),
        };
        Ok(format!("{key} = {value}\n"))
    };
    flags.iter().map(line).collect()
}

/// Splits at the commas that are not inside a glob's braces.
fn items(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let divides = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    list.split(divides).map(str::trim).collect()
}

pub fn offer(lines: &str) -> anyhow::Result<Offer> {
    TomlSource { path: "--grant".as_ref(), text: lines }.parse()
}
