//! `hookcage trust`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{bail, ensure};

use super::{console, grants, progress::Step, proposal, status::Status, summary::Summary};
use crate::{
    config::{
        entry::HookEntry,
        layers::{Layer, Layers, project_paths, real_path},
        lock::{self, LockFile},
        pin::Pin,
        source::Source,
        trust::{self, Trusted, TrustedHook},
    },
    hooks::{context::Site, hook::Hook, set::HookSet},
    install::{
        fetch::{self, Checks},
        target::{self, Target},
    },
    pipeline::host::{Host, Options},
    store::{
        batch::Batch,
        file,
        home::{CONFIG_NAME, Home},
    },
    types::{manifest::Name, toml_source::Version},
    wasm::file::HookFile,
};

/// Review a project's hookcage.toml, and let its hooks run from a copy that is kept outside it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage trust")]
pub struct Args {
    /// A project's folder or its config [default: each config from the root down to the current folder]
    path: Option<PathBuf>,
    /// Accept without a question
    #[arg(long, short)]
    yes: bool,
    /// Drop the trusted copy, so that the project's hooks stop running
    #[arg(long)]
    revoke: bool,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let host = Host::new(Options { one_shot: true, ..Options::default() })?;
        let home = &host.context().home;
        let mut paths = match &self.path {
            Some(path) if path.ends_with(CONFIG_NAME) => vec![real_path(&path.join("..")).join(CONFIG_NAME)],
            Some(path) => vec![real_path(path).join(CONFIG_NAME)],
            None => project_paths(home, &[&std::env::current_dir()?]),
        };
        let place = match (&self.path, paths.first()) {
            (Some(_), Some(path)) => format!("at {}", path.display()),
            _ => "here or in a folder above".to_owned(),
        };
        paths.retain(|path| !matches!(Trusted::load(home, path), Ok(None)) || !self.revoke && path.exists());
        let wanted = if self.revoke { "trusted" } else { "project's" };
        let pins_own = !self.revoke && self.path.is_none() && restore_own(&host).await?;
        ensure!(!paths.is_empty() || pins_own, "there is no {wanted} {CONFIG_NAME} {place}");
        if paths.is_empty() {
            console::say("Your own pinned hooks are all stored, and there is no project's config here.");
        }
        let mut all_done = true;
        for path in &paths {
            all_done &= match file::read_typed(path) {
                Ok(Some(text)) if !self.revoke => {
                    review(&host, Layer::with_lock_on_disk(path, text)?, self.yes).await?
                }
                Err(error) if !self.revoke => return Err(error),
                _ if self.revoke => revoke(&host, path, self.yes).await?,
                _ => {
                    console::note(format!(
                        "{} was deleted; `hookcage trust --revoke` drops its trusted copy.",
                        path.display()
                    ));
                    false
                }
            };
        }
        crate::setup::wiring::refresh(host.context()).iter().for_each(console::say);
        Ok(Status::passing(all_done))
    }
}

async fn revoke(host: &Host, path: &Path, yes: bool) -> anyhow::Result<bool> {
    let agreed = console::agrees(&format!("Stop running the hooks of {}?", path.display()), yes).await;
    if agreed && Trusted::revoke(&host.context().home, path)? {
        console::say(format!("{} is no longer trusted.", path.display()));
    }
    Ok(agreed)
}

/// Stores the pinned bytes that the user's own config lacks, as on a new machine. Whether it pins any.
async fn restore_own(host: &Host) -> anyhow::Result<bool> {
    // A config of theirs that does not parse is reported by every call, and must not hold up a project's.
    let Ok(Target { layer, .. }) = Target::own(host.context()) else { return Ok(false) };
    let home = &host.context().home;
    for entry in &layer.file.hooks {
        let Some((source, pin)) = source_of(entry, &layer).zip(layer.lock.pin_of(entry)) else { continue };
        if HookFile::stored(home, &source, pin.digest).is_none() {
            let file = fetch::pinned(home, &source, pin, &Step::getting(&source).bytes()).await?;
            let mut batch = Batch::begin(home).await?;
            target::keep(&mut batch, home, &file)?;
            batch.commit()?;
            super::inspect::check(home, &file).await?;
            console::say(format!("Got the pinned bytes of {}, for {}.", entry.name(), layer.path.display()));
        }
    }
    Ok(!layer.lock.hooks.is_empty())
}

/// Where an entry's bytes come from, unless they are part of this program.
fn source_of(entry: &HookEntry, layer: &Layer) -> Option<Source> {
    Some(Source::parse(entry.source.as_ref()?, layer.dir()))
        .filter(|source| !matches!(source, Source::Builtin(_)))
}

/// The bytes of each entry that is pinned or has an address, and the lock with a pin for each.
async fn gather(
    home: &Home,
    layer: &Layer,
    earlier: &LockFile,
) -> anyhow::Result<(BTreeMap<Name, HookFile>, LockFile)> {
    let (mut files, mut lock) = (BTreeMap::new(), layer.lock.clone());
    for entry in &layer.file.hooks {
        let Some((source, written)) = source_of(entry, layer).zip(entry.source.as_ref()) else { continue };
        let name = entry.name();
        let key = earlier.key_of(&name, written).or(layer.lock.key_of(&name, written));
        let step = || Step::getting(&source);
        let file = match layer.lock.pin_of(entry) {
            Some(pin) => {
                if let Some(key) = key.filter(|key| pin.key.as_ref() != Some(key)) {
                    bail!(
                        "{name} was pinned to the key {key}, and {} no longer holds it to that. Restore the \
                         file; or, if the change is meant, run `hookcage trust --revoke` first",
                        lock::path(&layer.path).display()
                    );
                }
                fetch::pinned(home, &source, pin, &step().bytes()).await?
            }
            None if key.is_some() || matches!(source, Source::Remote(_)) => {
                let checks = Checks { digest: None, key: key.cloned() };
                let fetched = fetch::latest(&source, &checks, &step().bytes()).await?;
                lock = lock.with(&name, Some(&fetched.pin(&name, written)));
                fetched.file
            }
            None => continue,
        };
        files.insert(name, file);
    }
    Ok((files, lock))
}

