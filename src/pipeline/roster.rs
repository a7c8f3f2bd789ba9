//! The hooks and settings that apply to one job, read from the configs at its start.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, ensure};

use super::{
    hook::{Backend, Hook, WasmHook},
    host::Shared,
};
use crate::{
    config::{
        entry::{HookEntry, OnFailure},
        file::ModelTable,
        layers::{Layer, Layers, real_path},
        merged::Settings,
        pause,
        source::Source,
        trust::{self, TrustedHook},
    },
    mcp::{connection::Launch, hook::McpHook, server::Server},
    types::{digest, event::EventKind, grant, keyword, manifest::Name, quantity::Period, toml_source::Flaw},
    wasm::file::HookFile,
};

pub struct Roster {
    pub hooks: Vec<Arc<Hook>>,
    pub settings: Settings,
    /// What the person should know: a file is not trusted, or has changed; hooks are paused.
    pub notices: Vec<String>,
    /// Configs that cannot be read, each with whether its last good text runs in its place.
    pub errors: Vec<(String, bool)>,
}

/// Where a job is.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub workspace: &'a Path,
    /// The configs of these folders and of their parents apply.
    pub dirs: &'a [&'a Path],
}

impl Roster {
    /// MCP servers of `earlier` whose entries have not changed keep running.
    pub fn read(host: &Shared, site: Site<'_>, earlier: Option<&Self>) -> Self {
        let mut roster =
            Self::of(host, Layers::find(&host.home, host.config.as_deref(), site.dirs), site, earlier);
        if let Some(left) = pause::remaining(&host.home) {
            roster.hooks.clear();
            roster.errors.clear();
            roster.notices =
                vec![format!("All hooks are paused for {}. `hookcage pause off` ends that.", Period(left))];
        }
        roster
    }

    pub fn of(host: &Shared, found: Layers, site: Site<'_>, earlier: Option<&Self>) -> Self {
        let Layers { layers, notices, broken } = found;
        let settings = Settings::of(&layers, host.overrides);
        let mut builder = Builder { host, site, earlier, hooks: Vec::new(), notices };
        for _ in broken.iter().filter(|broken| !broken.replaced).take(1) {
            builder.hooks.push(Arc::new(unreadable_config()));
        }
        // A project cannot choose the model that judges for the user's hooks.
        let mut model: Option<&ModelTable> = None;
        for layer in &layers {
            model = model.or(layer.file.model.as_ref());
            for (index, entry) in layer.file.hooks.iter().enumerate() {
                builder.add(entry, Some((layer, index)), model);
            }
        }
        for entry in &host.extra {
            builder.add(entry, None, model);
        }
        let Builder { hooks, mut notices, .. } = builder;
        notices.extend(unclaimed_commands(&host.extra, &hooks[hooks.len() - host.extra.len()..]));
        notices.extend(settings.overruled.iter().cloned());
        let errors = broken.into_iter().map(|broken| (broken.error, broken.replaced)).collect();
        Self { hooks, settings, notices, errors }
    }

    /// Every config that cannot be read, and every Wasm hook whose file cannot be.
    pub fn load_errors(&self) -> Vec<String> {
        let broken = self.hooks.iter().filter_map(|hook| match &hook.backend {
            Backend::Broken(why) if !hook.origin.is_empty() => Some(why.clone()),
            _ => None,
        });
        self.errors.iter().map(|(error, _)| error.clone()).chain(broken).collect()
    }
}

/// Stands in for the guards that a config may have held.
fn unreadable_config() -> Hook {
    let entry = HookEntry {
        events: Some(vec![EventKind::PreToolCall]),
        on_timeout: Some(OnFailure::Escalate),
        ..HookEntry::default()
    };
    let why = "a config cannot be read. `hookcage lint` shows the line; `hookcage pause 10m` turns hooks off";
    Hook::new(Name::lossy("config"), &entry, Backend::Broken(why.to_owned()))
}

fn explain(layer: &Layer, index: usize, flaw: Flaw) -> anyhow::Error {
    layer.source().explain(&flaw.under(&index.to_string()).under("hook"))
}

/// A notice for each command of `--grant` that none of the hooks given with it names.
fn unclaimed_commands(entries: &[HookEntry], hooks: &[Arc<Hook>]) -> Vec<String> {
    let asks = hooks.iter().filter_map(|hook| match &hook.backend {
        Backend::Wasm(wasm) => Some(wasm.file.manifest.grants.commands.keys()),
        _ => None,
    });
    let asked: Vec<&str> = asks.flatten().map(|name| &**name).collect();
    let offered =
        entries.iter().take(1).flat_map(|entry| &entry.grant).flat_map(|offer| offer.commands.keys());
    let unclaimed = offered.filter(|name| !asked.contains(&&***name));
    unclaimed.map(|name| format!("--grant: {}", keyword::unknown("command", name, &asked))).collect()
}

