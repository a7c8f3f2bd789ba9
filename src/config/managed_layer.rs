//! Loads the machine's managed config. It uses no cache and no last good copy, since the user can write those.

use anyhow::{Context, ensure};

use super::{last_good, layer::Layer, lock, managed, policy::PolicyTable};
use crate::{store::file, types::text::ShowPath};

/// Returns the managed config, or `None` if the machine has none. Each error names the file.
pub fn load() -> anyhow::Result<Option<Layer>> {
    if !managed::exists() {
        return Ok(None);
    }
    let path = managed::config_file();
    check_owners()?;
    let text = file::require_text(&path)?;
    // A deployment that was cut short leaves such a file.
    ensure!(
        !last_good::is_blank(&text),
        "{} is empty; if it is to hold nothing, write `version = 1` in it",
        path.shown()
    );
    let layer = Layer::parse(&path, text)?;
    let with_lock = lock::read(&path).and_then(|lock_text| layer.with_lock(lock_text));
    with_lock.map(Some).with_context(|| format!("the lock of {} cannot be used", path.shown()))
}

/// Checks that only root can change the managed config, its lock and its store.
pub fn check_owners() -> anyhow::Result<()> {
    let path = managed::config_file();
    let checked = [&path, &lock::path(&path), managed::store().data_dir()]
        .into_iter()
        .try_for_each(managed::check_owner);
    checked.with_context(|| format!("{} cannot be trusted", path.shown()))
}

/// Returns the machine's policy, which allows everything if there is none.
pub fn policy() -> anyhow::Result<PolicyTable> {
    Ok(load()?.and_then(|layer| layer.file.policy).unwrap_or_default())
}
