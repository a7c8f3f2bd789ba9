//! The cases of a folder, and the hook that each one is for.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, bail, ensure};

use super::{case::Case, runner::Subject};
use crate::{
    author::build::{self, stale::CASES_FOLDER},
    config::source::Source,
    hooks::set::HookSet,
    pipeline::host::Host,
    types::keyword,
    wasm::file::HookFile,
};

/// TOML files that may lie beside cases.
const NOT_CASES: [&str; 6] =
    ["hook.toml", "hookcage.toml", "cargo.toml", "pyproject.toml", "ruff.toml", "rustfmt.toml"];

/// The cases of `DIR/cases`, of `DIR` itself, or the one that `path` is, in order of their names.
pub fn load(path: &Path) -> anyhow::Result<Vec<(PathBuf, Case)>> {
    let (folder, depth) = if path.join(CASES_FOLDER).is_dir() {
        (path.join(CASES_FOLDER), None)
    } else {
        (path.to_owned(), Some(1))
    };
    ensure!(folder.exists(), "{}: no such folder; give a hook's folder, or one with cases", path.display());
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
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_case = entry.depth() == 0 || name.ends_with(".toml") && !NOT_CASES.contains(&name.as_str());
        if is_case && !entry.path().is_dir() {
            cases.push((entry.path().to_owned(), Case::load(entry.path())?));
        }
    }
    Ok(cases)
}

/// The folder with `hook.toml` that a path to test is, or lies in the cases of.
pub fn hook_folder(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    let above = path.ancestors().filter(|folder| folder.ends_with(CASES_FOLDER)).filter_map(Path::parent);
    std::iter::once(&*path)
        .chain(above)
        .find(|folder| folder.join(build::MANIFEST_NAME).exists())
        .map(Path::to_owned)
}

/// Finds each case's hook, and loads each hook once.
pub struct SubjectLoader<'a> {
    pub host: &'a Host,
    pub cases: Vec<&'a Case>,
    /// The hook of every case, if there is such a one.
    pub fixed: Option<Source>,
    /// Whose configs give the hooks otherwise.
    pub dir: &'a Path,
    pub files: HashMap<Source, Arc<Subject>>,
    pub configured: Option<Vec<Arc<Subject>>>,
}

impl SubjectLoader<'_> {
    pub async fn subject(&mut self, path: &Path, case: &Case) -> anyhow::Result<Arc<Subject>> {
        let beside = std::path::absolute(path.parent().unwrap_or(path).join("."))?;
        let named = case
            .source
            .as_ref()
            .filter(|_| self.host.context().config.is_none())
            .map(|source| Source::parse(source, &beside));
        match self.fixed.clone().or(named) {
            Some(source) => self.file(source).await,
            None => pick(self.configured().await?, case).with_context(|| path.display().to_string()),
        }
    }

    async fn file(&mut self, source: Source) -> anyhow::Result<Arc<Subject>> {
        if let Some(subject) = self.files.get(&source) {
            return Ok(subject.clone());
        }
        let file = HookFile::open(&self.host.context().home, &source)?;
        let subject = Arc::new(Subject::wasm(self.host, file, &self.cases, Default::default()).await?);
        self.files.insert(source, subject.clone());
        Ok(subject)
    }

    async fn configured(&mut self) -> anyhow::Result<&[Arc<Subject>]> {
        if self.configured.is_none() {
            let context = self.host.context();
            let hook_set = HookSet::in_folder(context, self.dir);
            if let Some(error) = hook_set.load_errors().first() {
                bail!("{error}");
            }
            let notices = hook_set.notices.join(" ");
            ensure!(
                !hook_set.hooks.is_empty(),
                "there is no hook to test: no hook.toml is here; give --hook FILE or --config FILE. {notices}"
            );
            for hook in &hook_set.hooks {
                hook.ready(context).await.map_err(|why| anyhow!("hook {}: {why}", hook.name))?;
            }
            let subjects = hook_set.hooks.into_iter().map(|hook| {
                let schema = hook.backend.file().and_then(|file| file.manifest.config.clone());
                Arc::new(Subject { hook, schema })
            });
            self.configured = Some(subjects.collect());
        }
        Ok(self.configured.as_deref().unwrap_or_default())
    }

    /// Every hook that a case could have been for.
    pub fn subjects(&self) -> impl Iterator<Item = &Arc<Subject>> {
        let mut files: Vec<_> = self.files.values().collect();
        files.sort_by_key(|subject| &subject.hook.name);
        files.into_iter().chain(self.configured.iter().flatten())
    }
}

fn pick(subjects: &[Arc<Subject>], case: &Case) -> anyhow::Result<Arc<Subject>> {
    let names: Vec<&str> = subjects.iter().map(|subject| &*subject.hook.name).collect();
    let fits = |subject: &&Arc<Subject>| match &case.hook {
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
