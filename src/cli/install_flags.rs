//! Defines the flags that the commands which fetch or install hooks share.

use std::path::PathBuf;

use super::console;
use crate::{
    config::{locations::Locations, managed::is_config},
    install::{fetch::Checks, managed, target::Target, terms::Terms},
    pipeline::host::{Host, Options},
    types::digest::Digest,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct PlaceFlags {
    /// Change your own config instead of the project's
    #[arg(long)]
    pub user: bool,
    /// Change the machine's managed config, as root
    #[arg(long, conflicts_with_all = ["user", "config"])]
    managed: bool,
    /// Change this config [env: HOOKCAGE_CONFIG]
    #[arg(long, value_name = "FILE", conflicts_with = "user")]
    config: Option<PathBuf>,
    /// Accept without asking
    #[arg(long, short)]
    pub yes: bool,
}

impl PlaceFlags {
    pub fn host(&self) -> anyhow::Result<Host> {
        let options = Options { config: self.config.clone(), one_shot: true, ..Options::default() };
        let host = match (self.managed, self.user) {
            (true, _) => return managed::host(),
            (_, true) => {
                Host::at(Locations { home: Locations::home(), config: None, notices: Vec::new() }, options)
            }
            _ => Host::new(options)?,
        };
        // However the managed config is named, its pinned copies belong in its own store.
        let context = host.context();
        if is_config(&context.config.clone().unwrap_or_else(|| context.home.config_file())) {
            managed::host()
        } else {
            Ok(host)
        }
    }

    pub fn targets(&self, host: &Host) -> anyhow::Result<Vec<Target>> {
        if self.user { Ok(vec![Target::own(host.context())?]) } else { Target::all(host.context()) }
    }
}

/// Ends a change to the managed config by making its hooks ready for every user. Returns whether all of them load.
pub async fn prepare_managed(host: &Host) -> anyhow::Result<bool> {
    let errors = managed::prepare(host.context()).await?;
    errors.iter().for_each(|error| console::note(format!("error: {error}")));
    Ok(errors.is_empty())
}

#[derive(clap::Args, Clone)]
#[group(skip)]
pub struct TermFlags {
    /// Refuse a file with any other SHA-256
    #[arg(long, value_name = "HEX")]
    sha256: Option<Digest>,
    /// Require a signature by this minisign key, now and in every update. Give the key or its file
    #[arg(long, value_name = "KEY")]
    key: Option<String>,
    /// Give an argv or a token, or narrow a grant: 'commands.test=cargo test', read=false
    #[arg(long = "grant", value_name = "KEY[=VALUE]")]
    grants: Vec<String>,
    /// Set one of the hook's own settings: max_items=5
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
}

impl From<TermFlags> for Terms {
    fn from(TermFlags { sha256, key, grants, settings }: TermFlags) -> Self {
        Self { sha256, key, grants, settings, unset: Vec::new() }
    }
}

/// The checks of a hook that is only judged, and not installed.
#[derive(clap::Args)]
#[group(skip)]
pub struct CheckFlags {
    /// Refuse a file with any other SHA-256
    #[arg(long, value_name = "HEX")]
    sha256: Option<Digest>,
    /// Refuse a file that this minisign key did not sign. Give the key or its file
    #[arg(long, value_name = "KEY")]
    key: Option<String>,
}

impl CheckFlags {
    pub fn checks(&self) -> anyhow::Result<Checks> {
        Terms { sha256: self.sha256, key: self.key.clone(), ..Terms::default() }.checks(None)
    }

    /// Fails if a flag is given, since a check that is silently skipped would pass for one that was made.
    pub fn refuse(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.sha256.is_none() && self.key.is_none(),
            "--sha256 and --key check a Wasm hook's file or address; give one, or leave them out"
        );
        Ok(())
    }
}
