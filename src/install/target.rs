//! Finds and writes the config that a command changes, together with its lock and, for a project, its trusted
//! copy.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};

use super::{code::Code, dependencies::downloads::Downloads, edit, managed, plugin::store};
use crate::{
    config::{
        entry::HookEntry,
        last_good,
        layer::Layer,
        lock::{self, LockFile, Locked},
        project::{project_paths, workspace_of},
        provenance::Provenance,
        source::{self, Source},
        trust::{self, Trusted, TrustedHook},
    },
    hooks::{
        context::LoadContext,
        hook::{PERMIT_IN_MANAGED, PERMIT_IN_PROJECT},
    },
    platform::untrusted_tree,
    plugin::caches::Caches,
    store::{
        batch::Batch,
        file,
        home::{CONFIG_NAME, Home},
        hook_state::{self, EntryKey, Handover},
    },
    types::{
        keyword,
        manifest::{Asks, Name},
        text::ShowPath,
    },
};

pub struct Target {
    /// The config as it is on disk.
    pub layer: Layer,
    /// A project's trusted copy, if it has one.
    pub trusted: Option<Trusted>,
}

/// An entry as the user saw and accepted it.
pub struct Accepted {
    pub entry: toml::Table,
    /// It is `None` if only the entry changes, and what it runs stays as it is.
    pub code: Option<Code>,
    /// A `run` entry has no pin.
    pub pin: Option<Locked>,
    /// What a project's trusted copy records about the entry.
    pub trusted: TrustedHook,
    /// Whether the file replaces a different hook, and not an earlier version of itself.
    pub is_another_hook: bool,
}

impl Target {
    pub fn open(home: &Home, path: &Path, is_project: bool) -> anyhow::Result<Self> {
        let layer = Layer::with_lock_on_disk(path, file::read_text(path)?.unwrap_or(edit::EMPTY.to_owned()))?;
        if is_project {
            Ok(Self { layer: layer.under_review(), trusted: Trusted::load(home, path)? })
        } else {
            Ok(Self { layer, trusted: None })
        }
    }

    /// Opens the config that was given explicitly, or else the user's own.
    pub fn own(context: &LoadContext) -> anyhow::Result<Self> {
        let given = context.config.as_deref().map(std::path::absolute).transpose()?;
        Self::open(&context.home, &given.unwrap_or_else(|| context.home.config_file()), false)
    }

    /// Returns what this config can grant of that which a hook asks for.
    pub fn grantable(&self, asks: Asks) -> Asks {
        Asks { permit: asks.permit.filter(|_| self.layer.is_own()), ..asks }
    }

    /// Refuses an entry that would get the `permit` grant in any config but the user's own.
    pub fn check_permit(&self, entry: &HookEntry) -> anyhow::Result<()> {
        let is_new = || self.entry(&entry.name()).is_none_or(|(_, old)| !old.offers_permit());
        let why = if self.layer.is_managed() { PERMIT_IN_MANAGED } else { PERMIT_IN_PROJECT };
        ensure!(self.layer.is_own() || !entry.offers_permit() || !is_new(), why);
        Ok(())
    }

    /// Opens the config that a new hook goes into: the project's nearest config, or a new one at its root. An
    /// explicitly given config takes precedence.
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

    /// Opens every config that applies in the current folder, nearest first.
    pub fn all(context: &LoadContext) -> anyhow::Result<Vec<Self>> {
        let mut paths: Vec<PathBuf> = project_paths(&context.home, &[&std::env::current_dir()?]);
        paths.retain(|path| {
            context.config.is_none()
                && (path.exists() || !matches!(Trusted::load(&context.home, path), Ok(None)))
        });
        paths
            .iter()
            .rev()
            .map(|path| Self::open(&context.home, path, true))
            .chain([Self::own(context)])
            .collect()
    }

    /// Returns the index and the entry with this name in the config on disk.
    pub fn entry(&self, name: &str) -> Option<(usize, &HookEntry)> {
        find(&self.layer, name)
    }

    pub fn trusted_hook(&self, name: &Name) -> Option<&TrustedHook> {
        self.trusted.as_ref()?.hooks.get(name)
    }

