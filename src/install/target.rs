//! The config that a command changes, with its lock and, for a project, its trusted copy.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};

use super::edit;
use crate::{
    config::{
        entry::HookEntry,
        layers::{Layer, project_paths, workspace_of},
        lock::{self, LockFile, Locked},
        pin::Pin,
        trust::{self, Trusted, TrustedHook},
    },
    hooks::context::LoadContext,
    store::{
        batch::Batch,
        file,
        home::{CONFIG_NAME, Home},
    },
    types::{keyword, manifest::Name, toml_source::Version},
    wasm::file::HookFile,
};

pub struct Target {
    /// As it is on disk.
    pub layer: Layer,
    /// A project's trusted copy, if it has one.
    pub trusted: Option<Trusted>,
}

/// An entry as the person saw and accepted it.
pub struct Accepted {
    pub entry: toml::Table,
    pub file: HookFile,
    pub pin: Locked,
    /// The project files that its commands name.
    pub files: Vec<Pin>,
}

impl Target {
    fn open(home: &Home, path: &Path, is_project: bool) -> anyhow::Result<Self> {
        let layer =
            Layer::with_lock_on_disk(path, file::read_typed(path)?.unwrap_or(edit::EMPTY.to_owned()))?;
        Ok(match is_project {
            true => Self { layer: layer.under_review(), trusted: Trusted::load(home, path)? },
            false => Self { layer, trusted: None },
        })
    }

    /// The config that was given, or else the user's own.
    pub fn own(context: &LoadContext) -> anyhow::Result<Self> {
        let given = context.config.as_deref().map(std::path::absolute).transpose()?;
        Self::open(&context.home, &given.unwrap_or_else(|| context.home.config_file()), false)
    }

    /// Where a new hook goes: the nearest config of this project, or a new one at its root.
    pub fn nearest(context: &LoadContext) -> anyhow::Result<Self> {
        let (home, cwd) = (&context.home, std::env::current_dir()?);
        let root = workspace_of(home, &cwd);
        let mut paths = project_paths(home, &[&cwd]);
        paths.retain(|path| path.starts_with(&root) && (path.exists() || *path == root.join(CONFIG_NAME)));
        match paths.last().filter(|_| context.config.is_none()) {
            Some(path) => Self::open(home, path, true),
            None => Self::own(context),
        }
    }

    /// Every config that applies here, the nearest first.
    pub fn all(context: &LoadContext) -> anyhow::Result<Vec<Self>> {
        let mut paths: Vec<PathBuf> = project_paths(&context.home, &[&std::env::current_dir()?]);
        paths.retain(|path| {
            context.config.is_none() && (path.exists() || trust::record_path(&context.home, path).exists())
        });
        paths
            .iter()
            .rev()
            .map(|path| Self::open(&context.home, path, true))
            .chain([Self::own(context)])
            .collect()
    }

    /// The entry of this name on disk, with its place.
    pub fn entry(&self, name: &str) -> Option<(usize, &HookEntry)> {
        find(&self.layer, name)
    }

    /// Whether the config, its trusted copy or its lock has this hook.
    pub fn mentions(&self, name: &Name) -> bool {
        self.entry(name).is_some()
            || self.trusted.as_ref().is_some_and(|record| record.hooks.contains_key(name))
            || self.layer.lock.hooks.iter().any(|pin| pin.name == *name)
    }

    /// The config that runs in this one's place, for a project that was trusted.
    pub fn trusted_layer(&self) -> anyhow::Result<Option<Layer>> {
        let parse = |record: &Trusted| {
            Layer::parse(&record.path, record.text.clone())?.with_lock(record.lock.clone())
        };
        self.trusted.as_ref().map(parse).transpose()
    }

    /// Puts the entry in, or with `None` takes it out. Of a project's config, only that change
    /// becomes trusted. Gives the target as it is afterwards.
    pub async fn commit(
        &self,
        home: &Home,
        name: &Name,
        accepted: Option<&Accepted>,
    ) -> anyhow::Result<Self> {
        let mut batch = Batch::begin(home).await?;
        // The question may have stood for long, and another command may have run meanwhile.
        let (path, is_project) = (&self.layer.path, self.layer.is_project());
        let now = Self::open(home, path, is_project)?;
        let [before, after] = [self, &now].map(|target| target.entry(name).map(|(_, entry)| entry));
        ensure!(
            before == after,
            "the entry `{name}` of {} changed meanwhile; run this again",
            path.display()
        );
        if let Some(accepted) = accepted {
            keep(&mut batch, home, &accepted.file)?;
        }
        now.draft_files(&mut batch, name, accepted)?;
        if is_project && (accepted.is_some() || now.trusted.is_some()) {
            batch.private(
                &trust::record_path(home, path),
                &serde_json::to_vec(&now.trusting(name, accepted)?)?,
            )?;
        }
        batch.commit()?;
        Self::open(home, path, is_project)
    }

