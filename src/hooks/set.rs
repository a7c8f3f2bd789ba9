//! Builds the `HookSet` of a job: the hooks and settings that the configs specify when the job starts.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{
    backend::Backend,
    broken::BrokenHook,
    context::{LoadContext, Site},
    hook::Hook,
    loader::Loader,
    prefilter::{OneCall, Prefilter},
};
use crate::{
    config::{
        entry::HookEntry, file::ModelTable, layer::Layer, layers::Layers, managed, merged::Settings, pause,
        project::workspace_of, rules,
    },
    script::source::ScriptSource,
    types::{event::EventKind, failure_rule::OnFailure, keyword, manifest::Name, text::ShowPath},
    wasm::file::HookFile,
};

pub struct HookSet {
    pub hooks: Vec<Arc<Hook>>,
    /// The hooks that `pause --hook` has taken out of `hooks`.
    pub paused: Vec<Arc<Hook>>,
    pub settings: Settings,
    /// Notices for the person, for example that a file is untrusted or has changed, or that hooks are paused.
    pub notices: Vec<String>,
    /// The error of each unreadable config, and whether its last good version is used instead.
    pub errors: Vec<(String, bool)>,
    /// The configs that the hooks come from.
    pub configs: Layers,
}

impl HookSet {
    /// Loads the hooks of these configs, or only the managed ones during a pause. The MCP servers of the `earlier`
    /// hooks keep running if their entries have not changed.
    pub fn read(
        context: &LoadContext,
        found: Layers,
        site: Site<'_>,
        earlier: &[Arc<Hook>],
        only: Option<OneCall<'_>>,
    ) -> Self {
        let mut hook_set = Self::build(Loader { earlier, ..Loader::new(context, site) }, found, only);
        if let Some(left) = pause::remaining(&context.home) {
            hook_set.hooks.retain(|hook| hook.is_managed);
            hook_set.errors.clear();
            hook_set.notices =
                Vec::from_iter(managed_notice(&hook_set.configs).into_iter().chain([pause::notice(left)]));
        }
        hook_set
    }

    pub fn of(context: &LoadContext, found: Layers, site: Site<'_>) -> Self {
        Self::build(Loader::new(context, site), found, None)
    }

    /// Returns the hooks that apply in `dir`, even during a pause.
    pub fn in_folder(context: &LoadContext, dir: &Path) -> Self {
        Self::of(
            context,
            context.layers(&[dir]),
            Site { workspace: &workspace_of(&context.home, dir), dirs: &[dir] },
        )
    }

    /// Returns only the machine's managed hooks.
    pub fn managed(context: &LoadContext) -> Self {
        Self::of(context, Layers::managed(), Site { workspace: managed::folder(), dirs: &[] })
    }

    /// Returns the hooks that a single config would run, so that the person can review them.
    pub fn for_review(
        context: &LoadContext,
        layer: Arc<Layer>,
        files: &BTreeMap<Name, HookFile>,
        scripts: &BTreeMap<Name, ScriptSource>,
    ) -> Self {
        let site = Site { workspace: &workspace_of(&context.home, layer.dir()), dirs: &[] };
        let found = Layers { layers: vec![layer], ..Layers::managed() };
        let (under_review, scripts_under_review) = (Some(files), Some(scripts));
        Self::build(Loader { under_review, scripts_under_review, ..Loader::new(context, site) }, found, None)
    }

