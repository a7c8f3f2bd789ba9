//! Plans and commits `trust`: prepares a project's config for review, and stores the copies that then run.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail};

use super::{
    change::{Change, Release},
    code::{self, Code},
    dependencies::{
        downloads::Downloads,
        needs::{self, Need},
    },
    fetch::Checks,
    key_rule, managed,
    plugin::{comparison, store},
    progress::StartProgress,
    restore::{pinned_code, source_of},
    script_copy::ScriptCopy,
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
        provenance::Provenance,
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

/// A project's config as it was read before the user was asked. A commit stores exactly this, even if the
/// files have changed since.
pub struct Review {
    pub layer: Arc<Layer>,
    /// The config's lock, with a pin for each hook that was downloaded.
    pub lock: LockFile,
    /// One hook for each entry, in order, and then that of the rules.
    pub hooks: Vec<Arc<Hook>>,
    pub record: Trusted,
    /// What was trusted before.
    pub earlier: Option<Trusted>,
    /// How each hook differs from the trusted version.
    pub changes: BTreeMap<Name, Change>,
    /// What is fetched for each hook once the user agrees.
    pub dependencies: BTreeMap<Name, Vec<Need>>,
    /// What each entry runs, except for an MCP server and a Wasm file that is not pinned.
    pub code: BTreeMap<Name, Code>,
    /// Whether an installed hook is among the weakened ones, which `--yes` alone must not accept.
    pub needs_consent: bool,
    handovers: Vec<Handover>,
    provenances: Vec<Provenance>,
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
        let (code, lock, provenances) = fetch_all(home, &layer, &earlier_lock, start_progress).await?;
        // The policy judges each hook by the pin that it is about to get.
        let pinned =
            Layer { lock: lock.clone(), ..Layer::parse(&layer.path, layer.text.clone())?.under_review() };
        let hook_set = code::hooks_for_review(context, &Arc::new(pinned), |name| code.get(name));
        if let Some(error) = hook_set.load_errors().first() {
            bail!("{error}{}", update_hint(&layer, &code).unwrap_or_default());
        }
        let (mut hooks, mut dependencies) = (BTreeMap::new(), BTreeMap::new());
        for (entry, hook) in layer.file.hooks.iter().zip(&hook_set.hooks) {
            let (name, pins) = (entry.name(), Pin::all(entry, layer.dir())?);
            let trusted = match code.get(&name) {
                Some(code) => code.check_options(entry).map(|()| code.trusted(pins))?,
                None => TrustedHook { digest: hook.digest(), pins, ..TrustedHook::default() },
            };
            let unmet = hook.backend.script().map(|source| needs::unmet(home, &layer, entry, source));
            dependencies.extend(unmet.filter(|unmet| !unmet.is_empty()).map(|unmet| (name.clone(), unmet)));
            hooks.insert(name, trusted);
        }
        let lock_text = if lock == layer.lock { layer.lock_text.clone() } else { lock.to_toml()? };
        let record = Trusted::new(&layer.path, layer.text.clone(), lock_text, hooks);
        let (changes, needs_consent, handovers) = Default::default();
        let mut review = Self {
            layer,
            lock,
            hooks: hook_set.hooks,
            record,
            earlier,
            changes,
            dependencies,
            code,
            needs_consent,
            handovers,
            provenances,
        };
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
            let (old_hook, code) = (earlier.hooks.get(&name), self.code.get(&name));
            let Some(old_source) = &old_entry.source else {
                let old = old_hook.and_then(|hook| hook.script.as_ref());
                let details = code.and_then(Code::script_copy).map(|copy| copy.differences(home, old));
                self.changes
                    .insert(name, Change { details: details.unwrap_or_default(), ..Change::default() });
                continue;
            };
            let (old_pin, pin) = (trusted.lock.pin_of(old_entry), self.lock.pin_of(entry));
            let old_digest = old_hook.and_then(|hook| hook.digest);
            // A bundled hook runs as this binary has it, whatever was trusted.
            let is_same_bundled = entry.source == old_entry.source && source_of(entry, &self.layer).is_none();
            let old_source = Source::parse(old_source, trusted.dir());
            let old = old_digest.and_then(|digest| HookFile::stored(home, &old_source, digest));
            let mut change = Change::default();
            match (&old, hook.backend.file()) {
                _ if is_same_bundled || old_digest == hook.digest() => {}
                _ if old_hook.is_some_and(|hook| hook.is_plugin) => {
                    change = match old_digest.zip(code.and_then(Code::plugin)) {
                        Some((old, new)) => comparison::with_stored(home, old, new),
                        None => change.of_other_kind("plugin"),
                    };
                }
                (Some(old), Some(new)) => {
                    change = Change::between(
                        Some(Release {
                            file: old,
                            signature: old_pin.and_then(|pin| pin.signature.as_deref()),
                        }),
                        Release { file: new, signature: pin.and_then(|pin| pin.signature.as_deref()) },
                        entry.on_timeout,
                    );
                }
                (None, Some(_)) => {
                    change.weakened.push("the trusted version is not at hand to compare".into())
                }
                (_, None) => change = change.of_other_kind("Wasm one"),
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
            self.changes.insert(name, change);
        }
    }

    /// Checks whether anything differs from what is already trusted.
    pub fn is_new(&self) -> bool {
        self.earlier.as_ref().is_none_or(|earlier| !earlier.is_equivalent(&self.record))
    }

    /// Stores the copies and the fetched dependencies. Returns a notice for each pinned file that differs on disk from
    /// its copy.
    pub async fn commit(
        &self,
        context: &LoadContext,
        downloads: &BTreeMap<Name, Downloads>,
    ) -> anyhow::Result<Vec<String>> {
        let (home, layer) = (&context.home, &self.layer);
        // The hook files are written first, so that the trust record never names a missing file.
        let mut batch = Batch::begin(home).await?;
        for file in self.hooks.iter().filter_map(|hook| hook.backend.file()) {
            code::stage_hook_file(&mut batch, home, file)?;
        }
        for (name, code) in self.code.iter().filter(|(_, code)| code.file().is_none()) {
            let modules = downloads.get(name).and_then(|downloads| downloads.modules.as_deref());
            code.store(&mut batch, home, layer, modules)?;
        }
        self.provenances.iter().try_for_each(|provenance| provenance.stage(&mut batch, home))?;
        downloads.values().try_for_each(|downloads| downloads.stage(&mut batch))?;
        if self.lock != layer.lock {
            target::stage_lock(&mut batch, layer, &self.lock)?;
        }
        batch.private(&trust::record_path(home, &layer.path), &serde_json::to_vec(&self.record)?)?;
        hook_state::commit(batch, home, &self.handovers)?;
        store::sweep(home, None).await;
        trust::stop_ignoring(home, &layer.path)?;
        let site = Site { workspace: layer.dir(), dirs: &[layer.dir()] };
        let mut layers = Layers::find(home, None, site.dirs).layers;
        layers.retain(|found| found.path == layer.path);
        Ok(HookSet::of(context, Layers { layers, ..Layers::default() }, site).notices)
    }
}