    /// The lock holds both pins while the config changes, so a crash leaves no entry without one.
    fn draft_files(&self, batch: &mut Batch, name: &Name, accepted: Option<&Accepted>) -> anyhow::Result<()> {
        let (layer, pin) = (&self.layer, accepted.map(|accepted| &accepted.pin));
        let last = layer.lock.clone().with(name, pin);
        let mut both = last.clone();
        let is_replaced = |old: &&Locked| old.name == *name && pin.is_none_or(|pin| pin.source != old.source);
        both.hooks.extend(layer.lock.hooks.iter().filter(is_replaced).cloned());
        if pin.is_some() && both != layer.lock {
            draft_lock(batch, layer, &both)?;
        }
        let text = changed(layer, name, accepted.map(|accepted| &accepted.entry))?;
        if text != layer.text {
            let original = file::optional(std::fs::read(&layer.path))?.unwrap_or_default();
            batch.shared(&layer.path, &edit::encoded_like(&original, &text))?;
        }
        if last != both { draft_lock(batch, layer, &last) } else { Ok(()) }
    }

    fn trusting(&self, name: &Name, accepted: Option<&Accepted>) -> anyhow::Result<Trusted> {
        let (disk, path) = (&self.layer, &self.layer.path);
        let entry = accepted.map(|accepted| &accepted.entry);
        let base = self.trusted_layer()?.map_or_else(|| Layer::parse(path, edit::EMPTY.to_owned()), Ok)?;
        let (mut text, whole) = (changed(&base, name, entry)?, changed(disk, name, entry)?);
        // Where the rest differs only in its comments, there is nothing more to review.
        if meaning(&text)? == meaning(&whole)? {
            text = whole;
        }
        let pin = accepted.map(|accepted| &accepted.pin);
        let (pins, on_disk) = (base.lock.with(name, pin), disk.lock.clone().with(name, pin));
        let lock =
            if pins == on_disk && on_disk == disk.lock { disk.lock_text.clone() } else { pins.to_toml()? };
        let mut hooks = self.trusted.as_ref().map_or_else(BTreeMap::new, |record| record.hooks.clone());
        hooks.remove(name);
        hooks.extend(accepted.map(|accepted| {
            (name.clone(), TrustedHook { digest: Some(accepted.pin.digest), pins: accepted.files.clone() })
        }));
        Ok(Trusted { version: Version, path: path.clone(), text, lock, hooks })
    }

    /// Whether a project's file holds more than was trusted.
    pub fn has_untrusted_rest(&self) -> bool {
        self.trusted.as_ref().is_some_and(|record| !trust::same_text(&record.text, &self.layer.text))
    }
}

pub fn find<'a>(layer: &'a Layer, name: &str) -> Option<(usize, &'a HookEntry)> {
    layer.file.hooks.iter().enumerate().find(|(_, entry)| *entry.name() == *name)
}

fn changed(layer: &Layer, name: &str, entry: Option<&toml::Table>) -> anyhow::Result<String> {
    let text = match (find(layer, name).map(|(index, _)| index), entry) {
        (index, Some(entry)) => edit::put(&layer.text, index, entry),
        (Some(index), None) => edit::remove(&layer.text, index),
        (None, None) => Ok(layer.text.clone()),
    };
    let text = text.with_context(|| format!("cannot edit {}", layer.path.display()))?;
    Ok(Layer::parse(&layer.path, text)?.text)
}

fn meaning(text: &str) -> anyhow::Result<toml::Table> {
    let mut table: toml::Table = text.parse()?;
    table.remove("version");
    Ok(table)
}

pub fn draft_lock(batch: &mut Batch, layer: &Layer, lock: &LockFile) -> anyhow::Result<()> {
    let path = lock::path(&layer.path);
    // A stranger's project could point it at any file of the user's.
    ensure!(!(layer.is_project() && path.is_symlink()), "{} is a link; make it a plain file", path.display());
    batch.shared(&path, lock.to_toml()?.as_bytes())
}

/// Adds the store's copy of a hook to the batch, unless a whole one is there.
pub fn keep(batch: &mut Batch, home: &Home, hook: &HookFile) -> anyhow::Result<()> {
    let (path, bytes) = (trust::blob_path(home, hook.digest), hook.bytes()?);
    match file::read(&path, bytes.len()).is_ok_and(|stored| stored == *bytes) {
        true => Ok(()),
        false => batch.private(&path, &bytes),
    }
}

/// The error for a name that none of these configs has.
pub fn unknown_hook(name: &str, targets: &[Target]) -> anyhow::Error {
    let names: Vec<Name> =
        targets.iter().flat_map(|target| &target.layer.file.hooks).map(|entry| entry.name()).collect();
    match names.is_empty() {
        true => anyhow!("there is no hook here; `hookcage add` installs one"),
        false => {
            anyhow!(keyword::unknown("hook", name, &names.iter().map(|name| &**name).collect::<Vec<_>>()))
        }
    }
}
