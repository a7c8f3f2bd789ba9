//! Finds the `.wasm` file that an entry may run: the trusted or pinned copy, if there is one.

use anyhow::{Context, anyhow, ensure};

use super::known_manifest::{self, Key};
use crate::{
    config::{entry::HookEntry, layer::Layer, lock::LockFile, source::Source},
    store::home::Home,
    types::{digest::Digest, manifest::Manifest, toml_source::ValidationError},
    wasm::file::HookFile,
};

/// The config of an entry and the entry's index in it, or `None` for a hook from `--hook`.
pub type Place<'a> = Option<(&'a Layer, usize)>;

/// Returns the digest that `trust` or the lock file requires of the entry's file. A bundled hook has none,
/// because it is part of this binary.
pub fn accepted_digest(entry: &HookEntry, place: Place<'_>, source: &Source) -> Option<Digest> {
    let (layer, _) = place.filter(|_| !matches!(source, Source::Builtin(_)))?;
    match layer.trusted() {
        // A trust record without a digest must match no file, so it gets the all-zero digest.
        Some(hooks) => Some(hooks.get(&entry.name()).and_then(|hook| hook.digest).unwrap_or(Digest([0; 32]))),
        None => layer.lock.running_pin_of(entry).map(|pin| pin.digest),
    }
}

/// Opens the file that an entry runs. If a digest was trusted or pinned, only a file with that digest is
/// used.
pub fn open(
    home: &Home,
    entry: &HookEntry,
    place: Place<'_>,
    source: &Source,
    notices: &mut Vec<String>,
) -> anyhow::Result<HookFile> {
    let (layer, digest) = match (place, accepted_digest(entry, place, source), source) {
        (Some((layer, _)), Some(digest), _) => (layer, digest),
        (Some((layer, _)), None, Source::Remote(_)) => return Err(at_use(place, not_pinned(layer, entry))),
        _ => return HookFile::open(home, source).map_err(|error| at_use(place, error)),
    };
    let copy = HookFile::stored(home, source, digest);
    if layer.trusted().is_some() {
        ensure!(
            copy.is_some(),
            "the trusted copy of {source} is gone or damaged; run `hookcage trust` again"
        );
    }
    let has_changed = || match source {
        Source::File(path) => HookFile::digest_at(home, path) != Some(digest),
        _ => layer.trusted().is_none() && layer.lock.pin_of(entry).is_none(),
    };
    if copy.is_some() && has_changed() {
        notices.push(changed_notice(layer, entry, source));
    }
    let original = || HookFile::open(home, source).ok().filter(|original| original.digest == digest);
    copy.or_else(original).with_context(|| {
        format!(
            "the pinned copy of {source} is missing or damaged; `{}` gets it again",
            layer.command("trust")
        )
    })
}

/// Turns an error into one that shows the entry's `use`.
pub fn at_use(place: Place<'_>, error: anyhow::Error) -> anyhow::Error {
    match place {
        Some((layer, index)) => explain(layer, index, ValidationError::at("use", format!("{error:#}"))),
        None => error,
    }
}

pub fn not_pinned(layer: &Layer, entry: &HookEntry) -> anyhow::Error {
    let command = if layer.is_project() { "trust".to_owned() } else { format!("update {}", entry.name()) };
    anyhow!("it is not pinned; `{}` downloads and shows it", layer.command(&command))
}

/// Says that a file or a folder is no longer what its stored copy is.
pub fn changed_notice(layer: &Layer, entry: &HookEntry, source: &Source) -> String {
    let is_locked =
        LockFile::parse(&layer.path, &layer.lock_text).is_ok_and(|lock| lock.running_pin_of(entry).is_some());
    let (done, command) = if is_locked {
        ("pinned", format!("update {}", entry.name()))
    } else {
        ("trusted", "trust".to_owned())
    };
    format!(
        "{source} changed or vanished after it was {done}; the {done} copy still runs. \
         Run `{}` to review the change.",
        layer.command(&command)
    )
}

/// Returns the key under which the manifest of a config's hook is remembered. A bundled hook needs none.
fn manifest_key<'a>(entry: &HookEntry, place: Place<'_>, source: &'a Source) -> Option<Key<'a>> {
    match (accepted_digest(entry, place, source), source) {
        (Some(digest), _) => Some(Key::Pinned(digest)),
        (None, Source::File(path)) if place.is_some_and(|(layer, _)| !layer.is_project()) => {
            Some(Key::Unpinned(path))
        }
        _ => None,
    }
}

pub fn remember_manifest(home: &Home, entry: &HookEntry, place: Place<'_>, source: &Source, file: &HookFile) {
    if let Some(key) = manifest_key(entry, place, source) {
        known_manifest::remember(home, &key, file);
    }
}

/// Returns the manifest of a hook that cannot load, if it is known.
pub fn last_manifest(home: &Home, entry: &HookEntry, place: Place<'_>, source: &Source) -> Option<Manifest> {
    let remembered = || known_manifest::load(home, &manifest_key(entry, place, source)?);
    match accepted_digest(entry, place, source) {
        // A file that nobody trusted or pinned must not decide which events are blocked.
        Some(_) => remembered(),
        None => HookFile::open(home, source).ok().map(|file| file.manifest).or_else(remembered),
    }
}

/// Turns an error in the entry at `index` into one that shows the config's line.
pub fn explain(layer: &Layer, index: usize, error: ValidationError) -> anyhow::Error {
    layer.source().explain(&error.under(&index.to_string()).under("hook"))
}
