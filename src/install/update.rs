//! Plans `update`: compares what a source holds now with what was last accepted.

use anyhow::{Context, ensure};

use super::{
    change::{Change, Release},
    code::Code,
    edit, grant_table, key_rule, managed,
    plugin::{comparison, store},
    progress::StartProgress,
    proposal::{Proposal, as_written},
    requirements, settings,
    target::{self, Target},
    terms::Terms,
};
use crate::{
    config::{
        entry::HookEntry,
        lock::Locked,
        source::{self, Source},
        trust::TrustedHook,
    },
    hooks::{context::LoadContext, hook::Hook},
    plugin::tree::Tree,
    store::home::Home,
    types::{digest::Digest, failure_rule::OnFailure, key::Key, manifest::Name, text::ShowPath},
    wasm::file::HookFile,
};

/// The pin, digest and key that the user last accepted for an entry.
struct LastAccepted {
    pin: Option<Locked>,
    digest: Option<Digest>,
    key: Option<Key>,
    trusted: TrustedHook,
    edited: Option<Edited>,
}

/// A project's entry that differs from its trusted copy in more than its source.
struct Edited {
    trusted: toml::Table,
    only_settings: bool,
}

fn untrusted(target: &Target) -> String {
    format!(
        "its entry in {} is not trusted as it stands; run `hookcage trust` first",
        target.layer.path.shown()
    )
}

impl LastAccepted {
    /// Finds what was last accepted. For a project it uses the trusted copy, because a pull may have changed
    /// the files on disk.
    fn of(target: &Target, entry: &HookEntry) -> anyhow::Result<Self> {
        let (name, trusted_layer) = (entry.name(), target.trusted_layer()?);
        let mut edited = None;
        if target.layer.is_project() {
            let found = trusted_layer.as_ref().and_then(|layer| Some((layer, target::find(layer, &name)?)));
            let (layer, (index, trusted)) = found.with_context(|| untrusted(target))?;
            let same_source = HookEntry { source: trusted.source.clone(), ..entry.clone() };
            if *trusted != same_source {
                ensure!(entry.source.is_some() && trusted.source.is_some(), untrusted(target));
                let only_settings = *trusted == HookEntry { config: trusted.config.clone(), ..same_source };
                edited = Some(Edited { trusted: edit::get(&layer.text, index)?, only_settings });
            }
        }
        let lock = &trusted_layer.as_ref().unwrap_or(&target.layer).lock;
        let pin = lock.last_pin_of(entry).cloned();
        let trusted = target.trusted_hook(&name).cloned().unwrap_or_default();
        let source = entry.source.as_deref().unwrap_or_default();
        Ok(Self {
            digest: pin.as_ref().map(|pin| pin.digest).or(trusted.digest),
            key: key_rule::pinned([lock, &target.layer.lock], &name, source).cloned(),
            pin,
            trusted,
            edited,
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
            entry.source.as_deref().is_some_and(source::is_remote) || layer.lock.last_pin_of(entry).is_some()
        };
        layer.file.hooks.iter().filter(is_installed).map(move |entry| (target_index, entry.name()))
    });
    Ok(installed.collect())
}

/// A new version of a hook, with how it differs from the accepted one.
pub struct Update {
    pub proposal: Proposal,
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
    let mut table = edit::get(&target.layer.text, index)?;
    if entry.run.is_some() {
        ensure!(
            to.is_none() && !terms.are_given(),
            "it is a script; edit its entry, or use `hookcage grant {name}`"
        );
        return of_script(context, target, table, &last.trusted);
    }
    let before = entry.source.as_ref().context("it is an MCP hook, which hookcage does not install")?;
    let written = to.map_or(Ok(before.clone()), |to| as_written(to, dir))?;
    let source = Source::parse(&written, dir);
    let checks = managed::admit(&target.layer, &source, terms.checks(last.key.as_ref())?)?;
    let code = Code::latest(&source, &checks, &start_progress(&source)).await?;
    let (pin, old) =
        (code.pin(name, &written), Old::open(&context.home, &last, &Source::parse(before, dir), &source));
    if let Some(edited) = &last.edited {
        // `trust` checks an entry against the pinned version, so it cannot take one that is written for the new one.
        let is_for_new =
            matches!(&old, Some(Old::Wasm(old)) if Hook::of_file(entry, (**old).clone()).is_err());
        let is_new_file = code.file().is_some_and(|file| Some(file.digest) != last.digest);
        ensure!(is_new_file && (edited.only_settings || is_for_new), untrusted(target));
    }
    let is_pinned = last.pin == pin && target.layer.lock.pin_of(entry) == pin.as_ref();
    let is_current = is_pinned && old.is_some() && !terms.change_the_entry();
    if is_current && code.plugin().is_none() {
        return Ok(None);
    }
    let old = old.or_else(|| Old::of(&code).filter(|_| code.digest() == last.digest));
    *grant_table::get_or_insert(&mut table, "use", "") = written.into();
    // Without this, the hook would be renamed after the new file.
    if entry.name.is_none() && to.is_some() {
        table.insert("name".to_owned(), name.to_string().into());
    }
    let mut change = compare(old.as_ref(), &code, [&last.pin, &pin], entry.on_timeout);
    // A bundled hook runs as this binary has it, whatever its pin, so a new pin cannot weaken it.
    if matches!(source, Source::Builtin(_))
        && last.pin.zip(pin).is_some_and(|(old, new)| old.source == new.source)
    {
        change.weakened.clear();
    }
    let old_manifest = if let Some(Old::Wasm(old)) = &old { Some(&old.manifest) } else { None };
    if let Some((edited, file)) = last.edited.as_ref().zip(code.file()) {
        let on_disk = edit::get(&target.layer.text, index)?;
        settings::review_edits(&edited.trusted, &on_disk, old_manifest, &file.manifest, &mut change);
    }
    settings::unset(&mut table, &terms.unset, &mut change)?;
    if let Some(file) = code.file() {
        let mut given = toml::Table::new();
        terms.apply(&mut given)?;
        settings::drop_stale(&mut table, old_manifest, &file.manifest, &given, &mut change);
    }
    let asked = old_manifest.map(|old| old.grants.clone()).unwrap_or_default();
    grant_table::accept(&mut table, &asked, &target.grantable(code.asks()));
    terms.apply(&mut table)?;
    let mut proposal = Proposal::new(context, target, table, code, &last.trusted.pins)?;
    proposal.accepted.is_another_hook = change.is_another_hook;
    if is_current && proposal.dependencies.is_empty() {
        return Ok(None);
    }
    requirements::check(&proposal.hook, &[])?;
    Ok(Some(Update { proposal, change }))
}