    /// Checks whether the config, its trusted copy or its lock has this hook.
    pub fn mentions(&self, name: &Name) -> bool {
        self.entry(name).is_some()
            || self.trusted.as_ref().is_some_and(|record| record.hooks.contains_key(name))
            || self.layer.lock.hooks.iter().any(|pin| pin.name == *name)
    }

    /// Parses a project's trusted copy, which runs instead of the config on disk.
    pub fn trusted_layer(&self) -> anyhow::Result<Option<Layer>> {
        self.trusted.as_ref().map(layer_of).transpose()
    }

    /// Writes the entry, or removes it if `accepted` is `None`. In a project's config, only this change
    /// becomes trusted. Returns the updated target.
    pub async fn commit(
        &self,
        home: &Home,
        name: &Name,
        accepted: Option<&Accepted>,
    ) -> anyhow::Result<Self> {
        self.commit_with(home, name, accepted, &Downloads::default()).await
    }

    /// Commits like [`Self::commit`], and also stores the entry's fetched dependencies.
    pub async fn commit_with(
        &self,
        home: &Home,
        name: &Name,
        accepted: Option<&Accepted>,
        downloads: &Downloads,
    ) -> anyhow::Result<Self> {
        let mut batch = Batch::begin(home).await?;
        // Read the config again, because another command may have changed it while the user was being asked.
        let (path, is_project) = (&self.layer.path, self.layer.is_project());
        let now = Self::open(home, path, is_project)?;
        let [before, after] = [self, &now].map(|target| target.entry(name).map(|(_, entry)| entry));
        ensure!(before == after, "the entry `{name}` of {} changed meanwhile; run this again", path.shown());
        now.check_link(home)?;
        if let Some(code) = accepted.and_then(|accepted| accepted.code.as_ref()) {
            code.store(&mut batch, home, &now.layer, downloads.modules.as_deref())?;
            let pin = accepted.and_then(|accepted| accepted.pin.as_ref());
            let fetched = pin.map(|pin| (Source::parse(&pin.source, now.layer.dir()), pin.digest));
            if let Some((source, digest)) =
                fetched.filter(|(source, _)| !matches!(source, Source::Builtin(_)))
            {
                Provenance::new(&source, digest).stage(&mut batch, home)?;
            }
        }
        downloads.stage(&mut batch)?;
        // Users must be able to read a copy before the config names it.
        if now.layer.is_managed() {
            managed::publish()?;
        }
        now.stage_files(&mut batch, name, accepted)?;
        if is_project && (accepted.is_some() || now.trusted.is_some()) {
            batch.private(
                &trust::record_path(home, path),
                &serde_json::to_vec(&now.trusted_after(name, accepted)?)?,
            )?;
        }
        hook_state::commit(batch, home, now.handover(home, name, accepted)?.as_slice())?;
        now.delete_unused(home, name, accepted.is_none()).await?;
        let after = Self::open(home, path, is_project)?;
        if after.layer.is_own() {
            last_good::save(home, &after.layer);
        } else if after.trusted.is_some() {
            trust::stop_ignoring(home, path)?;
        }
        Ok(after)
    }

    /// Deletes the plugins that no config uses after a change to this one, and the dependencies of a removed entry.
    async fn delete_unused(&self, home: &Home, name: &Name, is_removed: bool) -> anyhow::Result<()> {
        let pinned = self.layer.lock.hooks.iter().find(|pin| pin.name == *name).map(|pin| pin.digest);
        let digest = self.trusted_hook(name).and_then(|hook| hook.digest).or(pinned);
        store::sweep(home, digest.filter(|_| is_removed)).await;
        if let Some((_, entry)) = self.entry(name).filter(|_| is_removed) {
            let dir = Caches::of(home, &self.layer, entry).dir;
            file::optional(untrusted_tree::remove(&dir))
                .with_context(|| format!("cannot delete {}", dir.shown()))?;
        }
        Ok(())
    }

