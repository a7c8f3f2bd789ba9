//! `hookcage trust`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{anyhow, bail, ensure};

use super::{Status, console, powers, summary::Summary};
use crate::{
    config::{
        layers::{Layer, Layers, project_paths, real_path, workspace_of},
        pin::Pin,
        trust::{self, Trusted, TrustedHook},
    },
    pipeline::{
        hook::{Backend, Hook},
        host::{Host, Options},
        roster::{Roster, Site},
    },
    store::{file, home::CONFIG_NAME},
    types::toml_source::Version,
};

/// Review a project's hookcage.toml, and let its hooks run from a copy that is kept outside it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage trust")]
pub struct Args {
    /// A project's folder or its config [default: each config from the root down to the current folder]
    path: Option<PathBuf>,
    /// Accept without a question
    #[arg(long)]
    yes: bool,
    /// Drop the trusted copy, so that the project's hooks stop running
    #[arg(long)]
    revoke: bool,
}

impl Args {
    pub(super) async fn run(self) -> anyhow::Result<Status> {
        let host = Host::new(Options { one_shot: true, ..Options::default() })?;
        let home = &host.0.home;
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
        ensure!(!paths.is_empty(), "there is no {wanted} {CONFIG_NAME} {place}");
        let mut all_done = true;
        for path in &paths {
            all_done &= match file::read_typed(path) {
                Ok(Some(text)) if !self.revoke => review(&host, Layer::parse(path, text)?, self.yes).await?,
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
        crate::setup::wiring::refresh(&host.0).iter().for_each(console::say);
        Ok(Status::passing(all_done))
    }
}

async fn revoke(host: &Host, path: &Path, yes: bool) -> anyhow::Result<bool> {
    let agreed = console::agrees(&format!("Stop running the hooks of {}?", path.display()), yes).await;
    if agreed && Trusted::revoke(&host.0.home, path)? {
        console::say(format!("{} is no longer trusted.", path.display()));
    }
    Ok(agreed)
}

/// What is stored is what was read before the question, whatever happens to the files meanwhile.
async fn review(host: &Host, layer: Layer, yes: bool) -> anyhow::Result<bool> {
    let (home, layer) = (&host.0.home, Arc::new(layer.under_review()));
    let site = Site { workspace: &workspace_of(home, layer.dir()), dirs: &[] };
    let roster = Roster::of(&host.0, Layers { layers: vec![layer.clone()], ..Layers::default() }, site, None);
    if let Some(error) = roster.load_errors().first() {
        bail!("{error}");
    }
    let (mut hooks, mut copies) = (BTreeMap::new(), Vec::new());
    for (entry, hook) in layer.file.hooks.iter().zip(&roster.hooks) {
        if let Backend::Wasm(wasm) = &hook.backend {
            copies.extend(wasm.file.bytes_on_disk()?);
        }
        hooks
            .insert(entry.name(), TrustedHook { digest: hook.digest(), pins: Pin::all(entry, layer.dir())? });
    }
    let record = Trusted { version: Version, path: layer.path.clone(), text: layer.text.clone(), hooks };
    let earlier = Trusted::load(home, &layer.path).ok().flatten();
    let is_new = earlier.as_ref().is_none_or(|earlier| !earlier.is_like(&record));
    if is_new {
        show(&layer, &roster.hooks, &record, earlier.as_ref());
        if !console::agrees("Trust it?", yes).await {
            return Ok(false);
        }
    }
    for hook in &roster.hooks {
        if let Backend::Wasm(wasm) = &hook.backend {
            wasm.program(&host.0).await.map_err(|why| anyhow!(why))?;
        }
    }
    // The copies come first, so that a record never names one that is missing.
    copies.iter().try_for_each(|bytes| trust::keep_blob(home, bytes).map(drop))?;
    record.save(home)?;
    console::say(format!(
        "{} is trusted{}.",
        layer.path.display(),
        if is_new { "" } else { ", and has not changed" }
    ));
    Ok(true)
}

fn show(layer: &Layer, hooks: &[Arc<Hook>], record: &Trusted, earlier: Option<&Trusted>) {
    console::say(format!("{}\n", layer.path.display()));
    let (old, new) =
        (earlier.map_or("", |earlier| &earlier.text).replace('\r', ""), layer.text.replace('\r', ""));
    match earlier {
        None => new.lines().for_each(|line| console::say(format!("  | {line}"))),
        Some(_) => (similar::TextDiff::from_lines(&old, &new).unified_diff().to_string().lines())
            .for_each(|line| console::say(format!("  | {line}"))),
    }
    for hook in hooks {
        console::say(format!("\n{}", Summary::of_hook(hook).text()));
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
        let runs_commands = matches!(&hook.backend, Backend::Wasm(wasm) if !wasm.grants.commands.is_empty());
        if runs_commands || matches!(hook.backend, Backend::Mcp(_)) {
            console::say(
                "  note     Only project files that the argv names are pinned. What those load is not pinned.",
            );
        }
    }
    console::say(format!("\n{}", powers::EVERY));
}
