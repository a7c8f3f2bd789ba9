//! Installs into the managed store, for every user of the machine, and applies the policy to all other installs.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, anyhow, ensure};

use super::fetch::Checks;
use crate::{
    config::{
        layer::Layer,
        locations::Locations,
        managed, managed_layer,
        policy::{self, Origin},
        source::Source,
    },
    hooks::{context::LoadContext, set::HookSet},
    pipeline::host::{Host, Options},
    platform::{account, files},
    plugin::stored,
    store::file,
    types::text::ShowPath,
    wasm::cache,
};

/// Returns the host through which root changes the managed config and its store.
pub fn host() -> anyhow::Result<Host> {
    let (config, store) = (managed::config_file(), managed::store());
    ensure!(account::is_root(), "only root can change what is managed on this machine; run this with sudo");
    managed_layer::check_owners()?;
    files::create_for_everyone();
    fs::create_dir_all(store.data_dir())
        .with_context(|| format!("cannot make {}", store.data_dir().shown()))?;
    let options = Options { one_shot: true, ..Options::default() };
    Ok(Host::at(Locations { home: store, config: Some(config), notices: Vec::new() }, options))
}

/// Checks a source against the policy before anything is fetched, and adds the keys that the policy asks for.
pub fn admit(layer: &Layer, source: &Source, checks: Checks) -> anyhow::Result<Checks> {
    if layer.is_managed() {
        return Ok(checks);
    }
    let (policy, origin) = (managed_layer::policy()?, Origin::of(source));
    policy.check_origin(origin)?;
    match (policy.keys, origin) {
        (_, Origin::Wasm(Source::Builtin(_))) => Ok(checks),
        (Some(keys), Origin::Wasm(_)) if keys.is_empty() => {
            Err(policy::refusal("lists no `keys`, so it takes no Wasm hook"))
        }
        (Some(keys), Origin::Wasm(_)) => match &checks.key {
            Some(key) if !keys.contains(key) => {
                Err(policy::refusal(format!("does not list {key} among its `keys`")))
            }
            _ => Ok(Checks { policy_keys: keys, ..checks }),
        },
        _ => Ok(checks),
    }
}

/// Lets every user read what the managed hooks run from. The store's records and locks stay root's own.
pub fn publish() -> anyhow::Result<()> {
    let store = managed::store();
    files::share(store.data_dir())?;
    for folder in
        [store.data("hooks"), store.data("manifests"), stored::store_dir(&store), store.data("cache")]
    {
        share_tree(&folder, store.data("cache") == folder)
            .with_context(|| format!("cannot let everyone read {}", folder.shown()))?;
    }
    Ok(())
}

fn share_tree(path: &Path, has_locks: bool) -> std::io::Result<()> {
    let Some(metadata) = file::optional(path.symlink_metadata())? else { return Ok(()) };
    // Whoever can open a lock can hold it.
    if metadata.is_symlink() || has_locks && path.extension().is_some_and(|extension| extension == "lock") {
        return Ok(());
    }
    files::share(path)?;
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            share_tree(&entry?.path(), has_locks)?;
        }
    }
    Ok(())
}

/// Compiles every managed hook into the store, so that no user's cache has a say in what runs. Returns the reason of
/// each hook that cannot load. Any other host than that of [`host`] is left alone.
pub async fn prepare(context: &LoadContext) -> anyhow::Result<Vec<String>> {
    if *context.home != managed::store() {
        return Ok(Vec::new());
    }
    publish()?;
    // Only the stamp of a file that has settled is cached, and without that each call would hash the file.
    tokio::time::sleep(Duration::from_millis(60)).await;
    let hook_set = HookSet::managed(context);
    let mut errors = hook_set.load_errors();
    for hook in &hook_set.hooks {
        errors.extend(hook.backend.compile(context).await.err());
    }
    if errors.is_empty() {
        let in_use = Vec::from_iter(hook_set.hooks.iter().filter_map(|hook| hook.digest()));
        cache::keep_only(&context.home, &in_use);
    }
    publish().map(|()| errors)
}

/// Returns the error for a command that names a managed hook, if `name` is one.
pub fn not_yours(name: &str) -> Option<anyhow::Error> {
    let layer = managed_layer::load().ok()??;
    layer.file.hooks.iter().chain(&layer.rules_scope()).any(|entry| *entry.name() == *name).then(|| {
        anyhow!(
            "{name} is managed by {}; only an administrator can change it, with sudo and --managed",
            layer.path.shown()
        )
    })
}