    /// Refuses to create a config through a link that leads nowhere, where that would do harm.
    fn check_link(&self, home: &Home) -> anyhow::Result<()> {
        let path = &self.layer.path;
        if path.exists() {
            return Ok(());
        }
        let is_safe = if self.layer.is_project() {
            // A malicious project could otherwise create any file of the user's.
            file::link_target(path).starts_with(self.layer.dir())
        } else {
            // The last good text runs meanwhile, and a new file would end its hooks.
            !last_good::is_dangling(path) || last_good::load(home, path, || Ok(None)).layer.is_none()
        };
        ensure!(is_safe, "{} is a link that leads nowhere; mend the link, or remove it", path.shown());
        Ok(())
    }

    /// Returns what the change does to the entry's stores, or `None` if they must be left alone.
    fn handover(
        &self,
        home: &Home,
        name: &Name,
        accepted: Option<&Accepted>,
    ) -> anyhow::Result<Option<Handover>> {
        if accepted.is_some_and(|accepted| accepted.code.is_none()) {
            return Ok(None);
        }
        let trusted = self.trusted_layer()?;
        let running = if self.layer.is_project() { trusted.as_ref() } else { Some(&self.layer) };
        let from = running.and_then(|layer| running_key(layer, name));
        let to = accepted.map(|accepted| match &accepted.pin {
            Some(pin) => entry_key(&self.layer, name, &pin.source),
            None => process_key(&self.layer, name, "run"),
        });
        // An entry of a `--config` file shares its stores with the same entry of the user's own config.
        let own_path = home.config_file();
        let own = (self.layer.path != own_path).then(|| Self::open(home, &own_path, false).ok()).flatten();
        let in_use = own.and_then(|own| running_key(&own.layer, name));
        let is_shared = in_use.is_some() && (in_use == from || in_use == to);
        let is_same_hook = accepted.is_some_and(|accepted| !accepted.is_another_hook);
        Ok((!is_shared).then_some(Handover { from, to, is_same_hook }))
    }

    /// Adds the new config and lock to the batch. The lock holds both the old and the new pin while the
    /// config changes, so a crash leaves no entry without a pin.
    fn stage_files(&self, batch: &mut Batch, name: &Name, accepted: Option<&Accepted>) -> anyhow::Result<()> {
        let (layer, pin) = (&self.layer, accepted.and_then(|accepted| accepted.pin.as_ref()));
        let final_lock = layer.lock.clone().with(name, pin);
        let mut interim_lock = final_lock.clone();
        let is_replaced = |old: &&Locked| old.name == *name && pin.is_none_or(|pin| pin.source != old.source);
        interim_lock.hooks.extend(layer.lock.hooks.iter().filter(is_replaced).cloned());
        if pin.is_some() && interim_lock != layer.lock {
            stage_lock(batch, layer, &interim_lock)?;
        }
        let text = edited_text(layer, name, accepted.map(|accepted| &accepted.entry))?;
        if text != layer.text {
            let original = file::optional(std::fs::read(&layer.path))?.unwrap_or_default();
            batch.shared(&layer.path, &edit::encoded_like(&original, &text))?;
        }
        if final_lock != interim_lock { stage_lock(batch, layer, &final_lock) } else { Ok(()) }
    }

    /// Returns the trusted copy with only this entry's change applied.
    fn trusted_after(&self, name: &Name, accepted: Option<&Accepted>) -> anyhow::Result<Trusted> {
        let (disk, path) = (&self.layer, &self.layer.path);
        let entry = accepted.map(|accepted| &accepted.entry);
        let base = self.trusted_layer()?.map_or_else(|| Layer::parse(path, edit::EMPTY.to_owned()), Ok)?;
        let (mut text, disk_text) = (edited_text(&base, name, entry)?, edited_text(disk, name, entry)?);
        // If the file on disk differs only in comments or formatting, there is nothing to review, so all of
        // it is trusted.
        if parse_without_version(&text)? == parse_without_version(&disk_text)? {
            text = disk_text;
        }
        let pin = accepted.and_then(|accepted| accepted.pin.as_ref());
        let (pins, on_disk) = (base.lock.with(name, pin), disk.lock.clone().with(name, pin));
        // An entry without a pin makes no lock file.
        let lock =
            if pins == on_disk && on_disk == disk.lock { disk.lock_text.clone() } else { pins.to_toml()? };
        let mut hooks = self.trusted.as_ref().map_or_else(BTreeMap::new, |record| record.hooks.clone());
        hooks.remove(name);
        hooks.extend(accepted.map(|accepted| (name.clone(), accepted.trusted.clone())));
        Ok(Trusted::new(path, text, lock, hooks))
    }

