//! Defines `Code`, which is what an entry runs as the user was shown it: a Wasm file, a plugin or a script.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::ensure;

use super::{
    fetch::{self, Checks, Fetched},
    plugin::{Plugin, store},
    progress::Progress,
    script_copy::ScriptCopy,
};
use crate::{
    config::{
        entry::HookEntry,
        layer::Layer,
        lock::Locked,
        managed,
        pin::Pin,
        source::Source,
        trust::{self, TrustedHook},
    },
    hooks::{
        context::LoadContext,
        known_manifest::{self, Key},
        set::HookSet,
    },
    script::source::ScriptSource,
    store::{batch::Batch, file, home::Home},
    types::{
        digest::Digest,
        manifest::{Asks, Name},
    },
    wasm::file::HookFile,
};

pub enum Code {
    Wasm(Box<Fetched>),
    Plugin(Box<Plugin>),
    /// A `run` entry. Only a project's own files are copied.
    Script(Option<ScriptCopy>),
}

impl Code {
    /// Fetches what `source` currently holds, and applies `checks` to it.
    pub async fn latest(source: &Source, checks: &Checks, progress: Progress<'_>) -> anyhow::Result<Self> {
        Ok(if source.is_plugin() {
            Self::Plugin(Box::new(Plugin::latest(source, checks, progress).await?))
        } else {
            Self::Wasm(Box::new(fetch::latest(source, checks, progress).await?))
        })
    }

    pub async fn bundled(name: &str) -> anyhow::Result<Self> {
        Self::latest(&Source::Builtin(name.to_owned()), &Checks::default(), &|_, _| {}).await
    }

    /// Returns exactly what is pinned, from the store if it is there and otherwise from `source`.
    pub async fn pinned(
        home: &Home,
        source: &Source,
        pin: &Locked,
        progress: Progress<'_>,
    ) -> anyhow::Result<Self> {
        Ok(if pin.is_plugin {
            Self::Plugin(Box::new(Plugin::pinned(home, source, pin, progress).await?))
        } else {
            let file = fetch::pinned(home, source, pin, progress).await?;
            Self::Wasm(Box::new(Fetched { file, signed: pin.key.clone().zip(pin.signature.clone()) }))
        })
    }

    pub fn file(&self) -> Option<&HookFile> {
        if let Self::Wasm(fetched) = self { Some(&fetched.file) } else { None }
    }

    pub fn plugin(&self) -> Option<&Plugin> {
        if let Self::Plugin(plugin) = self { Some(plugin) } else { None }
    }

    pub fn script_copy(&self) -> Option<&ScriptCopy> {
        if let Self::Script(copy) = self { copy.as_ref() } else { None }
    }

    pub fn digest(&self) -> Option<Digest> {
        self.file().map(|file| file.digest).or(self.plugin().map(|plugin| plugin.digest))
    }

    /// Returns the name that the hook gives itself, or else that of its source.
    pub fn name(&self, source: &Source) -> Name {
        match self {
            Self::Wasm(fetched) => fetched.file.manifest.name.clone(),
            Self::Plugin(plugin) => plugin.name(source),
            Self::Script(_) => source.stem(),
        }
    }

    /// Returns the grants that the hook asks for. Only a Wasm hook can ask.
    pub fn asks(&self) -> Asks {
        self.file().map(|file| file.manifest.grants.clone()).unwrap_or_default()
    }

    pub fn pin(&self, name: &Name, source: &str) -> Option<Locked> {
        match self {
            Self::Wasm(fetched) => Some(fetched.pin(name, source)),
            Self::Plugin(plugin) => Some(plugin.pin(name, source)),
            Self::Script(_) => None,
        }
    }

    pub fn trusted(&self, pins: Vec<Pin>) -> TrustedHook {
        let script = self.script_copy().map(|copy| copy.trusted.clone());
        TrustedHook { digest: self.digest(), pins, is_plugin: self.plugin().is_some(), script }
    }

    /// Checks that the entry gives each option that a plugin requires.
    pub fn check_options(&self, entry: &HookEntry) -> anyhow::Result<()> {
        for key in self.plugin().iter().flat_map(|plugin| &plugin.record.manifest.required) {
            let is_given = entry.config.as_ref().is_some_and(|config| config.contains_key(key));
            ensure!(is_given, "{} needs the option `{key}` in its `config`", entry.name());
        }
        Ok(())
    }

    /// Puts the code into the store. `modules` is the folder of a plugin's fetched packages.
    pub fn store(
        &self,
        batch: &mut Batch,
        home: &Home,
        layer: &Layer,
        modules: Option<&Path>,
    ) -> anyhow::Result<()> {
        match self {
            Self::Wasm(fetched) => stage_hook_file(batch, home, &fetched.file),
            Self::Plugin(plugin) => {
                if !layer.is_project() {
                    store::note_user(home, &layer.path)?;
                }
                store::put(home, &plugin.tree, &plugin.record, modules)
            }
            Self::Script(copy) => copy.iter().try_for_each(|copy| copy.store(home)),
        }
    }
}

/// Returns the hooks that a config would run with this code, none of which need be stored yet.
pub fn hooks_for_review<'a>(
    context: &LoadContext,
    layer: &Arc<Layer>,
    code_of: impl Fn(&Name) -> Option<&'a Code>,
) -> HookSet {
    let (mut files, mut scripts) = (BTreeMap::new(), BTreeMap::new());
    for entry in &layer.file.hooks {
        let name = entry.name();
        match code_of(&name) {
            Some(Code::Wasm(fetched)) => files.extend([(name, fetched.file.clone())]),
            Some(Code::Plugin(plugin)) => scripts.extend([(name, plugin.source.clone())]),
            Some(Code::Script(_)) => scripts.extend([(name, ScriptSource::of_entry(entry))]),
            None => {}
        }
    }
    HookSet::for_review(context, layer.clone(), &files, &scripts)
}

/// Adds the store's copy of a Wasm hook to the batch, unless an intact copy is already stored.
pub fn stage_hook_file(batch: &mut Batch, home: &Home, hook: &HookFile) -> anyhow::Result<()> {
    let (path, bytes) = (trust::blob_path(home, hook.digest), hook.bytes()?);
    if let Some((path, record)) = known_manifest::unsaved(home, &Key::Pinned(hook.digest), hook) {
        batch.private(&path, &serde_json::to_vec(&record)?)?;
    }
    let is_stored = file::read(&path, bytes.len()).is_ok_and(|stored| stored == *bytes);
    match is_stored {
        true => Ok(()),
        false if *home == managed::store() => batch.shared(&path, &bytes),
        false => batch.private(&path, &bytes),
    }
}
