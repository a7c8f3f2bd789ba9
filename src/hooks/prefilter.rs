//! Telling which entries cannot take a tool call, without session_options their files.
//!
//! What a manifest takes follows from the hook's bytes, so it is remembered by them: in one file
//! for all the hooks of a place. An entry that is not known there is opened.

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
    config::{entry::HookEntry, layers::Layer, merged::Settings, source::Source},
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

/// The only event that a job will get.
#[derive(Clone, Copy)]
pub struct OneCall<'a> {
    pub event: &'a Event,
    pub agent: &'a str,
    pub cwd: &'a Path,
}

/// The bytes that an entry would run.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Bytes {
    Pinned(Digest),
    OnDisk(Stamp),
}

/// What a manifest takes.
#[derive(Serialize, Deserialize)]
struct Scope(Vec<EventKind>, Match);

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Takes,
    /// Only if a hook changes the call, and with it its actions.
    AfterChange,
    Never,
}

pub struct Prefilter {
    path: PathBuf,
    known: HashMap<Bytes, Scope>,
    has_learnt: bool,
    /// For each entry of each layer.
    entries: Vec<Vec<(Option<Bytes>, Fit)>>,
    call_may_change: bool,
}

impl Prefilter {
    pub fn new(context: &LoadContext, call: OneCall<'_>, layers: &[Arc<Layer>], settings: &Settings) -> Self {
        let paths: Vec<&[u8]> =
            layers.iter().map(|layer| layer.path.as_os_str().as_encoded_bytes()).collect();
        let path = context.home.cache("scopes").join(digest::key(&paths) + ".json");
        let stored: Vec<(Bytes, Scope)> = file::load(&path).ok().flatten().unwrap_or_default();
        let (known, outline) = (HashMap::from_iter(stored), call.outline(settings));
        let mut call_may_change = !context.extra.is_empty();
        let mut sift = |layer: &Layer, index, entry: &HookEntry| {
            let bytes = bytes_of(layer, index, entry);
            let fit = fit(entry, bytes.and_then(|bytes| known.get(&bytes)), &outline);
            let may_modify = entry.mcp.is_some() || entry.grant.as_ref().is_some_and(|grant| grant.modify);
            call_may_change |= may_modify && fit == Fit::Takes;
            (bytes, fit)
        };
        let entries = layers.iter().map(|layer| {
            layer.file.hooks.iter().enumerate().map(|(index, entry)| sift(layer, index, entry)).collect()
        });
        Self { entries: entries.collect(), path, known, has_learnt: false, call_may_change }
    }

    pub fn lets_through(&self, depth: usize, index: usize) -> bool {
        let (_, fit) = self.entries[depth][index];
        fit == Fit::Takes || fit == Fit::AfterChange && self.call_may_change
    }

    /// Takes note of the hook that an entry proved to be.
    pub fn learn(&mut self, depth: usize, index: usize, hook: &Hook) {
        let ((Some(bytes), _), Some(file)) = (self.entries[depth][index], hook.backend.file()) else {
            return;
        };
        self.known.entry(bytes).or_insert_with(|| {
            self.has_learnt = true;
            Scope(file.manifest.events.clone(), file.manifest.matcher.clone())
        });
    }

    pub fn save(mut self) {
        if self.has_learnt {
            let in_use = self.entries.iter().flatten().filter_map(|(bytes, _)| *bytes);
            let kept: Vec<_> = in_use.filter_map(|bytes| self.known.remove_entry(&bytes)).collect();
            // Without it the next call is only slower.
            let _ = file::save_quickly(&self.path, &kept);
        }
    }
}

impl OneCall<'_> {
    /// The event, with only the fields that `match` looks at.
    fn outline(self, settings: &Settings) -> Event {
        let (tool, base) = (self.event.text("tool"), Base { cwd: self.cwd, home: &home::user_dir() });
        let actions = action::of_call(tool, self.event.get("arguments"), base, &settings.mappings);
        let outline = Event::new(self.event.kind, Value::Null).with("tool", tool.into());
        outline.with("agent", self.agent.into()).with("actions", actions.into())
    }
}

fn bytes_of(layer: &Layer, index: usize, entry: &HookEntry) -> Option<Bytes> {
    let source = Source::parse(entry.source.as_ref()?, layer.dir());
    match (accepted_digest(entry, Some((layer, index)), &source), &source) {
        (Some(digest), _) => Some(Bytes::Pinned(digest)),
        (None, Source::Builtin(name)) => Some(Bytes::Pinned(builtin::find(name).ok()?.digest)),
        (None, Source::File(path)) => Stamp::settled(&fs::metadata(path).ok()?).map(Bytes::OnDisk),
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
    match matcher.accepts(event) {
        true => Fit::Takes,
        false if (Match { actions: None, ..matcher }).accepts(event) => Fit::AfterChange,
        false => Fit::Never,
    }
}
