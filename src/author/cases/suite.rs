//! Loads the test cases in a folder, and finds the hook that each case tests.

use std::{
    collections::HashMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, bail, ensure};

use super::{case::Case, configured, runner::HookUnderTest};
use crate::{
    author::{
        build::{
            self,
            inputs::{BYPASSES_FOLDER, CASES_FOLDER},
        },
        folder,
    },
    config::{project::workspace_of, source::Source},
    hooks::set::HookSet,
    pipeline::host::Host,
    types::{keyword, text::ShowPath},
    wasm::file::HookFile,
};

/// TOML files that can share a folder with cases but are not cases.
const NOT_CASES: [&str; 6] =
    ["hook.toml", "hookcage.toml", "cargo.toml", "pyproject.toml", "ruff.toml", "rustfmt.toml"];

/// Loads the cases under `path/cases` if that folder exists, or else those directly in `path`, sorted by
/// name. `path` may also be a single case file.
pub fn load(path: &Path) -> anyhow::Result<Vec<(PathBuf, Case)>> {
    files(path)?.into_iter().map(|path| Case::load(&path).map(|case| (path, case))).collect()
}

/// Returns the paths of the cases that [`load`] loads.
pub fn files(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let (folder, depth) = if path.join(CASES_FOLDER).is_dir() {
        (path.join(CASES_FOLDER), None)
    } else {
        (path.to_owned(), Some(1))
    };
    ensure!(folder.exists(), "{}: no such folder; give a hook's folder, or one with cases", path.shown());
    let root = hook_folder(path).unwrap_or_else(|| path.to_owned());
    folder::ensure_inside(&root, &folder)?;
    let walk = ignore::WalkBuilder::new(&folder)
        .standard_filters(false)
        .hidden(true)
        .follow_links(true)
        .max_depth(depth)
        .sort_by_file_name(Ord::cmp)
        .build();
    let mut cases = Vec::new();
    for entry in walk {
        let entry = entry?;
        if entry.path_is_symlink() && entry.path() != path {
            folder::ensure_inside(&root, entry.path())?;
        }
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_case = entry.depth() == 0 || name.ends_with(".toml") && !NOT_CASES.contains(&name.as_str());
        if is_case && !entry.path().is_dir() {
            cases.push(entry.into_path());
        }
    }
    Ok(cases)
}

/// Checks whether a path is meant as a hook's file, and not as a case or a folder.
pub fn is_hook_file(path: &Path) -> bool {
    let is_wasm = || {
        let mut magic = [0; 4];
        File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"\0asm"
    };
    let is_named = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"));
    is_named && !path.is_dir() || path.is_file() && is_wasm()
}

/// Checks whether a folder holds a plugin of Claude Code.
pub fn is_plugin(folder: &Path) -> bool {
    [".claude-plugin/plugin.json", "hooks/hooks.json"].iter().any(|name| folder.join(name).exists())
}

/// Returns the folder with `hook.toml` or a plugin that `path` belongs to: either `path` itself, or the parent of a
/// `cases` or `fuzz-bypasses` folder that contains it.
pub fn hook_folder(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    let holds_cases = |folder: &&Path| folder.ends_with(CASES_FOLDER) || folder.ends_with(BYPASSES_FOLDER);
    let above = path.ancestors().filter(holds_cases).filter_map(Path::parent);
    std::iter::once(&*path)
        .chain(above)
        .find(|folder| folder.join(build::MANIFEST_NAME).exists() || is_plugin(folder))
        .map(Path::to_owned)
}

/// Finds each case's hook, and loads each hook once.
pub struct SubjectLoader<'a> {
    pub host: &'a Host,
    pub cases: Vec<&'a Case>,
    /// A hook to use for every case, whatever the case itself names.
    pub fixed: Option<Source>,
    /// The folder whose configs supply the hooks when neither `fixed` nor the case names a hook file.
    pub dir: &'a Path,
    pub files: HashMap<Source, Arc<HookUnderTest>>,
    pub configured: Option<Vec<Arc<HookUnderTest>>>,
    /// What loading the configs had to say, such as that a trusted copy runs in the place of an edited file.
    pub notices: Vec<String>,
}