/// The accepted version of a hook.
enum Old {
    Wasm(Box<HookFile>),
    Plugin(Tree),
}

impl Old {
    /// Opens the version that has been running, if it is still there.
    fn open(home: &Home, last: &LastAccepted, before: &Source, source: &Source) -> Option<Self> {
        let was_plugin = last.pin.as_ref().map_or(last.trusted.is_plugin, |pin| pin.is_plugin);
        match (last.digest, before) {
            (Some(digest), _) if was_plugin => {
                store::intact(home, digest).and_then(|_| store::tree(home, digest)).map(Self::Plugin)
            }
            (Some(digest), _) => HookFile::stored(home, source, digest).map(Box::new).map(Self::Wasm),
            // The hook is not pinned, so the version that has been running is the one at its source.
            (None, Source::File(folder)) if before.is_plugin() => {
                Tree::of_folder(folder).ok().map(Self::Plugin)
            }
            (None, _) => HookFile::open(home, before).ok().map(Box::new).map(Self::Wasm),
        }
    }

    fn of(code: &Code) -> Option<Self> {
        let file = code.file().cloned().map(Box::new).map(Self::Wasm);
        file.or_else(|| Some(Self::Plugin(code.plugin()?.tree.clone())))
    }
}

/// `pins` holds the old pin and the new one.
fn compare(old: Option<&Old>, new: &Code, pins: [&Option<Locked>; 2], stated: Option<OnFailure>) -> Change {
    let [old_signature, signature] = pins.map(|pin| pin.as_ref().and_then(|pin| pin.signature.as_deref()));
    let of_wasm = |old: Option<&HookFile>, file| {
        Change::between(
            old.map(|file| Release { file, signature: old_signature }),
            Release { file, signature },
            stated,
        )
    };
    let mut change = match (old, new) {
        (Some(Old::Wasm(old)), Code::Wasm(new)) => of_wasm(Some(old), &new.file),
        (Some(Old::Plugin(_)), Code::Wasm(new)) => of_wasm(None, &new.file).of_other_kind("plugin"),
        (None, Code::Wasm(new)) => of_wasm(None, &new.file),
        (Some(Old::Plugin(old)), Code::Plugin(new)) => comparison::between(Some(old), new),
        (Some(Old::Wasm(_)), Code::Plugin(new)) => comparison::between(None, new).of_other_kind("Wasm one"),
        (None, Code::Plugin(new)) => comparison::between(None, new),
        (_, Code::Script(_)) => Change::default(),
    };
    if old.is_none() {
        change
            .details
            .push(("before", "no earlier version is at hand, so all of it counts as new".to_owned()));
    }
    change
}

/// Plans to trust the changed files of a project's script, and to fetch the dependencies of any script.
fn of_script(
    context: &LoadContext,
    target: &Target,
    entry: toml::Table,
    trusted: &TrustedHook,
) -> anyhow::Result<Option<Update>> {
    let proposal = Proposal::of_script(context, target, entry)?;
    let copy = proposal.accepted.code.as_ref().and_then(Code::script_copy);
    let details =
        copy.map(|copy| copy.differences(&context.home, trusted.script.as_ref())).unwrap_or_default();
    let is_current = details.is_empty() && proposal.dependencies.is_empty();
    Ok((!is_current).then(|| Update { proposal, change: Change { details, ..Change::default() } }))
}
