//! Plans `update`: compares what a source holds now with what was last accepted.

use anyhow::{Context, ensure};

use super::{
    change::{Change, Release},
    edit, fetch, grant_table, key_rule,
    progress::StartProgress,
    proposal::{Proposal, as_written},
    target::{self, Target},
    terms::Terms,
};
use crate::{
    config::{entry::HookEntry, lock::Locked, source::Source, trust::TrustedHook},
    hooks::context::LoadContext,
    types::{address::Address, digest::Digest, key::Key, manifest::Name, text::ShowPath},
    wasm::file::HookFile,
};

/// The pin, digest and key that the user last accepted for an entry.
struct LastAccepted {
    pin: Option<Locked>,
    digest: Option<Digest>,
    key: Option<Key>,
    trusted: TrustedHook,
}

impl LastAccepted {
    /// Finds what was last accepted. For a project it uses the trusted copy, because a pull may have changed
    /// the files on disk.
    fn of(target: &Target, entry: &HookEntry) -> anyhow::Result<Self> {
        let (name, trusted_layer) = (entry.name(), target.trusted_layer()?);
        let same =
            |trusted: &HookEntry| *trusted == HookEntry { source: trusted.source.clone(), ..entry.clone() };
        ensure!(
            !target.layer.is_project()
                || trusted_layer
                    .iter()
                    .filter_map(|trusted_layer| target::find(trusted_layer, &name))
                    .any(|(_, trusted)| same(trusted)),
            "its entry in {} is not trusted as it stands; run `hookcage trust` first",
            target.layer.path.shown()
        );
        let lock = &trusted_layer.as_ref().unwrap_or(&target.layer).lock;
        let pin = lock.last_pin_of(entry).cloned();
        let trusted =
            target.trusted.as_ref().and_then(|record| record.hooks.get(&name)).cloned().unwrap_or_default();
        let source = entry.source.as_deref().unwrap_or_default();
        Ok(Self {
            digest: pin.as_ref().map(|pin| pin.digest).or(trusted.digest),
            key: key_rule::pinned([lock, &target.layer.lock], &name, source).cloned(),
            pin,
            trusted,
        })
    }
}

/// Returns each hook to update, with the index of its config in `targets`. Without `names`, it selects every
/// hook that is pinned or has an address.
pub fn select(names: &[Name], targets: &[Target]) -> anyhow::Result<Vec<(usize, Name)>> {
    let nearest = |name: &Name| {
        let target_index = targets.iter().position(|target| target.entry(name).is_some());
        Ok((target_index.ok_or_else(|| target::unknown_hook(name, targets))?, name.clone()))
    };
    if !names.is_empty() {
        return names.iter().map(nearest).collect();
    }
    let installed = targets.iter().enumerate().flat_map(|(target_index, Target { layer, .. })| {
        let is_installed = |entry: &&HookEntry| {
            entry.source.as_deref().is_some_and(Address::looks_like_address)
                || layer.lock.last_pin_of(entry).is_some()
        };
        layer.file.hooks.iter().filter(is_installed).map(move |entry| (target_index, entry.name()))
    });
    Ok(installed.collect())
}

/// A new version of a hook, with how it differs from the accepted one.
pub struct Update {
    pub proposal: Proposal,
    /// The accepted version, if its file is still there.
    pub old: Option<HookFile>,
    pub change: Change,
}

/// Fetches the hook and plans its update, or returns `None` if it is up to date. `to` is a new source, as the
/// user typed it.
pub async fn plan(
    context: &LoadContext,
    target: &Target,
    name: &Name,
    to: Option<&str>,
    terms: &Terms,
    start_progress: StartProgress,
) -> anyhow::Result<Option<Update>> {
    let (index, entry) = target.entry(name).context("its entry is gone")?;
    let (last, dir) = (LastAccepted::of(target, entry)?, target.layer.dir());
    let before = entry.source.as_ref().context("it is an MCP hook, which hookcage does not install")?;
    let written = to.map_or(Ok(before.clone()), |to| as_written(to, dir))?;
    let source = Source::parse(&written, dir);
    let checks = terms.checks(last.key.as_ref())?;
    let fetched = fetch::latest(&source, &checks, &start_progress(&source)).await?;
    let (pin, new) = (fetched.pin(name, &written), &fetched.file);
    let old = match last.digest {
        Some(digest) => HookFile::stored(&context.home, &source, digest),
        // The hook is not pinned, so the version that has been running is the file at its source.
        None => HookFile::open(&context.home, &Source::parse(before, dir)).ok(),
    };
    let is_pinned = last.pin.as_ref() == Some(&pin) && target.layer.lock.pin_of(entry) == Some(&pin);
    if is_pinned && old.is_some() && !terms.change_the_entry() {
        return Ok(None);
    }
    let old = old.or_else(|| Some(new.clone()).filter(|new| Some(new.digest) == last.digest));
    let mut table = edit::get(&target.layer.text, index)?;
    *grant_table::get_or_insert(&mut table, "use", "") = written.into();
    // Without this, the hook would be renamed after the new file.
    if entry.name.is_none() && to.is_some() {
        table.insert("name".to_owned(), name.to_string().into());
    }
    let asked = old.as_ref().map(|old| old.manifest.grants.clone()).unwrap_or_default();
    grant_table::accept(&mut table, &asked, &new.manifest.grants);
    terms.apply(&mut table)?;
    let mut proposal = Proposal::new(context, target, table, &fetched, &last.trusted.pins)?;
    let signature = last.pin.as_ref().and_then(|pin| pin.signature.as_deref());
    let mut change = Change::between(
        old.as_ref().map(|file| Release { file, signature }),
        Release { file: new, signature: pin.signature.as_deref() },
    );
    // A bundled hook runs as this binary has it, whatever its pin, so a new pin cannot weaken it.
    if matches!(source, Source::Builtin(_)) && last.pin.is_some_and(|old| old.source == pin.source) {
        change.weakened.clear();
    }
    proposal.accepted.is_another_hook = change.is_another_hook;
    Ok(Some(Update { proposal, old, change }))
}