    fn build(mut loader: Loader<'_>, found: Layers, only: Option<OneCall<'_>>) -> Self {
        let (context, Layers { layers, notices, broken, .. }) = (loader.context, &found);
        let settings = Settings::of(layers, context.overrides);
        (loader.secrets, loader.policy) = (settings.secrets.clone(), found.policy.clone());
        let mut prefilter = only.map(|call| Prefilter::new(context, call, layers, &settings));
        loader.notices = context.notices.iter().chain(notices).cloned().collect();
        loader.notices.extend(managed_notice(&found));
        if found.managed_error.is_some() {
            loader.push(unusable_managed_config());
        }
        if broken.iter().any(|broken| !broken.replaced) {
            loader.push(unreadable_config());
        }
        // The first `[model]` table wins, and applies only from its own layer on, so that a project cannot
        // choose the model for the user's hooks.
        let mut model: Option<ModelTable> = None;
        for (depth, layer) in layers.iter().enumerate() {
            model = model.or_else(|| layer.model());
            for (index, entry) in layer.file.hooks.iter().enumerate() {
                if prefilter.as_ref().is_some_and(|prefilter| !prefilter.must_load(depth, index)) {
                    loader.claim(entry.name());
                    continue;
                }
                let hook = loader.add(entry, Some((layer, index)), model.as_ref());
                if let Some(prefilter) = &mut prefilter {
                    prefilter.learn(depth, index, &hook);
                }
            }
            if !layer.file.rules.is_empty() {
                match &prefilter {
                    Some(prefilter) if !prefilter.must_load(depth, layer.file.hooks.len()) => {
                        loader.claim(rules::hook::name_beside(&layer.file.hooks));
                    }
                    _ => loader.add_rules(layer),
                }
            }
            if layer.is_untrusted() && !layer.file.tools.deny.is_empty() {
                loader.add_denied_tools(layer);
            }
        }
        if let Some(prefilter) = prefilter {
            prefilter.save();
        }
        for entry in &context.extra {
            loader.add(entry, None, model.as_ref());
        }
        let Loader { hooks, mut notices, .. } = loader;
        notices.extend(unclaimed_commands(&context.extra, &hooks[hooks.len() - context.extra.len()..]));
        notices.extend(settings.overruled.iter().cloned());
        let errors = broken.iter().map(|broken| (broken.error.clone(), broken.replaced)).collect();
        Self { hooks, paused: Vec::new(), settings, notices, errors, configs: found }
    }

    /// Returns the errors of all unreadable configs, and of all Wasm hooks that cannot load.
    pub fn load_errors(&self) -> Vec<String> {
        let configured = self.hooks.iter().filter(|hook| !hook.origin.is_empty() && !hook.is_untrusted);
        let broken = configured.filter_map(|hook| hook.backend.describe().error.map(str::to_owned));
        let unreadable = self.errors.iter().map(|(error, _)| error);
        self.configs.managed_error.iter().chain(unreadable).cloned().chain(broken).collect()
    }
}

/// Returns a hook that escalates every tool call, in place of the guards that an unreadable config may
/// contain.
fn unreadable_config() -> Hook {
    let entry = HookEntry {
        events: Some(vec![EventKind::PreToolCall]),
        on_timeout: Some(OnFailure::Escalate),
        ..HookEntry::default()
    };
    let why = "a config cannot be read. `hookcage lint` shows the line; `hookcage pause 10m` turns hooks off";
    Hook::new(Name::lossy("config"), &entry, Backend::Broken(BrokenHook { error: why.to_owned() }))
}

/// Returns a hook that denies every tool call. It does not ask, since an approval must not lift a managed hook.
fn unusable_managed_config() -> Hook {
    let entry = HookEntry { events: Some(vec![EventKind::PreToolCall]), ..HookEntry::default() };
    let error = format!(
        "the managed config {} cannot be used. `hookcage doctor` says why, and an administrator must mend it",
        managed::config_file().shown()
    );
    Hook {
        is_managed: true,
        ..Hook::new(Name::lossy("managed-config"), &entry, Backend::Broken(BrokenHook { error }))
    }
}

fn managed_notice(configs: &Layers) -> Option<String> {
    let error = configs.managed_error.as_ref()?;
    Some(format!(
        "The managed config cannot be used. Until an administrator mends it, each tool call is refused.\n{error}"
    ))
}

/// Returns a notice for each command in `--grant` that no `--hook` asks for.
fn unclaimed_commands(entries: &[HookEntry], hooks: &[Arc<Hook>]) -> Vec<String> {
    let asks = hooks.iter().filter_map(|hook| Some(hook.backend.grants()?.asks.commands.keys()));
    let asked: Vec<&str> = asks.flatten().map(|name| &**name).collect();
    let offered =
        entries.iter().take(1).flat_map(|entry| &entry.grant).flat_map(|offer| offer.commands.keys());
    let unclaimed = offered.filter(|name| !asked.contains(&&***name));
    unclaimed.map(|name| format!("--grant: {}", keyword::unknown("command", name, &asked))).collect()
}
