//! Plans and commits `trust`: prepares a project's config for review, and stores the copies that then run.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::bail;

use super::{
    change::{Change, Release},
    fetch::{self, Checks},
    key_rule,
    progress::StartProgress,
    target,
};
use crate::{
    config::{
        entry::HookEntry,
        layer::Layer,
        layers::Layers,
        lock::{self, LockFile},
        pin::Pin,
        project::{project_paths, real_path},
        source::Source,
        trust::{self, Trusted, TrustedHook},
    },
    hooks::{
        context::{LoadContext, Site},
        hook::Hook,
        set::HookSet,
    },
    store::{
        batch::Batch,
        home::{CONFIG_NAME, Home},
        hook_state::{self, Handover},
    },
    types::{manifest::Name, text::ShowPath},
    wasm::file::HookFile,
};

/// Returns the configs that `trust` acts on: the one at `given`, or each from the root down to the current
/// folder.
pub fn config_paths(home: &Home, given: Option<&Path>) -> std::io::Result<Vec<PathBuf>> {
    Ok(match given {
        Some(path) if path.ends_with(CONFIG_NAME) => vec![real_path(&path.join("..")).join(CONFIG_NAME)],
        Some(path) => vec![real_path(path).join(CONFIG_NAME)],
        None => project_paths(home, &[&std::env::current_dir()?]),
    })
}

/// Downloads and stores an entry's pinned file, if the store lacks it, as it does on a new machine.
pub async fn restore(
    home: &Home,
    layer: &Layer,
    entry: &HookEntry,
    start_progress: StartProgress,
) -> anyhow::Result<Option<HookFile>> {
    let Some((source, pin)) = source_of(entry, layer).zip(layer.lock.pin_of(entry)) else { return Ok(None) };
    if HookFile::stored(home, &source, pin.digest).is_some() {
        return Ok(None);
    }
    let file = fetch::pinned(home, &source, pin, &start_progress(&source)).await?;
    let mut batch = Batch::begin(home).await?;
    target::stage_hook_file(&mut batch, home, &file)?;
    batch.commit().map(|()| Some(file))
}

/// A project's config as it was read before the user was asked. A commit stores exactly this, even if the
/// files have changed since.
pub struct Review {
    pub layer: Arc<Layer>,
    /// The config's lock, with a pin for each hook that was downloaded.
    pub lock: LockFile,
    /// One hook for each entry, in order.
    pub hooks: Vec<Arc<Hook>>,
    pub record: Trusted,
    /// What was trusted before.
    pub earlier: Option<Trusted>,
    /// The ways in which each hook may guard less than the trusted version did.
    pub weakened: BTreeMap<Name, Vec<String>>,
    /// Whether an installed hook is among the weakened ones, which `--yes` alone must not accept.
    pub needs_consent: bool,
    handovers: Vec<Handover>,
}

impl Review {
    pub async fn plan(
        context: &LoadContext,
        layer: Layer,
        start_progress: StartProgress,
    ) -> anyhow::Result<Self> {
        let (home, layer) = (&context.home, Arc::new(layer.under_review()));
        let earlier = Trusted::load(home, &layer.path).ok().flatten();
        let earlier_lock =
            LockFile::parse(&layer.path, earlier.as_ref().map_or("", |earlier| &earlier.lock))?;
        let (files, lock) = fetch_all(home, &layer, &earlier_lock, start_progress).await?;
        let hook_set = HookSet::for_review(context, layer.clone(), &files);
        if let Some(error) = hook_set.load_errors().first() {
            bail!("{error}");
        }
        let mut hooks = BTreeMap::new();
        for (entry, hook) in layer.file.hooks.iter().zip(&hook_set.hooks) {
            let pins = Pin::all(entry, layer.dir())?;
            hooks.insert(entry.name(), TrustedHook { digest: hook.digest(), pins });
        }
        let lock_text = if lock == layer.lock { layer.lock_text.clone() } else { lock.to_toml()? };
        let record = Trusted::new(&layer.path, layer.text.clone(), lock_text, hooks);
        let (weakened, needs_consent, handovers) = Default::default();
        let mut review =
            Self { layer, lock, hooks: hook_set.hooks, record, earlier, weakened, needs_consent, handovers };
        review.compare_with_trusted(home);
        Ok(review)
    }