/// Names the way out if a pinned hook refuses its entry, which may have been edited for a newer version.
fn update_hint(layer: &Layer, code: &BTreeMap<Name, Code>) -> Option<String> {
    let is_refused = |entry: &&HookEntry| {
        code.get(&entry.name())
            .and_then(Code::file)
            .is_some_and(|file| Hook::of_file(entry, file.clone()).is_err())
    };
    let name = layer.file.hooks.iter().find(is_refused)?.name();
    Some(format!("\nIf the entry is written for a newer version, `hookcage update {name}` reviews both."))
}

/// Gets the code of each script, each plugin, and each Wasm hook that is pinned or has an address. Returns it with a
/// lock that pins every address, and with the provenance of what was fetched.
async fn fetch_all(
    home: &Home,
    layer: &Layer,
    earlier: &LockFile,
    start_progress: StartProgress,
) -> anyhow::Result<(BTreeMap<Name, Code>, LockFile, Vec<Provenance>)> {
    let (mut all, mut lock, mut provenances) = (BTreeMap::new(), layer.lock.clone(), Vec::new());
    for entry in &layer.file.hooks {
        if entry.run.is_some() {
            all.insert(entry.name(), Code::Script(ScriptCopy::take(home, layer, entry)?));
        }
        let Some((source, written)) = source_of(entry, layer).zip(entry.source.as_ref()) else { continue };
        let name = entry.name();
        let key = key_rule::pinned([earlier, &layer.lock], &name, written);
        let checks = managed::admit(layer, &source, Checks { key: key.cloned(), ..Checks::default() })
            .with_context(|| format!("hook {name} of {}", layer.path.shown()))?;
        let code = match layer.lock.pin_of(entry) {
            Some(pin) => {
                if let Err(key) = key_rule::check_unchanged(key, pin.key.as_ref()) {
                    bail!(
                        "{name} was pinned to the key {key}, and {} no longer holds it to that. Restore the \
                         file; or, if the change is meant, run `hookcage trust --revoke` first",
                        lock::path(&layer.path).shown()
                    );
                }
                let (code, provenance) =
                    pinned_code(home, layer, &source, pin, &start_progress(&source)).await?;
                provenances.extend(provenance);
                all.insert(name, code);
                continue;
            }
            None if key.is_some()
                || !checks.policy_keys.is_empty()
                || matches!(source, Source::Remote(_)) =>
            {
                let code = Code::latest(&source, &checks, &start_progress(&source)).await?;
                lock = lock.with(&name, code.pin(&name, written).as_ref());
                code
            }
            None if source.is_plugin() => Code::latest(&source, &Checks::default(), &|_, _| {}).await?,
            None => continue,
        };
        provenances.extend(code.digest().map(|digest| Provenance::new(&source, digest)));
        all.insert(name, code);
    }
    Ok((all, lock, provenances))
}