    /// Checks whether a project's config differs from its trusted copy.
    pub fn has_untrusted_changes(&self) -> bool {
        self.trusted.as_ref().is_some_and(|record| !trust::same_text(&record.text, &self.layer.text))
    }
}

/// Parses a trusted copy, to compare it with another version.
pub fn layer_of(record: &Trusted) -> anyhow::Result<Layer> {
    Ok(Layer::parse(&record.path, record.text.clone())?.with_lock(record.lock.clone())?.under_review())
}

pub fn find<'a>(layer: &'a Layer, name: &str) -> Option<(usize, &'a HookEntry)> {
    layer.file.hooks.iter().enumerate().find(|(_, entry)| *entry.name() == *name)
}

/// Returns the key of the stores of an entry of `layer` with this name and `use`.
pub fn entry_key(layer: &Layer, name: &str, source: &str) -> EntryKey {
    let source = Source::parse(source, layer.dir()).unescaped();
    EntryKey::new(name, &source, layer.store_scope())
}

/// Returns the key of the stores of a `run` or an `mcp` entry.
fn process_key(layer: &Layer, name: &str, kind: &str) -> EntryKey {
    EntryKey::new(name, kind, layer.store_scope())
}

/// Returns the key under which the hook with this name has kept its state.
pub fn running_key(layer: &Layer, name: &str) -> Option<EntryKey> {
    let (_, entry) = find(layer, name)?;
    let Some(written) = &entry.source else {
        return Some(process_key(layer, name, if entry.mcp.is_some() { "mcp" } else { "run" }));
    };
    // A file that `use` was edited to name has run at once. An address or a signed hook waits for `update`.
    let waits = |pin: &&Locked| pin.key.is_some() || source::is_remote(written);
    Some(entry_key(
        layer,
        name,
        layer.lock.last_pin_of(entry).filter(waits).map_or(written, |pin| &pin.source),
    ))
}

fn edited_text(layer: &Layer, name: &str, entry: Option<&toml::Table>) -> anyhow::Result<String> {
    let text = match (find(layer, name).map(|(index, _)| index), entry) {
        (index, Some(entry)) => edit::put(&layer.text, index, entry),
        (Some(index), None) => edit::remove(&layer.text, index),
        (None, None) => Ok(layer.text.clone()),
    };
    let mut text = text.with_context(|| format!("cannot edit {}", layer.path.shown()))?;
    // A config with no key at all would be taken for one that is half saved.
    if last_good::is_blank(&text) {
        text.insert_str(0, edit::EMPTY);
    }
    Ok(Layer::parse(&layer.path, text)?.text)
}

fn parse_without_version(text: &str) -> anyhow::Result<toml::Table> {
    let mut table: toml::Table = text.parse()?;
    table.remove("version");
    Ok(table)
}

pub fn stage_lock(batch: &mut Batch, layer: &Layer, lock: &LockFile) -> anyhow::Result<()> {
    let path = lock::path(&layer.path);
    // A malicious project could make the lock a symlink to any of the user's files.
    ensure!(!(layer.is_project() && path.is_symlink()), "{} is a link; make it a plain file", path.shown());
    batch.shared(&path, lock.to_toml()?.as_bytes())
}

/// Returns the error for a hook name that none of these configs has.
pub fn unknown_hook(name: &str, targets: &[Target]) -> anyhow::Error {
    let names: Vec<Name> =
        targets.iter().flat_map(|target| &target.layer.file.hooks).map(|entry| entry.name()).collect();
    if let Some(error) =
        managed::not_yours(name).filter(|_| !targets.iter().any(|target| target.layer.is_managed()))
    {
        error
    } else if names.is_empty() {
        anyhow!("there is no hook here; `hookcage add` installs one")
    } else {
        anyhow!(keyword::unknown("hook", name, &names.iter().map(|name| &**name).collect::<Vec<_>>()))
    }
}
