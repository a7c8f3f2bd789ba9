//! Turns each config entry into a `Hook` with a back end and a unique name.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::anyhow;

use super::{
    admission,
    asking::AskingHook,
    backend::Backend,
    broken::BrokenHook,
    context::{LoadContext, Site},
    hook::Hook,
    mcp,
    rule_files::{AdviceFiles, Obstacle},
    script_file,
    wasm::WasmHook,
    wasm_file::{self, Place},
};
use crate::{
    config::{
        entry::HookEntry, file::ModelTable, layer::Layer, merged::SecretSources, pin::Pin,
        policy::PolicyTable, project::workspace_of_config, rules, source::Source,
    },
    confinement::hook::HookJail,
    script::{hook::Folders, source::ScriptSource},
    store::{home::Home, hook_state::EntryKey},
    types::{
        event::EventKind,
        grant::ReadOffer,
        manifest::{EscalateOnly, Name},
        matcher::Match,
        text::ShowPath,
        toml_source::ValidationError,
    },
    wasm::file::HookFile,
};

pub struct Loader<'a> {
    pub context: &'a LoadContext,
    pub site: Site<'a>,
    /// The hooks of the session's previous job.
    pub earlier: &'a [Arc<Hook>],
    /// The hook files under review, which have not been stored yet.
    pub under_review: Option<&'a BTreeMap<Name, HookFile>>,
    /// The same for scripts and plugins.
    pub scripts_under_review: Option<&'a BTreeMap<Name, ScriptSource>>,
    /// The jail of an MCP server hides their files.
    pub secrets: SecretSources,
    pub policy: PolicyTable,
    pub names: BTreeSet<Name>,
    pub hooks: Vec<Arc<Hook>>,
    pub notices: Vec<String>,
}

impl<'a> Loader<'a> {
    pub fn new(context: &'a LoadContext, site: Site<'a>) -> Self {
        let (secrets, policy, names, hooks, notices) = Default::default();
        Self {
            context,
            site,
            earlier: &[],
            under_review: None,
            scripts_under_review: None,
            secrets,
            policy,
            names,
            hooks,
            notices,
        }
    }

