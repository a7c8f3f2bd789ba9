//! Decides whether an entry may run on a managed machine. Each load checks this, so a hand edit changes nothing.

use std::path::Path;

use super::{hook::Hook, wasm_file::Place};
use crate::{
    config::{
        entry::HookEntry,
        lock::{LockFile, Locked},
        managed,
        policy::{self, Origin, PolicyTable},
        provenance::Provenance,
        script::Run,
        source::Source,
    },
    script::command::{self, Places},
    store::{
        file,
        home::{self, Home},
    },
    types::{digest, grant, key::Key},
    wasm::file::HookFile,
};

/// Checks a loaded hook of any config but the managed one against the policy. `is_fetched` says that its code is under
/// review, and so has just come from its source.
pub fn check(
    home: &Home,
    policy: &PolicyTable,
    entry: &HookEntry,
    place: Place<'_>,
    dir: &Path,
    hook: &Hook,
    is_fetched: bool,
) -> anyhow::Result<()> {
    if *policy == PolicyTable::default() || hook.backend.describe().error.is_some() {
        return Ok(());
    }
    if hook.jail.as_ref().is_some_and(|jail| !jail.is_jailed) {
        policy.check_unjailed("remove its `jail = false`")?;
    }
    for (name, command) in hook.backend.grants().iter().flat_map(|state| &state.grants.commands) {
        if command.rights.is_unjailed {
            policy.check_unjailed(&format!("remove `jail = false` from its command `{name}`"))?;
        }
    }
    let Some(written) = &entry.source else {
        return policy.check_origin(if entry.mcp.is_some() { Origin::Server } else { Origin::Script });
    };
    let source = Source::parse(written, dir);
    if matches!(source, Source::Builtin(_)) {
        return Ok(());
    }
    let (pin, file) = (running_pin(entry, place)?, hook.backend.file());
    // After an edit of `use`, the bytes that run may still be those of the pin's source.
    let pinned = pin.as_ref().map_or(source.clone(), |pin| Source::parse(&pin.source, dir));
    for source in [&source, &pinned] {
        policy.check_origin(if file.is_some() { Origin::Wasm(source) } else { Origin::Plugin(source) })?;
    }
    if let Some(digest) = hook.digest().filter(|_| !is_fetched && policy.needs_provenance(file.is_none())) {
        let is_at_source =
            || matches!(&pinned, Source::File(path) if HookFile::digest_at(home, path) == Some(digest));
        if !Provenance::new(&pinned, digest).is_recorded(home) && !is_at_source() {
            return Err(policy::refusal(format!(
                "lists its source, but its copy is not known to come from {pinned}; `hookcage trust` fetches it again"
            )));
        }
    }
    match (&policy.keys, file) {
        (Some(keys), Some(file)) => check_signature(home, keys, pin.as_ref(), file),
        _ => Ok(()),
    }
}

fn running_pin(entry: &HookEntry, place: Place<'_>) -> anyhow::Result<Option<Locked>> {
    let Some((layer, _)) = place else { return Ok(None) };
    Ok(match layer.trusted() {
        Some(_) => LockFile::parse(&layer.path, &layer.lock_text)?.running_pin_of(entry).cloned(),
        None => layer.lock.running_pin_of(entry).cloned(),
    })
}

/// Verifies the signature itself, since anyone can write an allowed key into a lock.
fn check_signature(home: &Home, keys: &[Key], pin: Option<&Locked>, file: &HookFile) -> anyhow::Result<()> {
    let Some((key, signature)) = pin.and_then(|pin| pin.key.as_ref().zip(pin.signature.as_ref())) else {
        return Err(policy::not_signed("this one is pinned to none; `hookcage add` installs a signed one"));
    };
    if !keys.contains(key) {
        return Err(policy::not_signed(format!("this one is pinned to {key}")));
    }
    // Verifying reads the whole file, which takes longer than a hook call.
    let memo = home.cache("verified").join(digest::key(&[
        &file.digest.0,
        key.to_string().as_bytes(),
        signature.as_bytes(),
    ]));
    if !memo.exists() {
        key.verify(&file.bytes()?, signature).map_err(policy::not_signed)?;
        // If this fails, the next call is only slower.
        let _ = file::replace(&memo, |_| Ok(()));
    }
    Ok(())
}

/// Checks that only root can change the files that a managed entry runs in place. A pinned hook runs from its copy.
pub fn check_managed(
    entry: &HookEntry,
    place: Place<'_>,
    dir: &Path,
    workspace: &Path,
) -> anyhow::Result<()> {
    if let Some(written) = &entry.source {
        return match Source::parse(written, dir) {
            Source::File(path) if running_pin(entry, place)?.is_none() => managed::check_owner(&path),
            _ => Ok(()),
        };
    }
    let server = || Run::Argv(grant::resolve_program(entry.mcp.as_deref().unwrap_or_default(), dir));
    let places = Places { base: dir, project: workspace, home: home::real_user_dir(), plugin_root: None };
    let resolved = command::resolve(&entry.run.clone().unwrap_or_else(server), &places, &Path::to_owned);
    resolved.scripts.iter().try_for_each(|script| managed::check_owner(script))
}
