//! Finds the config entries that cannot take a given tool call, without opening their files.
//!
//! The events and matcher of a manifest depend only on the hook's bytes, so they are cached by the file's
//! digest or stamp. There is one cache file for each list of configs. An entry that is not in the cache is
//! opened, unless the entry itself rules the call out.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{context::LoadContext, hook::Hook, wasm_file::accepted_digest};
use crate::{
    config::{entry::HookEntry, layer::Layer, merged::Settings, source::Source},
    platform::files::Stamp,
    store::{file, home},
    types::{
        action::{self, Base},
        digest::{self, Digest},
        event::{Event, EventKind},
        matcher::Match,
    },
    wasm::builtin,
};

/// The tool call that will be a job's only event.
#[derive(Clone, Copy)]
pub struct OneCall<'a> {
    pub event: &'a Event,
    pub agent: &'a str,
    pub cwd: &'a Path,
}

/// The cache key that identifies the file that an entry would run.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum FileKey {
    Pinned(Digest),
    OnDisk(Stamp),
}

/// The events and the matcher of a manifest.
#[derive(Serialize, Deserialize)]
struct Scope(Vec<EventKind>, Match);

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Takes,
    /// The entry matches only if another hook changes the call's arguments, and so its actions.
    AfterChange,
    Never,
}

pub struct Prefilter {
    path: PathBuf,
    cache: HashMap<FileKey, Scope>,
    is_dirty: bool,
    /// The cache key and the fit of each entry, indexed by layer and then by entry. A config's rules come last.
    entries: Vec<Vec<(Option<FileKey>, Fit)>>,
    call_may_change: bool,
}

impl Prefilter {
    pub fn new(context: &LoadContext, call: OneCall<'_>, layers: &[Arc<Layer>], settings: &Settings) -> Self {
        let paths: Vec<&[u8]> =
            layers.iter().map(|layer| layer.path.as_os_str().as_encoded_bytes()).collect();
        let path = context.home.cache("scopes").join(digest::key(&paths) + ".json");
        let stored: Vec<(FileKey, Scope)> = file::load(&path).ok().flatten().unwrap_or_default();
        let (cache, match_fields) = (HashMap::from_iter(stored), call.match_fields(settings));
        let mut call_may_change = !context.extra.is_empty();
        let mut classify = |layer: &Layer, index, entry: &HookEntry| {
            let key = file_key(layer, index, entry);
            let fit = fit(entry, key.and_then(|key| cache.get(&key)), &match_fields);
            let may_modify = entry.mcp.is_some() || entry.grant.as_ref().is_some_and(|grant| grant.modify);
            call_may_change |= may_modify && fit == Fit::Takes;
            (key, fit)
        };
        let entries = layers.iter().map(|layer| {
            let rules = layer.rules_scope();
            let entries = layer.file.hooks.iter().chain(&rules);
            entries.enumerate().map(|(index, entry)| classify(layer, index, entry)).collect()
        });
        Self { entries: entries.collect(), path, cache, is_dirty: false, call_may_change }
    }

    pub fn must_load(&self, depth: usize, index: usize) -> bool {
        let (_, fit) = self.entries[depth][index];
        fit == Fit::Takes || fit == Fit::AfterChange && self.call_may_change
    }

    /// Caches the events and matcher of the hook that an entry loaded as.
    pub fn learn(&mut self, depth: usize, index: usize, hook: &Hook) {
        let ((Some(key), _), Some(file)) = (self.entries[depth][index], hook.backend.file()) else {
            return;
        };
        self.cache.entry(key).or_insert_with(|| {
            self.is_dirty = true;
            Scope(file.manifest.events.clone(), file.manifest.matcher.clone())
        });
    }

    pub fn save(mut self) {
        if self.is_dirty {
            let in_use = self.entries.iter().flatten().filter_map(|(key, _)| *key);
            let kept: Vec<_> = in_use.filter_map(|key| self.cache.remove_entry(&key)).collect();
            // A failed write only makes the next call slower.
            let _ = file::save_quickly(&self.path, &kept);
        }
    }
}

impl OneCall<'_> {
    /// Returns a copy of the event with only the fields that `match` looks at.
    fn match_fields(self, settings: &Settings) -> Event {
        let (tool, base) = (self.event.text("tool"), Base { cwd: self.cwd, home: &home::user_dir() });
        let actions = action::of_event(self.event, base, &settings.mappings);
        let mut match_fields = Event::new(self.event.kind, Value::Null).with("tool", tool.into());
        match_fields.other_tool_names.clone_from(&self.event.other_tool_names);
        match_fields.with("agent", self.agent.into()).with("actions", actions.into())
    }
}

fn file_key(layer: &Layer, index: usize, entry: &HookEntry) -> Option<FileKey> {
    // The user can write the cache, so it has no say in which calls a managed hook takes.
    let source = Source::parse(entry.source.as_ref().filter(|_| !layer.is_managed())?, layer.dir());
    match (accepted_digest(entry, Some((layer, index)), &source), &source) {
        (Some(digest), _) => Some(FileKey::Pinned(digest)),
        (None, Source::Builtin(name)) => Some(FileKey::Pinned(builtin::find(name).ok()?.digest)),
        (None, Source::File(path)) => Stamp::if_stable(&fs::metadata(path).ok()?).map(FileKey::OnDisk),
        (None, Source::Remote(_)) => None,
    }
}

fn fit(entry: &HookEntry, scope: Option<&Scope>, event: &Event) -> Fit {
    let events = entry.events.as_ref().or(scope.map(|Scope(events, _)| events));
    if events.is_some_and(|events| !events.contains(&event.kind)) {
        return Fit::Never;
    }
    let all = Match::default();
    let matcher =
        entry.matcher.as_ref().unwrap_or(&all).over(scope.map_or(&all, |Scope(_, matcher)| matcher));
    if matcher.accepts(event) {
        Fit::Takes
    } else if (Match { actions: None, ..matcher }).accepts(event) {
        Fit::AfterChange
    } else {
        Fit::Never
    }
}
