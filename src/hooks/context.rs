//! Defines `LoadContext`, which holds what loading a hook needs: the location of configs and stores, and the
//! Wasm runtime.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use crate::{
    config::{entry::HookEntry, layers::Layers, merged::Overrides},
    store::home::Home,
    wasm::runtime::Runtime,
};

/// The part of a host that loads hooks. Commands that call no hook need nothing else.
pub struct LoadContext {
    pub home: Arc<Home>,
    /// The config that replaces all others, from `--config`.
    pub config: Option<PathBuf>,
    /// The hooks from `--hook`, which run after those of the configs.
    pub extra: Vec<HookEntry>,
    /// Whether the extra hooks get the grants that they ask for.
    pub accept_grants: bool,
    pub overrides: Overrides,
    /// A notice for each environment variable that is ignored.
    pub notices: Vec<String>,
    /// Whether the process handles one event and exits.
    pub one_shot: bool,
    /// Whether each Wasm call records where its fuel goes.
    pub profiles: bool,
    pub runtime: OnceLock<Result<Runtime, String>>,
}

impl LoadContext {
    /// Creates the runtime at first use, so that an event which no Wasm hook takes does not pay for it.
    pub fn runtime(&self) -> Result<&Runtime, String> {
        let make = || Runtime::new(self.home.clone(), !self.one_shot).map_err(|error| format!("{error:#}"));
        self.runtime.get_or_init(make).as_ref().map_err(String::clone)
    }

    /// See [`Runtime::has_loaded_parts`].
    pub fn has_loaded_parts(&self) -> bool {
        matches!(self.runtime.get(), Some(Ok(runtime)) if runtime.has_loaded_parts())
    }

    /// Finds the configs that apply in these folders.
    pub fn layers(&self, dirs: &[&Path]) -> Layers {
        Layers::find(&self.home, self.config.as_deref(), dirs)
    }
}

/// The folders that a job works in.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub workspace: &'a Path,
    /// The configs of these folders and of their parents apply.
    pub dirs: &'a [&'a Path],
}