struct Builder<'a> {
    host: &'a Shared,
    site: Site<'a>,
    earlier: Option<&'a Roster>,
    hooks: Vec<Arc<Hook>>,
    notices: Vec<String>,
}

/// A config, and the place of an entry in it. `None` for a hook that was given beside the config.
type Place<'a> = Option<(&'a Layer, usize)>;

impl Builder<'_> {
    fn add(&mut self, entry: &HookEntry, place: Place<'_>, model: Option<&ModelTable>) {
        let layer = place.map(|(layer, _)| layer);
        let base =
            layer.map_or_else(|| std::env::current_dir().unwrap_or_default(), |layer| layer.dir().to_owned());
        let origin = layer.map_or("--hook".to_owned(), |layer| layer.path.display().to_string());
        let trusted = layer.and_then(|layer| layer.trusted()?.get(&entry.name()));
        let mut hook = match &entry.source {
            Some(source) => {
                let source = Source::parse(source, &base);
                self.wasm(entry, place, &source, &base, trusted)
                    .unwrap_or_else(|error| self.broken(entry, place, &source, &error))
            }
            None => self.mcp(entry, base, &origin, trusted),
        };
        // Names tell hooks apart in messages and in the log, so a later one never takes an earlier one's.
        let wanted = hook.name.clone();
        for number in 2.. {
            if self.hooks.iter().all(|other| other.name != hook.name) {
                break;
            }
            hook.name = Name::lossy(&format!("{}-{number}", wanted.chars().take(56).collect::<String>()));
        }
        hook.pins = trusted.map(|trusted| trusted.pins.clone()).unwrap_or_default();
        self.hooks.push(Arc::new(Hook { origin, model: model.cloned().unwrap_or_default(), ..hook }));
    }

    fn wasm(
        &mut self,
        entry: &HookEntry,
        place: Place<'_>,
        source: &Source,
        base: &Path,
        trusted: Option<&TrustedHook>,
    ) -> anyhow::Result<Hook> {
        let in_project = place.is_some_and(|(layer, _)| layer.is_project());
        let file = match source {
            Source::File(_) if place.is_some_and(|(layer, _)| layer.trusted().is_some()) => {
                self.trusted_copy(source, trusted)?
            }
            _ => HookFile::open(&self.host.home, source).map_err(|error| match place {
                Some((layer, index)) => explain(layer, index, Flaw::at("use", format!("{error:#}"))),
                None => error,
            })?,
        };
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
        Hook::wasm(name, &entry, WasmHook::new(&entry, file, identity, base, dir)).map_err(|flaw| match place
        {
            Some((layer, index)) => explain(layer, index, flaw),
            None => anyhow!(
                "{source}: `{}`: {}; a [[hook]] in a config can set that",
                flaw.keys.join("."),
                flaw.message
            ),
        })
    }

    fn trusted_copy(&mut self, source: &Source, trusted: Option<&TrustedHook>) -> anyhow::Result<HookFile> {
        let home = &self.host.home;
        let again = || format!("the trusted copy of {source} is gone or damaged; run `hookcage trust` again");
        let digest = trusted.and_then(|trusted| trusted.digest).with_context(again)?;
        let copy =
            HookFile::open_at(home, source, &trust::blob_path(home, digest)).ok().with_context(again)?;
        ensure!(copy.digest == digest, again());
        if !HookFile::open(home, source).is_ok_and(|current| current.digest == digest) {
            self.notices.push(format!(
                "{source} changed or vanished after it was trusted; the trusted copy still runs. \
                 Run `hookcage trust` to review the change."
            ));
        }
        Ok(copy)
    }

    /// A hook that cannot load still fails for the events that it is known, or likely, to take.
    fn broken(&self, entry: &HookEntry, place: Place<'_>, source: &Source, error: &anyhow::Error) -> Hook {
        let home = &self.host.home;
        let mut hook = Hook::new(entry.name(), entry, Backend::Broken(format!("{error:#}")));
        let manifest = HookFile::open(home, source).ok().map(|file| file.manifest);
        match manifest.or_else(|| HookFile::last_known(home, source)) {
            Some(manifest) => hook.adopt(&manifest),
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
        let mut earlier = self.earlier.iter().flat_map(|roster| &roster.hooks);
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