impl SubjectLoader<'_> {
    pub async fn subject(&mut self, path: &Path, case: &Case) -> anyhow::Result<Arc<HookUnderTest>> {
        let beside = std::path::absolute(path.parent().unwrap_or(path).join("."))?;
        let named = case
            .source
            .as_ref()
            .filter(|_| self.host.context().config.is_none())
            .map(|source| Source::parse(source, &beside));
        match self.fixed.clone().or(named) {
            Some(source) => self.file(source).await,
            None => pick(self.configured().await?, case).with_context(|| path.shown()),
        }
    }

    /// Makes `file`, which has been opened already, the hook of every case.
    pub async fn fix(&mut self, source: Source, file: HookFile) -> anyhow::Result<()> {
        let subject = HookUnderTest::wasm(self.host, file, &self.cases, Default::default()).await?;
        self.files.insert(source.clone(), Arc::new(subject));
        self.fixed = Some(source);
        Ok(())
    }

    async fn file(&mut self, source: Source) -> anyhow::Result<Arc<HookUnderTest>> {
        if let Some(subject) = self.files.get(&source) {
            return Ok(subject.clone());
        }
        let subject = Arc::new(match &source {
            Source::File(folder) if is_plugin(folder) => configured::plugin(folder)?,
            _ => {
                let file = HookFile::open(&self.host.context().home, &source)?;
                HookUnderTest::wasm(self.host, file, &self.cases, Default::default()).await?
            }
        });
        self.files.insert(source, subject.clone());
        Ok(subject)
    }

    async fn configured(&mut self) -> anyhow::Result<&[Arc<HookUnderTest>]> {
        if self.configured.is_none() {
            let context = self.host.context();
            let (hook_set, dir) = self.hook_set();
            if let Some(error) = hook_set.load_errors().first() {
                bail!("{error}");
            }
            let notices = hook_set.notices.join(" ");
            ensure!(
                !hook_set.hooks.is_empty(),
                "there is no hook to test: no hook.toml or plugin is here; give --hook FILE or --config FILE. {notices}"
            );
            for hook in &hook_set.hooks {
                // A case with `jail = true` starts a server of its own, and must not start one with the user's rights.
                let needs_server =
                    |case: &&Case| !case.jail && case.hook.as_ref().is_none_or(|name| *name == hook.name);
                if hook.backend.server().is_some() && !self.cases.iter().any(needs_server) {
                    continue;
                }
                hook.ready(context).await.map_err(|why| anyhow!("hook {}: {why}", hook.name))?;
            }
            let workspace = workspace_of(&context.home, &dir);
            let subjects =
                hook_set.hooks.iter().map(|hook| Arc::new(configured::subject(hook, &hook_set, &workspace)));
            self.configured = Some(subjects.collect());
            self.notices.clone_from(&hook_set.notices);
        }
        Ok(self.configured.as_deref().unwrap_or_default())
    }

    /// Loads the hooks that run in the cases' folder, and returns the folder too. `fuzz --out` may have saved the cases
    /// outside the project, and then the hooks are those of the current folder.
    fn hook_set(&self) -> (HookSet, PathBuf) {
        let (context, here) = (self.host.context(), Path::new("."));
        let there = HookSet::in_folder(context, self.dir);
        let is_saved_elsewhere = |case: &&Case| {
            let Some(name) = &case.hook else { return false };
            let is_of_project =
                there.hooks.iter().find(|hook| hook.name == *name).map(|hook| hook.is_of_project);
            is_of_project.is_none_or(|is_of_project| case.jail && !is_of_project)
        };
        match std::path::absolute(here) {
            Ok(here) if self.cases.iter().all(is_saved_elsewhere) => {
                (HookSet::in_folder(context, &here), here)
            }
            _ => (there, self.dir.to_owned()),
        }
    }

    /// Returns all hooks loaded so far, including configured hooks that no case has used.
    pub fn subjects(&self) -> impl Iterator<Item = &Arc<HookUnderTest>> {
        let mut files: Vec<_> = self.files.values().collect();
        files.sort_by_key(|subject| &subject.hook.name);
        files.into_iter().chain(self.configured.iter().flatten())
    }
}

fn pick(subjects: &[Arc<HookUnderTest>], case: &Case) -> anyhow::Result<Arc<HookUnderTest>> {
    let names: Vec<&str> = subjects.iter().map(|subject| &*subject.hook.name).collect();
    let fits = |subject: &&Arc<HookUnderTest>| match &case.hook {
        Some(name) => subject.hook.name == *name,
        None => {
            subjects.len() == 1
                || case.steps().iter().filter_map(|step| step.event).any(|kind| subject.hook.takes(kind))
        }
    };
    match (&subjects.iter().filter(fits).collect::<Vec<_>>()[..], &case.hook) {
        ([only], _) => Ok(Arc::clone(only)),
        (_, Some(name)) => bail!(keyword::unknown("hook", name, &names)),
        (_, None) => bail!("say which hook this case is for, with `hook = \"NAME\"`: {}", names.join(", ")),
    }
}