    /// Reserves a unique name, adding a number if `wanted` is taken. Messages and the log identify hooks by
    /// name, so a later hook never takes an earlier hook's name.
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
        let dir =
            layer.map_or_else(|| std::env::current_dir().unwrap_or_default(), |layer| layer.dir().to_owned());
        let origin = layer.map_or("--hook".to_owned(), |layer| layer.path.shown());
        let trusted = layer.and_then(|layer| layer.trusted()?.get(&entry.name()));
        let pins = trusted.map(|trusted| trusted.pins.clone()).unwrap_or_default();
        let project = layer.filter(|layer| layer.is_project());
        let (workspace, base) = self.workspace_and_base(layer);
        let is_managed = layer.is_some_and(Layer::is_managed);
        let mut hook = match (self.script_source(entry, place, &dir).transpose(), &entry.source) {
            (Some(source), _) => {
                let workspace = workspace.as_deref().unwrap_or(self.site.workspace).to_owned();
                let folders = Folders { config: dir.clone(), workspace, start: base.clone() };
                source
                    .and_then(|source| script(&self.context.home, entry, place, source, folders))
                    .unwrap_or_else(|error| {
                        Hook::new(entry.name(), entry, unavailable(&error)).into_script(entry)
                    })
            }
            (None, Some(source)) => {
                let source = Source::parse(source, &dir);
                self.wasm(entry, place, &source, &dir, base.as_deref())
                    .unwrap_or_else(|error| self.broken(entry, place, &source, &error))
            }
            (None, None) => {
                let (home, mut jail, secrets) = (&self.context.home, jail(entry, place, &dir), &self.secrets);
                jail.is_jailed |= entry.jail.is_none() && !is_managed && !self.policy.allow_unjailed.0;
                let workspace = workspace.as_deref().unwrap_or(self.site.workspace);
                self.mcp(
                    entry,
                    &mcp::Setting { home, dir: &dir, workspace, jail: &jail, secrets },
                    &origin,
                    &pins,
                )
            }
        };
        let admitted = match is_managed {
            true => admission::check_managed(entry, place, &dir, self.site.workspace),
            false => admission::check(
                &self.context.home,
                &self.policy,
                entry,
                place,
                &dir,
                &hook,
                self.under_review.is_some(),
            ),
        };
        if let Err(error) = admitted {
            // It keeps its events and its failure rule, so that a refused guard is not silently off.
            let error = error.context(format!("hook {} of {origin} is refused", hook.name));
            hook = Hook { backend: unavailable(&error), jail: None, ..hook };
        }
        self.push(Hook {
            is_managed,
            workspace: workspace.filter(|root| root != self.site.workspace),
            is_of_project: project.is_some(),
            offers_permit: hook.offers_permit || entry.offers_permit(),
            is_untrusted: layer.is_some_and(Layer::is_untrusted),
            model: model.cloned().unwrap_or_default(),
            origin,
            pins,
            base,
            ..hook
        })
    }

    /// Returns the workspace of a project's config, and the config's folder if it is nested in that. A nested config,
    /// such as that of a monorepo's package, runs its commands in its own folder.
    fn workspace_and_base(&self, layer: Option<&Layer>) -> (Option<PathBuf>, Option<PathBuf>) {
        let Some(dir) = layer.filter(|layer| layer.is_project()).map(Layer::dir) else { return (None, None) };
        let root = workspace_of_config(&self.context.home, dir, self.site.workspace);
        let base = (dir.starts_with(&root) && dir != root).then(|| dir.to_owned());
        (Some(root), base)
    }

    /// Adds the hook that applies a config's rules.
    pub fn add_rules(&mut self, layer: &Layer) {
        let Some(mut entry) = layer.rules_entry() else { return };
        let has_files = layer.file.rules.iter().any(|rule| rule.advise_file.is_some());
        if let Some(grant) = entry.grant.as_mut().filter(|_| has_files) {
            let (workspace, base) = self.workspace_and_base(Some(layer));
            let workspace = workspace.as_deref().unwrap_or(self.site.workspace);
            let files =
                AdviceFiles::of(layer, base.as_deref().unwrap_or(workspace), workspace, &self.secrets);
            // The user's own config serves every project, and only some of them have the file.
            let may_lack_files = layer.is_managed() || layer.is_own() && self.context.config.is_none();
            let obstacles = files.obstacles.into_iter();
            let obstacles =
                obstacles.filter(|(obstacle, _)| *obstacle != Obstacle::Missing || !may_lack_files);
            self.notices.extend(obstacles.map(|(_, notice)| notice));
            if !files.globs.is_empty() {
                grant.read = ReadOffer::Only(files.globs);
            }
        }
        self.add(&entry, Some((layer, layer.file.hooks.len())), None);
    }

    /// Adds the hook that asks about the tools in an untrusted config's `[tools] deny`.
    pub fn add_denied_tools(&mut self, layer: &Layer) {
        let entry = HookEntry {
            events: Some(vec![EventKind::PreToolCall]),
            matcher: Some(Match { tools: Some(layer.file.tools.deny.clone()), ..Match::default() }),
            decisions: Some(EscalateOnly),
            ..HookEntry::default()
        };
        let hook = Hook::new(Name::lossy("tools-deny"), &entry, Backend::Asking(AskingHook));
        self.push(Hook { origin: layer.path.shown(), is_untrusted: true, ..hook });
    }

    fn script_source(
        &mut self,
        entry: &HookEntry,
        place: Place<'_>,
        dir: &Path,
    ) -> anyhow::Result<Option<ScriptSource>> {
        match self.scripts_under_review.and_then(|sources| sources.get(&entry.name())) {
            Some(source) => Ok(Some(source.clone())),
            None if self.under_review.is_some_and(|files| files.contains_key(&entry.name())) => Ok(None),
            None if entry.mcp.is_some() => Ok(None),
            None => script_file::open(
                &code_store(&self.context.home, place),
                entry,
                place,
                dir,
                &mut self.notices,
            ),
        }
    }

    fn wasm(
        &mut self,
        entry: &HookEntry,
        place: Place<'_>,
        source: &Source,
        dir: &Path,
        base: Option<&Path>,
    ) -> anyhow::Result<Hook> {
        let (scope, store) =
            (place.and_then(|(layer, _)| layer.store_scope()), code_store(&self.context.home, place));
        let mut file = match self.under_review.and_then(|files| files.get(&entry.name())) {
            Some(file) => file.clone(),
            None => wasm_file::open(&store, entry, place, source, &mut self.notices)?,
        };
        if self.under_review.is_none() {
            wasm_file::remember_manifest(&store, entry, place, source, &file);
        }
        let mut entry = Cow::Borrowed(entry);
        if place.is_none() {
            let entry = entry.to_mut();
            let (mut offer, asks) = (entry.grant.take().unwrap_or_default(), &file.manifest.grants);
            // The same `--grant` applies to every `--hook`, so each hook keeps only the commands that it asks
            // for.
            offer.commands.retain(|name, _| asks.commands.contains_key(name));
            entry.grant = Some(if self.context.accept_grants { offer.accepting(asks) } else { offer });
            entry.name = Some(file.manifest.name.clone());
        }
        if place.is_some() && entry.source.as_deref() == Some(rules::hook::SOURCE) {
            // Its manifest asks for all that any rule could need, and these rules lack nothing.
            let (asks, offer) = (&mut file.manifest.grants, entry.grant.clone().unwrap_or_default());
            asks.state.take_if(|_| !offer.state);
            asks.permit.take_if(|_| !offer.permit);
            asks.read.take_if(|_| offer.read == ReadOffer::default());
        }
        if scope.is_some() && entry.grant.as_ref().is_some_and(|offer| offer.permit) {
            entry.to_mut().grant.get_or_insert_default().permit = false;
        }
        let name = entry.name();
        let key = EntryKey::new(&name, &source.unescaped(), scope);
        if self.under_review.is_none() && file.manifest.grants.state.is_some() {
            key.adopt_unnamed_state(&self.context.home, &file.manifest.name);
        }
        let identity = key.identity(&file.manifest.name);
        let backend = Backend::Wasm(Box::new(WasmHook::new(&entry, file, identity, dir, base)));
        let fits = if place.is_some() { entry.check_as_wasm() } else { Ok(()) };
        fits.and_then(|()| Hook::checked(name, &entry, backend))
            .map_err(|error| explain(error, place, source))
    }

    /// Creates the placeholder for a hook that cannot load. It fails on the events that the real hook is
    /// known or presumed to take.
    fn broken(&self, entry: &HookEntry, place: Place<'_>, source: &Source, error: &anyhow::Error) -> Hook {
        let mut hook = Hook::new(entry.name(), entry, unavailable(error));
        match wasm_file::last_manifest(&code_store(&self.context.home, place), entry, place, source) {
            Some(manifest) => hook.apply_manifest(entry, &manifest),
            // This `--hook` has never loaded, and the user who named it gets the error, so it need not block
            // tool calls.
            None if place.is_none() => hook.events = Some(vec![EventKind::Stop, EventKind::PostCompact]),
            None => {}
        }
        hook
    }

    /// Creates an MCP hook. It reuses the previous job's server, unless the entry or a pinned file has
    /// changed.
    fn mcp(&self, entry: &HookEntry, setting: &mcp::Setting<'_>, origin: &str, pins: &[Pin]) -> Hook {
        let name = entry.name();
        let earlier = self.earlier.iter().find_map(|hook| match &hook.backend {
            Backend::Mcp(mcp) if hook.name == name && hook.origin == origin && hook.pins == pins => Some(mcp),
            _ => None,
        });
        Hook::new(name, entry, Backend::Mcp(mcp::load(entry, setting, earlier)))
            .in_jail(entry, setting.jail.clone())
    }
}