    /// Compares each hook with the trusted one of the same name, as `update` would.
    fn compare_with_trusted(&mut self, home: &Home) {
        let Some(earlier) = &self.earlier else { return };
        let Ok(trusted) = target::layer_of(earlier) else { return };
        for (entry, hook) in self.layer.file.hooks.iter().zip(&self.hooks) {
            let name = entry.name();
            let Some((_, old_entry)) = target::find(&trusted, &name) else { continue };
            let Some(old_source) = &old_entry.source else { continue };
            let (old_pin, pin) = (trusted.lock.pin_of(old_entry), self.lock.pin_of(entry));
            let old_digest = earlier.hooks.get(&name).and_then(|hook| hook.digest);
            // A bundled hook runs as this binary has it, whatever was trusted.
            let is_same_bundled = entry.source == old_entry.source && source_of(entry, &self.layer).is_none();
            let old_source = Source::parse(old_source, trusted.dir());
            let old = old_digest.and_then(|digest| HookFile::stored(home, &old_source, digest));
            let mut change = Change::default();
            match (&old, hook.backend.file()) {
                _ if is_same_bundled || old_digest == hook.digest() => {}
                (Some(old), Some(new)) => {
                    change = Change::between(
                        Some(Release {
                            file: old,
                            signature: old_pin.and_then(|pin| pin.signature.as_deref()),
                        }),
                        Release { file: new, signature: pin.and_then(|pin| pin.signature.as_deref()) },
                    );
                }
                (None, Some(_)) => {
                    change.weakened.push("the trusted version is not at hand to compare".into())
                }
                (_, None) => change.weakened.push("it is another hook, and no longer a Wasm one".into()),
            }
            if old_pin.is_some_and(|pin| pin.key.is_some()) && pin.is_none_or(|pin| pin.key.is_none()) {
                change.weakened.push("it is no longer signed".into());
            }
            self.handovers.push(Handover {
                from: target::running_key(&trusted, &name),
                to: entry.source.as_ref().map(|source| target::entry_key(&self.layer, &name, source)),
                is_same_hook: !change.is_another_hook,
            });
            self.needs_consent |= old_pin.is_some() && !change.weakened.is_empty();
            self.weakened.insert(name, change.weakened);
        }
    }

    /// Checks whether anything differs from what is already trusted.
    pub fn is_new(&self) -> bool {
        self.earlier.as_ref().is_none_or(|earlier| !earlier.is_equivalent(&self.record))
    }

    /// Stores the copies. Returns a notice for each pinned file that differs on disk from its copy.
    pub async fn commit(&self, context: &LoadContext) -> anyhow::Result<Vec<String>> {
        let (home, layer) = (&context.home, &self.layer);
        // The hook files are written first, so that the trust record never names a missing file.
        let mut batch = Batch::begin(home).await?;
        for file in self.hooks.iter().filter_map(|hook| hook.backend.file()) {
            target::stage_hook_file(&mut batch, home, file)?;
        }
        if self.lock != layer.lock {
            target::stage_lock(&mut batch, layer, &self.lock)?;
        }
        batch.private(&trust::record_path(home, &layer.path), &serde_json::to_vec(&self.record)?)?;
        hook_state::commit(batch, home, &self.handovers)?;
        trust::stop_ignoring(home, &layer.path)?;
        let site = Site { workspace: layer.dir(), dirs: &[layer.dir()] };
        let mut layers = Layers::find(home, None, site.dirs).layers;
        layers.retain(|found| found.path == layer.path);
        Ok(HookSet::of(context, Layers { layers, ..Layers::default() }, site).notices)
    }
}

/// Returns the source of an entry's file, or `None` for a bundled hook or an MCP hook.
fn source_of(entry: &HookEntry, layer: &Layer) -> Option<Source> {
    Some(Source::parse(entry.source.as_ref()?, layer.dir()))
        .filter(|source| !matches!(source, Source::Builtin(_)))
}

/// Gets the file of each entry that is pinned or has an address. Returns them with a lock that pins them all.
async fn fetch_all(
    home: &Home,
    layer: &Layer,
    earlier: &LockFile,
    start_progress: StartProgress,
) -> anyhow::Result<(BTreeMap<Name, HookFile>, LockFile)> {
    let (mut files, mut lock) = (BTreeMap::new(), layer.lock.clone());
    for entry in &layer.file.hooks {
        let Some((source, written)) = source_of(entry, layer).zip(entry.source.as_ref()) else { continue };
        let name = entry.name();
        let key = key_rule::pinned([earlier, &layer.lock], &name, written);
        let file = match layer.lock.pin_of(entry) {
            Some(pin) => {
                if let Err(key) = key_rule::check_unchanged(key, pin.key.as_ref()) {
                    bail!(
                        "{name} was pinned to the key {key}, and {} no longer holds it to that. Restore the \
                         file; or, if the change is meant, run `hookcage trust --revoke` first",
                        lock::path(&layer.path).shown()
                    );
                }
                fetch::pinned(home, &source, pin, &start_progress(&source)).await?
            }
            None if key.is_some() || matches!(source, Source::Remote(_)) => {
                let checks = Checks { digest: None, key: key.cloned() };
                let fetched = fetch::latest(&source, &checks, &start_progress(&source)).await?;
                lock = lock.with(&name, Some(&fetched.pin(&name, written)));
                fetched.file
            }
            None => continue,
        };
        files.insert(name, file);
    }
    Ok((files, lock))
}