/// What is stored is what was read before the question, whatever happens to the files meanwhile.
async fn review(host: &Host, layer: Layer, yes: bool) -> anyhow::Result<bool> {
    let (home, layer) = (&host.context().home, Arc::new(layer.under_review()));
    let earlier = Trusted::load(home, &layer.path).ok().flatten();
    let earlier_lock = LockFile::parse(&layer.path, earlier.as_ref().map_or("", |earlier| &earlier.lock))?;
    let (in_hand, lock) = gather(home, &layer, &earlier_lock).await?;
    let hook_set = HookSet::for_review(host.context(), layer.clone(), &in_hand);
    if let Some(error) = hook_set.load_errors().first() {
        bail!("{error}");
    }
    let mut hooks = BTreeMap::new();
    for (entry, hook) in layer.file.hooks.iter().zip(&hook_set.hooks) {
        hooks
            .insert(entry.name(), TrustedHook { digest: hook.digest(), pins: Pin::all(entry, layer.dir())? });
    }
    let lock_text = if lock == layer.lock { layer.lock_text.clone() } else { lock.to_toml()? };
    let record = Trusted {
        version: Version,
        path: layer.path.clone(),
        text: layer.text.clone(),
        lock: lock_text,
        hooks,
    };
    let is_new = earlier.as_ref().is_none_or(|earlier| !earlier.is_like(&record));
    if is_new {
        show(&layer, &lock, &hook_set.hooks, &record, earlier.as_ref());
        if !console::agrees("Trust it?", yes).await {
            return Ok(false);
        }
    }
    for hook in &hook_set.hooks {
        proposal::compile(host, hook).await?;
    }
    // The copies come first, so that a record never names one that is missing.
    let mut batch = Batch::begin(home).await?;
    for hook in &hook_set.hooks {
        if let Some(file) = hook.backend.file() {
            target::keep(&mut batch, home, file)?;
        }
    }
    if lock != layer.lock {
        target::draft_lock(&mut batch, &layer, &lock)?;
    }
    batch.private(&trust::record_path(home, &layer.path), &serde_json::to_vec(&record)?)?;
    batch.commit()?;
    console::say(format!(
        "{} is trusted{}.",
        layer.path.display(),
        if is_new { "" } else { ", and has not changed" }
    ));
    // A pinned file that differs on disk is not what was trusted just now.
    let site = Site { workspace: layer.dir(), dirs: &[layer.dir()] };
    let mut found = Layers::find(home, None, site.dirs);
    (found.notices, found.broken) = Default::default();
    found.layers.retain(|found| found.path == layer.path);
    HookSet::of(host.context(), found, site).notices.iter().for_each(console::say);
    Ok(true)
}

fn show(layer: &Layer, lock: &LockFile, hooks: &[Arc<Hook>], record: &Trusted, earlier: Option<&Trusted>) {
    console::say(format!("{}\n", layer.path.display()));
    let (old, new) =
        (earlier.map_or("", |earlier| &earlier.text).replace('\r', ""), layer.text.replace('\r', ""));
    match earlier {
        None => new.lines().for_each(|line| console::say(format!("  | {line}"))),
        Some(_) => (similar::TextDiff::from_lines(&old, &new).unified_diff().to_string().lines())
            .for_each(|line| console::say(format!("  | {line}"))),
    }
    for (entry, hook) in layer.file.hooks.iter().zip(hooks) {
        console::say(format!("\n{}", Summary::of_hook(hook).text()));
        match lock.pin_of(entry) {
            Some(pin) if Some(pin.digest) != hook.digest() => {
                console::say(
                    "  note     The lock has another release's copy of it; this hookcage runs its own.",
                );
            }
            Some(pin) => pin.key.iter().for_each(|key| console::say(format!("  signed   by {key}"))),
            None => {}
        }
        let Some(now) = record.hooks.get(&hook.name) else { continue };
        let before = earlier.and_then(|earlier| earlier.hooks.get(&hook.name));
        if let Some(digest) =
            before.and_then(|before| before.digest).filter(|digest| Some(*digest) != now.digest)
        {
            console::say(format!("  changed  its file; the trusted one is {digest}"));
        }
        for pin in &now.pins {
            let changed = before.is_some_and(|before| !before.pins.iter().any(|old| old.is_like(pin)));
            let label = if changed { "changed" } else { "pinned" };
            let absent = if pin.digest.is_none() { " (as absent)" } else { "" };
            console::say(format!(
                "  {label:<9}{}{absent}",
                crate::types::text::one_line(&pin.path.to_string_lossy())
            ));
        }
        if !hook.backend.argvs().is_empty() {
            console::say(format!("  note     {}", grants::LOADS_ARE_NOT_PINNED));
        }
    }
    console::say(format!("\n{}", grants::EVERY));
}
