//! Makes a hook of a config, or a plugin's folder, into a hook under test.

use std::{borrow::Cow, path::Path, sync::Arc};

use anyhow::{Context, bail};

use super::{runner::HookUnderTest, script::ScriptUnderTest, server::ServerUnderTest};
use crate::{
    config::{entry::HookEntry, layer::Layer, layers::Layers},
    hooks::{context::Site, hook::Hook, set::HookSet},
    pipeline::host::{Host, Options},
    script::hook::Folders,
    types::text::ShowPath,
};

/// Returns the config and the entry that a hook comes from, unless that config is not trusted.
pub fn entry_of<'a>(hook: &Hook, hook_set: &'a HookSet) -> Option<(&'a Layer, Cow<'a, HookEntry>)> {
    let mut layers = hook_set.configs.layers.iter();
    let layer = layers.find(|layer| !layer.is_untrusted() && layer.path.shown() == hook.origin)?;
    // Two entries may have one name, but their hooks are in the same order.
    let mut siblings =
        hook_set.hooks.iter().filter(|other| !other.is_untrusted && other.origin == hook.origin);
    let entry = match layer.file.hooks.get(siblings.position(|other| other.name == hook.name)?) {
        Some(entry) => Cow::Borrowed(entry),
        None => {
            let grant = hook.backend.grants().map(|state| state.offer.clone());
            Cow::Owned(HookEntry { grant, ..layer.rules_entry()? })
        }
    };
    Some((layer, entry))
}

/// `workspace` is that of the folder in which the hooks were looked for.
pub fn subject(hook: &Arc<Hook>, hook_set: &HookSet, workspace: &Path) -> HookUnderTest {
    let mut subject = HookUnderTest::of(hook.clone());
    subject.schema = hook.backend.file().and_then(|file| file.manifest.config.clone());
    let Some((layer, entry)) = entry_of(hook, hook_set) else { return subject };
    let (dir, workspace) =
        (layer.dir().to_owned(), hook.workspace.as_deref().unwrap_or(workspace).to_owned());
    subject.script =
        script_of(hook, &entry, Folders { config: dir.clone(), workspace, start: hook.base.clone() });
    subject.server = hook.backend.server().and(hook.jail.clone()).map(|jail| ServerUnderTest {
        entry: entry.into_owned(),
        jail,
        dir,
        secrets: hook_set.settings.secrets.clone(),
        pins: hook.pins.clone(),
        jails_all: false,
        idle: None,
    });
    subject
}

/// Loads a plugin from its folder, as `--hook` does.
pub fn plugin(folder: &Path) -> anyhow::Result<HookUnderTest> {
    let name = std::path::absolute(folder)?.to_string_lossy().into_owned();
    let host = Host::new(Options { hooks: vec![name], one_shot: true, ..Options::default() })?;
    let hook_set = HookSet::of(host.context(), Layers::default(), Site { workspace: folder, dirs: &[] });
    if let Some(error) = hook_set.load_errors().first() {
        bail!("{error}");
    }
    let (hook, entry) = hook_set.hooks.last().zip(host.context().extra.last()).context("it has no hooks")?;
    let folders = Folders { config: folder.to_owned(), workspace: folder.to_owned(), start: None };
    let script =
        script_of(hook, entry, folders).map(|script| ScriptUnderTest { gets_all_grants: true, ..script });
    Ok(HookUnderTest { script, ..HookUnderTest::of(hook.clone()) })
}

fn script_of(hook: &Hook, entry: &HookEntry, folders: Folders) -> Option<ScriptUnderTest> {
    let (source, jail) = (hook.backend.script()?.clone(), hook.jail.clone()?);
    Some(ScriptUnderTest { entry: entry.clone(), source, jail, folders, gets_all_grants: false })
}
