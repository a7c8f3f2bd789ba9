//! Loads the user's own config, and keeps its last good text to run while the file is broken or half saved.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::anyhow;
use serde::{Deserialize, Serialize};

use super::{layer::Layer, lock, parsed};
use crate::{
    store::{file, home::Home},
    types::{
        digest,
        text::ShowPath,
        toml_source::{TomlSource, Version},
    },
};

/// How long an editor may need to finish saving a config that has vanished or lost its end.
const SAVE_TIME: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
struct LastGood {
    version: Version,
    text: String,
    lock: String,
}

/// The user's config as it runs, with what the user must be told about it.
#[derive(Default)]
pub struct Loaded {
    pub layer: Option<Layer>,
    pub notice: Option<String>,
    pub error: Option<anyhow::Error>,
}

fn record_path(home: &Home, config: &Path) -> PathBuf {
    home.data("last-good").join(digest::record_name(config))
}

pub fn save(home: &Home, layer: &Layer) {
    if home.is_read_only() {
        return;
    }
    let record = LastGood { version: Version, text: layer.text.clone(), lock: layer.lock_text.clone() };
    // Ignoring an error is safe: without this copy, a broken config escalates every call.
    let _ = file::save_quickly(&record_path(home, &layer.path), &record);
}

/// Checks whether a config has no key at all. An editor leaves such a file for a moment while it saves.
pub fn is_blank(text: &str) -> bool {
    text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'))
}

/// Loads the config at `path`. `read` returns its text, or `None` if it may be absent and is.
pub fn load(home: &Home, path: &Path, read: impl Fn() -> anyhow::Result<Option<String>>) -> Loaded {
    let good =
        file::load::<LastGood>(&record_path(home, path)).ok().flatten().filter(|good| !is_blank(&good.text));
    let is_cut = |text: &str| {
        good.as_ref().is_some_and(|good| text.len() < good.text.len() && good.text.starts_with(text))
    };
    let mut text = read();
    if matches!(&text, Ok(text) if is_cut(text.as_deref().unwrap_or_default())) {
        std::thread::sleep(SAVE_TIME);
        text = read();
    }
    let earlier =
        || Layer::parse(path, good.as_ref()?.text.clone()).ok()?.with_lock(good.as_ref()?.lock.clone()).ok();
    let shown = path.shown();
    let notice = |layer, notice| Loaded { layer, notice: Some(notice), error: None };
    let parsed = match text {
        Ok(None) if is_dangling(path) => match earlier() {
            None => Err(anyhow!("{shown} is a link that leads nowhere; mend the link, or remove it")),
            layer => {
                return notice(
                    layer,
                    format!(
                        "{shown} is a link that leads nowhere, so its last good text runs. Mend the link."
                    ),
                );
            }
        },
        Ok(None) if good.is_some() => {
            if !home.is_read_only() {
                let _ = fs::remove_file(record_path(home, path));
            }
            let had_hooks = earlier().is_some_and(|layer| layer.has_guards());
            return Loaded {
                notice: had_hooks.then(|| format!("{shown} is gone, so its hooks no longer run.")),
                ..Loaded::default()
            };
        }
        Ok(None) => return Loaded::default(),
        Ok(Some(text)) if is_blank(&text) => {
            let layer = earlier();
            let meanwhile =
                if layer.is_some() { "its last good text runs" } else { "none of your own hooks run" };
            return notice(
                layer,
                format!("{shown} is empty, so {meanwhile}. If you want no hooks, write `version = 1` in it."),
            );
        }
        Ok(Some(text)) => parse(home, path, text),
        Err(error) => Err(error),
    };
    let layer = match parsed {
        Ok(layer) => layer,
        Err(error) => return Loaded { layer: earlier(), notice: None, error: Some(error) },
    };
    if good.as_ref().is_none_or(|good| good.text != layer.text || good.lock != layer.lock_text) {
        save(home, &layer);
    }
    // A file that was cut between two lines cannot be told from one that was edited, so it runs as it is.
    let before = is_cut(&layer.text).then(earlier).flatten().filter(|_| layer.text.trim() != "version = 1");
    let lost = before.and_then(|before| {
        let hook = before.file.hooks.get(layer.file.hooks.len()).map(|hook| format!("hook {}", hook.name()));
        hook.or_else(|| {
            Some(format!("the rule of line {}", before.file.rules.get(layer.file.rules.len())?.line))
        })
    });
    let notice = lost.map(|lost| {
        format!("{shown} now ends before {lost}, which no longer runs. Check that the file was saved whole.")
    });
    Loaded { layer: Some(layer), notice, error: None }
}

fn parse(home: &Home, path: &Path, text: String) -> anyhow::Result<Layer> {
    let (layer, lock_text) = (Layer::parse_cached(home, path, text)?, lock::read(path)?);
    let lock = parsed::parse(home, TomlSource { path: &lock::path(path), text: &lock_text })?;
    Ok(Layer { lock, lock_text, ..layer })
}

/// Checks whether a missing file, or a folder above it, is a link whose target is missing.
pub fn is_dangling(path: &Path) -> bool {
    let nearest = path.ancestors().find_map(|part| Some((part, part.symlink_metadata().ok()?)));
    nearest.is_some_and(|(part, metadata)| metadata.is_symlink() && !part.exists())
}