fn unavailable(error: &anyhow::Error) -> Backend {
    Backend::Broken(BrokenHook { error: format!("{error:#}") })
}

fn code_store<'a>(user: &'a Home, place: Place<'_>) -> Cow<'a, Home> {
    place.map_or(Cow::Borrowed(user), |(layer, _)| layer.code_store(user))
}

fn script(
    home: &Home,
    entry: &HookEntry,
    place: Place<'_>,
    mut source: ScriptSource,
    folders: Folders,
) -> anyhow::Result<Hook> {
    let (mut jail, label) = (jail(entry, place, &folders.config), source.label.clone());
    if let Some(plugin) = source.plugin.as_ref().filter(|_| place.is_none()) {
        jail.name = Name::lossy(&plugin.name);
    }
    if source.trusted.as_ref().is_some_and(|script| script.has_python_modules()) {
        // Python would otherwise run the project's `__pycache__`, which nobody reviews, in place of a trusted module.
        source.env.push(("PYTHONPYCACHEPREFIX".into(), jail.folder(home).home.join("__pycache__").into()));
    }
    Hook::of_script(entry, source, jail, folders).map_err(|error| explain(error, place, &label))
}

/// Returns the jail of a script, a plugin or an MCP server whose config is in `dir`.
fn jail(entry: &HookEntry, place: Place<'_>, dir: &Path) -> HookJail {
    let (name, layer) = (entry.name(), place.map(|(layer, _)| layer));
    let in_project = layer.is_some_and(Layer::is_project);
    let source = match &entry.source {
        Some(source) => Source::parse(source, dir).unescaped(),
        None => if entry.mcp.is_some() { "mcp" } else { "run" }.to_owned(),
    };
    let key = EntryKey::new(&name, &source, layer.and_then(Layer::store_scope));
    HookJail {
        // An MCP server in the user's own config is the user's own program.
        is_jailed: entry.jail.unwrap_or(entry.mcp.is_none() || in_project),
        is_managed: layer.is_some_and(Layer::is_managed),
        config: layer.map(|layer| layer.path.clone()),
        memory: entry.memory.map(|size| size.0),
        ..HookJail::new(name, key, &entry.grant.clone().unwrap_or_default())
    }
}

/// Turns an error in an entry into one that says where the entry is.
fn explain(error: ValidationError, place: Place<'_>, source: &dyn std::fmt::Display) -> anyhow::Error {
    match place {
        // The layer holds only some of the file's entries, so the line is not known.
        Some((layer, _)) if layer.is_untrusted() => {
            anyhow!("its entry is wrong; `hookcage lint` shows the line")
        }
        Some((layer, index)) => wasm_file::explain(layer, index, error),
        None => anyhow!(
            "{source}: `{}`: {}; a [[hook]] in a config can set that",
            error.keys.join("."),
            error.message
        ),
    }
}
