//! Making a hook of each entry: finding the bytes that it may run, and naming it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, ensure};

use super::{
    hook::{Backend, Hook, WasmHook},
    host::HostState,
    set::{HookSet, Site},
};
use crate::{
    config::{
        entry::HookEntry,
        file::ModelTable,
        layers::{Layer, real_path},
        lock::LockFile,
        source::Source,
        trust::{self, TrustedHook},
    },
    mcp::{connection::Launch, hook::McpHook, server::Server},
    types::{
        digest::{self, Digest},
        event::EventKind,
        grant,
        manifest::Name,
        toml_source::ValidationError,
    },
    wasm::file::HookFile,
};

pub struct Loader<'a> {
    pub host: &'a HostState,
    pub site: Site<'a>,
    pub earlier: Option<&'a HookSet>,
    /// Files that are being reviewed, and are not stored yet.
    pub in_hand: Option<&'a BTreeMap<Name, HookFile>>,
    pub names: BTreeSet<Name>,
    pub hooks: Vec<Arc<Hook>>,
    pub notices: Vec<String>,
}

/// A config, and the place of an entry in it. `None` for a hook that was given beside the config.
pub type Place<'a> = Option<(&'a Layer, usize)>;

/// What `trust` or the lock holds an entry to. A bundled hook is the one in this binary.
pub fn accepted_digest(entry: &HookEntry, place: Place<'_>, source: &Source) -> Option<Digest> {
    let (layer, _) = place.filter(|_| !matches!(source, Source::Builtin(_)))?;
    match layer.trusted() {
        // A record with no digest must match no file.
        Some(hooks) => Some(hooks.get(&entry.name()).and_then(|hook| hook.digest).unwrap_or(Digest([0; 32]))),
        None => layer.lock.pin_of(entry).map(|pin| pin.digest),
    }
}

impl<'a> Loader<'a> {
    pub fn new(host: &'a HostState, site: Site<'a>) -> Self {
        let (names, hooks, notices) = Default::default();
        Self { host, site, earlier: None, in_hand: None, names, hooks, notices }
    }

    /// Names tell hooks apart in messages and in the log, so a later one never takes an earlier one's.
    pub fn claim(&mut self, wanted: Name) -> Name {
        let (mut name, mut number) = (wanted.clone(), 1);
        while !self.names.insert(name.clone()) {
            number += 1;
            name = Name::lossy(&format!("{}-{number}", wanted.chars().take(56).collect::<String>()));
        }
        name
    }

    pub fn push(&mut self, hook: Hook) -> Arc<Hook> {
        let hook = Arc::new(Hook { name: self.claim(hook.name), ..hook });
        self.hooks.push(hook.clone());
        hook
    }

    pub fn add(&mut self, entry: &HookEntry, place: Place<'_>, model: Option<&ModelTable>) -> Arc<Hook> {
        let layer = place.map(|(layer, _)| layer);
        let base =
            layer.map_or_else(|| std::env::current_dir().unwrap_or_default(), |layer| layer.dir().to_owned());
        let origin = layer.map_or("--hook".to_owned(), |layer| layer.path.display().to_string());
        let trusted = layer.and_then(|layer| layer.trusted()?.get(&entry.name()));
        let mut hook = match &entry.source {
            Some(source) => {
                let source = Source::parse(source, &base);
                self.wasm(entry, place, &source, &base)
                    .unwrap_or_else(|error| self.broken(entry, place, &source, &error))
            }
            None => self.mcp(entry, base, &origin, trusted),
        };
        hook.pins = trusted.map(|trusted| trusted.pins.clone()).unwrap_or_default();
        self.push(Hook { origin, model: model.cloned().unwrap_or_default(), ..hook })
    }

    fn wasm(
        &mut self,
        entry: &HookEntry,
        place: Place<'_>,
        source: &Source,
        base: &Path,
    ) -> anyhow::Result<Hook> {
        let in_project = place.is_some_and(|(layer, _)| layer.is_project());
        let file = self.file(entry, place, source)?;
        let mut entry = entry.clone();
        if place.is_none() {
            let (mut offer, asks) = (entry.grant.take().unwrap_or_default(), &file.manifest.grants);
            // One `--grant` goes to every `--hook`, and each takes the commands that it names.
            offer.commands.retain(|name, _| asks.commands.contains_key(name));
            entry.grant = Some(if self.host.accept_grants { offer.accepting(asks) } else { offer });
            entry.name = Some(file.manifest.name.clone());
        }
        let name = entry.name();
        // A project that names the user's hook must not get at its state or its runs.
        let project = if in_project { base.as_os_str().as_encoded_bytes() } else { &[] };
        let identity = digest::key(&[name.as_bytes(), source.to_string().as_bytes(), project]);
        // A package of a larger checkout runs its commands in its own folder.
        let dir = Some(base).filter(|base| in_project && base.starts_with(self.site.workspace));
        Hook::wasm(name, &entry, WasmHook::new(&entry, file, identity, base, dir)).map_err(
            |error| match place {
                Some((layer, index)) => explain(layer, index, error),
                None => anyhow!(
                    "{source}: `{}`: {}; a [[hook]] in a config can set that",
                    error.keys.join("."),
                    error.message
                ),
            },
        )
    }

