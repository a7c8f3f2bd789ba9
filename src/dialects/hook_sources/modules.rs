//! Finds the JavaScript modules that OpenCode and Pi load. Each runs inside the agent, and can hook any event.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::search::{Origin, Search};
use crate::{
    dialects::{
        opencode, pi,
        plugin::{self, Plugin},
    },
    types::json,
};

const CONFIGS: [&str; 4] = ["opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc"];

/// Adds the plugins of one of OpenCode's settings folders.
pub(super) fn opencode_folder(search: &mut Search, folder: &Path, origin: &Origin) {
    for name in ["plugin", "plugins"] {
        for path in search.list(&folder.join(name)).iter().filter(|path| is_module(path)) {
            add_file(search, opencode::PLUGIN, path, origin);
        }
    }
    opencode_configs(search, folder, origin);
}

pub(super) fn opencode_configs(search: &mut Search, folder: &Path, origin: &Origin) {
    for name in CONFIGS {
        opencode_config(search, &folder.join(name), origin);
    }
}

pub(super) fn opencode_config(search: &mut Search, path: &Path, origin: &Origin) {
    let config = search.read(path);
    if search.is_new(path) {
        opencode_list(search, path, &config, origin);
    }
}

/// Adds the plugins that a config names, each alone or as the first of a pair with its options.
pub(super) fn opencode_list(search: &mut Search, path: &Path, config: &Value, origin: &Origin) {
    for entry in json::items(&config["plugin"]) {
        if let Some(source) = entry.as_str().or(entry[0].as_str()) {
            add_named(search, opencode::PLUGIN, path, source, origin);
        }
    }
}

/// Adds the extensions and packages of one of Pi's settings folders.
pub(super) fn pi_folder(search: &mut Search, folder: &Path, origin: &Origin) {
    let extensions = folder.join("extensions");
    if search.read(&extensions.join("package.json"))["pi"]["extensions"].is_array() {
        add(search, &extensions.join("package.json"), &extensions.to_string_lossy(), origin);
    }
    for path in search.list(&extensions) {
        let is_package = ["index.ts", "index.js", "package.json"].iter().any(|name| path.join(name).exists());
        if is_package && search.is_new(&path) {
            add(search, &path, &path.to_string_lossy(), origin);
        } else if is_module(&path) {
            add_file(search, pi::PLUGIN, &path, origin);
        }
    }
    let path = folder.join("settings.json");
    let settings = search.read(&path);
    for entry in ["extensions", "packages"].iter().flat_map(|key| json::items(&settings[key])) {
        let source = entry.as_str().unwrap_or(json::text(&entry["source"]));
        // These only turn on or off what is found elsewhere.
        let is_switch = source.starts_with(['!', '+', '-']) || source.starts_with("builtin:");
        if !source.is_empty() && !is_switch && entry["extensions"] != json!([]) {
            add_named(search, pi::PLUGIN, &path, source, origin);
        }
    }
}

fn is_module(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "js" || extension == "ts") && !path.is_dir()
}

/// Adds a module that a settings file names by a path or as a package.
fn add_named(search: &mut Search, own: Plugin, settings: &Path, source: &str, origin: &Origin) {
    let path: PathBuf = settings.parent().unwrap_or(settings).join(source.trim_start_matches("file://"));
    let is_path = source.starts_with(['.', '/']) || source.starts_with("file://");
    if is_path && path.is_file() {
        add_file(search, own, &path.components().collect::<PathBuf>(), origin);
    } else {
        add(search, settings, source, origin);
    }
}

/// Adds a module's file. The code of hookcage's own plugin only runs its entries, so those are added instead.
fn add_file(search: &mut Search, own: Plugin, path: &Path, origin: &Origin) {
    if !search.is_new(path) {
        return;
    }
    let text = search.text(path).filter(|text| own.is_intact(text));
    match text.and_then(|text| json::parse(plugin::settings_in(&text)).ok()) {
        Some(settings) => search.add(path, origin, &settings["hooks"]),
        None => add(search, path, &path.to_string_lossy(), origin),
    }
}

fn add(search: &mut Search, file: &Path, source: &str, origin: &Origin) {
    search.add(file, origin, &json!({ "*": [{ "type": "module", "command": source }] }));
}
