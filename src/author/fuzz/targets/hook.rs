//! Describes the hook that is fuzzed, and finds it by its name in the configs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{anyhow, bail};

use super::events::RealEvents;
use crate::{
    author::{
        build::{self, inputs::CASES_FOLDER},
        cases::{case::Case, configured, runner::HookUnderTest, suite},
        folder::ensure_inside,
    },
    config::{entry::HookEntry, project::workspace_of, source::Source},
    hooks::set::HookSet,
    pipeline::host::Host,
    store::file,
    types::{
        manifest::{Manifest, Name},
        text::{self, ShowPath},
    },
    wasm::file::HookFile,
};

pub struct Target {
    /// The events and grants to make cases for. That of a script or an MCP hook is made up from its entry.
    pub manifest: Manifest,
    pub code: Code,
    /// The author's source text and the entry's settings, whose strings the hook may compare its input with.
    pub source: String,
    pub cases: Vec<Case>,
}

pub enum Code {
    /// A component, with the settings, limits and grants of its entry.
    Wasm {
        file: Box<HookFile>,
        entry: Box<HookEntry>,
    },
    Process(Process),
}

/// A script, a plugin or an MCP hook. It is always jailed.
pub struct Process {
    /// Has a short time limit, and keeps an MCP server running from case to case.
    pub exploring: Arc<HookUnderTest>,
    /// Has a longer time limit, and starts afresh for each case, as `test` does.
    pub confirming: Arc<HookUnderTest>,
    pub real: Arc<RealEvents>,
}

impl Target {
    /// `folder` is the one that the file was built from, if that is known.
    pub fn of_file(file: HookFile, folder: Option<&Path>, cases: Vec<Case>) -> Self {
        let (manifest, source) = (file.manifest.clone(), folder.map(source_text).unwrap_or_default());
        Self { manifest, code: Code::Wasm { file: Box::new(file), entry: Box::default() }, source, cases }
    }

    /// Returns a Wasm hook as its entry sets it up. Its settings are then not varied.
    pub fn of_entry(found: &Configured, file: HookFile, cases: Vec<Case>) -> Self {
        let folder = found.source.as_ref().and_then(|source| source_folder(source, &file));
        let (hook, target) = (&found.subject.hook, Self::of_file(file.clone(), folder.as_deref(), cases));
        let events = hook.events.clone().unwrap_or(target.manifest.events.clone());
        let entry =
            HookEntry { grant: Some(found.entry.grant.clone().unwrap_or_default()), ..found.entry.clone() };
        Self {
            manifest: Manifest { events, matcher: hook.matcher.clone(), config: None, ..target.manifest },
            code: Code::Wasm { file: Box::new(file), entry: Box::new(entry) },
            source: format!("{}\n{:#}", target.source, hook.config),
            cases: target.cases,
        }
    }
}

/// Returns the folder that the hook was built from, if the `.wasm` file is still in it.
pub fn source_folder(source: &Source, file: &HookFile) -> Option<PathBuf> {
    let Source::File(path) = source else { return None };
    let has_same_name =
        |dir: &&Path| build::read_manifest(dir).is_ok_and(|manifest| manifest.name == file.manifest.name);
    let folder = path.parent().filter(has_same_name)?;
    let here = std::env::current_dir().unwrap_or_default();
    Some(Path::new(".").join(folder.strip_prefix(here).unwrap_or(folder)))
}

fn source_text(folder: &Path) -> String {
    const FILES_LIMIT: usize = 200;
    let walk = ignore::WalkBuilder::new(folder.join("src")).sort_by_file_name(Ord::cmp).build();
    let modules = walk.take(FILES_LIMIT).flatten().map(ignore::DirEntry::into_path);
    let is_module =
        |path: &PathBuf| path.extension().is_some_and(|end| end == "rs") && !path.ends_with("tests.rs");
    ["hook.py", "hook.js", "hook.ts", "main.go", "hook.c"]
        .iter()
        .map(|name| folder.join(name))
        .chain(modules.filter(is_module))
        .filter(|path| ensure_inside(folder, path).is_ok())
        .filter_map(|path| file::read_text(&path).ok()?)
        .collect()
}

/// A hook of the configs.
pub struct Configured {
    pub subject: HookUnderTest,
    pub entry: HookEntry,
    /// The path of the entry's config.
    pub config: PathBuf,
    /// What the entry's `use` names.
    pub source: Option<Source>,
    /// What loading the configs had to say, such as that a trusted copy runs in the place of an edited file.
    pub notices: Vec<String>,
}

impl Configured {
    /// Finds a hook among those that run in the current folder. It starts none of them.
    pub fn find(host: &Host, name: &Name) -> anyhow::Result<Self> {
        let (context, here) = (host.context(), std::env::current_dir()?);
        let hook_set = HookSet::in_folder(context, &here);
        if let Some((error, _)) = hook_set.errors.first() {
            bail!("{error}");
        }
        let known =
            hook_set.hooks.iter().filter_map(|hook| Some((hook, configured::entry_of(hook, &hook_set)?)));
        let Some((hook, (layer, entry))) = known.clone().find(|(hook, _)| hook.name == *name) else {
            let names = Vec::from_iter(known.map(|(hook, _)| &*hook.name)).join(", ");
            let known = match names.as_str() {
                "" => "No config with hooks applies here; --config names one.".to_owned(),
                names => format!("The hooks are: {}.", text::clip(names, 2000)),
            };
            bail!(
                "{}",
                format!("{name}: no such file, folder or hook. {known} {}", hook_set.notices.join(" "))
                    .trim()
            );
        };
        if let Some(error) = hook.backend.describe().error {
            bail!("{error}");
        }
        hook.pins.iter().try_for_each(|pin| pin.verify()).map_err(|why| anyhow!("hook {name}: {why}"))?;
        Ok(Self {
            subject: configured::subject(hook, &hook_set, &workspace_of(&context.home, &here)),
            config: layer.path.clone(),
            source: layer.source_of(&entry),
            entry: entry.into_owned(),
            notices: hook_set.notices.clone(),
        })
    }

    /// Loads the hook's cases from beside its config, and from its plugin.
    pub fn cases(&self) -> anyhow::Result<Vec<Case>> {
        let (hook, mut cases) = (&self.subject.hook, Vec::new());
        let plugin = hook.backend.script().and_then(|script| Some(&*script.plugin.as_ref()?.root));
        for folder in self.config.parent().into_iter().chain(plugin) {
            cases.extend(cases_beside(folder).map_err(|why| anyhow!("{}: {why:#}", folder.shown()))?);
        }
        cases
            .retain(|case| case.source.is_none() && case.hook.as_ref().is_none_or(|name| *name == hook.name));
        Ok(cases)
    }
}

/// Loads the cases in a folder's `cases`, if it has that.
pub fn cases_beside(folder: &Path) -> anyhow::Result<Vec<Case>> {
    if folder.join(CASES_FOLDER).is_dir() { cases_in(folder) } else { Ok(Vec::new()) }
}

pub fn cases_in(path: &Path) -> anyhow::Result<Vec<Case>> {
    Ok(suite::load(path)?.into_iter().map(|(_, case)| case).collect())
}