    /// The bytes that an entry stands for. Where a digest was accepted, no others will do.
    fn file(&mut self, entry: &HookEntry, place: Place<'_>, source: &Source) -> anyhow::Result<HookFile> {
        let (home, name) = (&self.host.home, entry.name());
        if let Some(file) = self.in_hand.and_then(|files| files.get(&name)) {
            return Ok(file.clone());
        }
        let at_use = |error: anyhow::Error| match place {
            Some((layer, index)) => explain(layer, index, ValidationError::at("use", format!("{error:#}"))),
            None => error,
        };
        let (layer, digest) = match (place, accepted_digest(entry, place, source), source) {
            (Some((layer, _)), Some(digest), _) => (layer, digest),
            (Some(_), None, Source::Remote(_)) => {
                let command = if place.is_some_and(|(layer, _)| layer.is_project()) {
                    "trust".to_owned()
                } else {
                    format!("update {name}")
                };
                return Err(at_use(anyhow!("it is not pinned; `hookcage {command}` downloads and shows it")));
            }
            _ => return HookFile::open(home, source).map_err(at_use),
        };
        let copy = HookFile::stored(home, source, digest);
        if layer.trusted().is_some() {
            ensure!(
                copy.is_some(),
                "the trusted copy of {source} is gone or damaged; run `hookcage trust` again"
            );
        }
        let has_changed =
            || matches!(source, Source::File(path) if HookFile::digest_at(home, path) != Some(digest));
        if copy.is_some() && has_changed() {
            let is_locked =
                LockFile::parse(&layer.path, &layer.lock_text).is_ok_and(|lock| lock.pin_of(entry).is_some());
            let (done, command) = if is_locked {
                ("pinned", format!("update {name}"))
            } else {
                ("trusted", "trust".to_owned())
            };
            self.notices.push(format!(
                "{source} changed or vanished after it was {done}; the {done} copy still runs. \
                 Run `hookcage {command}` to review the change."
            ));
        }
        let original = || HookFile::open(home, source).ok().filter(|original| original.digest == digest);
        copy.or_else(original).with_context(|| {
            format!("the pinned copy of {source} is missing or damaged; `hookcage trust` gets it again")
        })
    }

    /// A hook that cannot load still fails for the events that it is known, or likely, to take.
    fn broken(&self, entry: &HookEntry, place: Place<'_>, source: &Source, error: &anyhow::Error) -> Hook {
        let home = &self.host.home;
        let mut hook = Hook::new(entry.name(), entry, Backend::Broken(format!("{error:#}")));
        // Bytes that nobody accepted have no say in which events are held.
        let copy =
            accepted_digest(entry, place, source).map(|digest| Source::File(trust::blob_path(home, digest)));
        let manifest = match &copy {
            Some(copy) => HookFile::last_known(home, copy)
                .filter(|(digest, _)| Some(*digest) == accepted_digest(entry, place, source)),
            None => HookFile::open(home, source)
                .ok()
                .map(|file| (file.digest, file.manifest))
                .or_else(|| HookFile::last_known(home, source)),
        };
        match manifest {
            Some((_, manifest)) => hook.adopt(&manifest),
            // It has never loaded, and whoever named it on the command line has been told.
            None if place.is_none() => hook.events = Some(vec![EventKind::Stop, EventKind::PostCompact]),
            None => {}
        }
        hook
    }

    fn mcp(&self, entry: &HookEntry, dir: PathBuf, origin: &str, trusted: Option<&TrustedHook>) -> Hook {
        let launch = Launch {
            argv: grant::anchored(entry.mcp.as_deref().unwrap_or_default(), &dir),
            dir: real_path(&dir),
            inherited: entry.env.clone().unwrap_or_default(),
            set: Vec::new(),
        };
        let name = entry.name();
        let pins = trusted.map_or(&[][..], |trusted| &trusted.pins);
        let mut earlier = self.earlier.iter().flat_map(|hook_set| &hook_set.hooks);
        let running = earlier.find_map(|hook| match &hook.backend {
            Backend::Mcp(mcp) if hook.name == name && hook.origin == origin && hook.pins == pins => {
                Some(mcp.server.clone()).filter(|server| server.launch == launch)
            }
            _ => None,
        });
        let server = running.unwrap_or_else(|| Server::new(launch));
        Hook::new(name, entry, Backend::Mcp(McpHook { server, function: entry.call.clone(), restarts: true }))
    }
}

fn explain(layer: &Layer, index: usize, error: ValidationError) -> anyhow::Error {
    layer.source().explain(&error.under(&index.to_string()).under("hook"))
}
