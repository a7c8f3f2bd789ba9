//! Finds the script or the plugin that an entry may run: the trusted or pinned copy, if there is one.

use std::{path::Path, sync::Arc};

use anyhow::{Context, anyhow, bail};

use super::wasm_file::{self, Place};
use crate::{
    config::{
        entry::HookEntry,
        layer::{Layer, TrustState},
        source::Source,
    },
    plugin::{
        caches::Caches,
        manifest::PluginManifest,
        mirror,
        stored::{self, Record},
        tree::Tree,
    },
    script::source::ScriptSource,
    store::home::Home,
    types::{digest::Digest, relative_path::RelativePath, text::ShowPath},
};

/// Returns what a `run` entry or a plugin runs, or `None` if the entry is another kind of hook.
pub fn open(
    home: &Home,
    entry: &HookEntry,
    place: Place<'_>,
    dir: &Path,
    notices: &mut Vec<String>,
) -> anyhow::Result<Option<ScriptSource>> {
    let layer = place.map(|(layer, _)| layer);
    let mut source = match entry.source.as_ref().map(|written| Source::parse(written, dir)) {
        Some(source) if is_plugin(entry, layer, &source) => plugin(home, entry, place, &source, notices)?,
        None if entry.run.is_some() => script(home, entry, layer, notices)?,
        _ => return Ok(None),
    };
    let runs = |layer: &&Layer| !matches!(layer.trust_state, TrustState::UnderReview);
    if let Some(layer) = layer.filter(runs).filter(|_| entry.jail != Some(false)) {
        let is_offline = !entry.grant.as_ref().is_some_and(|grant| grant.network);
        Caches::of(home, layer, entry).attach(&mut source, is_offline)?;
    }
    Ok(Some(source))
}

/// What was accepted decides, since the folder may be gone, or have taken a Wasm file's place.
fn is_plugin(entry: &HookEntry, layer: Option<&Layer>, source: &Source) -> bool {
    let accepted = layer.and_then(|layer| match layer.trusted() {
        Some(hooks) => Some(hooks.get(&entry.name())?.is_plugin),
        None => Some(layer.lock.running_pin_of(entry)?.is_plugin),
    });
    !matches!(source, Source::Builtin(_)) && accepted.unwrap_or_else(|| source.is_plugin())
}

fn plugin(
    home: &Home,
    entry: &HookEntry,
    place: Place<'_>,
    source: &Source,
    notices: &mut Vec<String>,
) -> anyhow::Result<ScriptSource> {
    let (layer, digest) = match (place, wasm_file::accepted_digest(entry, place, source), source) {
        (Some((layer, _)), Some(digest), _) => (layer, digest),
        (_, _, Source::File(folder)) => return in_place(folder).with_context(|| source.to_string()),
        (Some((layer, _)), ..) => return Err(wasm_file::at_use(place, wasm_file::not_pinned(layer, entry))),
        (None, ..) => bail!("{source}: --hook takes a plugin's folder; `hookcage add` installs this one"),
    };
    let record = match Record::open(home, digest) {
        Ok(record) => record,
        Err(why) if layer.trusted().is_some() => {
            bail!("the trusted copy of {source} is gone or damaged ({why}); run `hookcage trust` again")
        }
        Err(why) => {
            // Whoever can write the folder could change it after this check.
            return original(source, digest).filter(|_| !layer.is_managed()).ok_or_else(|| {
                anyhow!(
                    "the pinned copy of {source} is missing or damaged ({why}); `{}` gets it again",
                    layer.command("trust")
                )
            });
        }
    };
    if matches!(source, Source::File(folder) if !record.watched.changes(home, folder).is_empty()) {
        notices.push(wasm_file::changed_notice(layer, entry, source));
    }
    record.source(&source.to_string(), &stored::dir(home, digest), digest)
}

fn in_place(folder: &Path) -> anyhow::Result<ScriptSource> {
    let root = folder.canonicalize()?;
    let source = PluginManifest::of_folder(&root)?.source(&folder.shown(), root)?;
    match (source.handlers.first(), source.skipped.first()) {
        (Some(_), _) => Ok(source),
        (None, Some(skipped)) => bail!("it has no handler that hookcage runs: {skipped}"),
        (None, None) => {
            bail!("this folder holds no plugin with hooks; a Wasm hook is named by its .wasm file")
        }
    }
}

/// Opens a plugin's own folder in place of its lost copy, if it holds exactly the pinned files.
fn original(source: &Source, digest: Digest) -> Option<ScriptSource> {
    let Source::File(folder) = source else { return None };
    Tree::of_folder(folder).ok().filter(|tree| tree.digest() == digest)?;
    Some(ScriptSource { digest: Some(digest), ..in_place(folder).ok()? })
}

fn script(
    home: &Home,
    entry: &HookEntry,
    layer: Option<&Layer>,
    notices: &mut Vec<String>,
) -> anyhow::Result<ScriptSource> {
    let mut source = ScriptSource::of_entry(entry);
    let trusted = layer.and_then(|layer| layer.trusted()?.get(&entry.name())?.script.as_ref());
    source.digest = trusted.map(|script| script.files.digest);
    source.trusted = trusted.cloned().map(Arc::new);
    let writable = entry.grant.as_ref().map_or(&[][..], |grant| &grant.write);
    let Some((copy, notice)) = from_trusted_copy(home, &source, writable)? else { return Ok(source) };
    notices.push(notice);
    Ok(copy)
}

/// Returns a source that runs a project's script from its trusted copy, and a notice, if its files have changed since
/// `source` was made. `writable` is the entry's `write` grant.
pub fn from_trusted_copy(
    home: &Home,
    source: &ScriptSource,
    writable: &[RelativePath],
) -> anyhow::Result<Option<(ScriptSource, String)>> {
    let Some(script) = &source.trusted else { return Ok(None) };
    // A hook may change the data that it is granted to write, but not its own code.
    let is_live =
        |path: &Path| !script.is_code(path) && writable.iter().any(|open| path.starts_with(open.as_path()));
    let mut changes = script.files.changes(home, &script.root);
    changes.retain(|path| !is_live(path));
    let hidden = Vec::from_iter(changes.iter().map(|path| script.root.join(path)));
    let Some(first) = hidden.first().filter(|_| hidden != source.hidden) else { return Ok(None) };
    let others = if hidden.len() > 1 { format!(" and {} more", hidden.len() - 1) } else { String::new() };
    let notice = format!(
        "{}{others} changed after it was trusted; the trusted copy still runs. Run `hookcage trust` to review the change.",
        first.shown()
    );
    let (mirror, mut source) = (mirror::build(home, script, &changes, &is_live)?, source.clone());
    source.copies.insert(script.root.clone(), mirror.clone());
    source.readable.push(mirror);
    Ok(Some((ScriptSource { hidden, ..source }, notice)))
}
