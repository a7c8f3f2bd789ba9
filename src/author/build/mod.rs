//! Builds a hook's folder into one component: runs the language's toolchain, then embeds the cases and the manifest.

mod base;
pub mod comparison;
mod finished;
pub mod inputs;
mod js;
mod js_packages;
mod producers;
mod python;
mod python_packages;
mod python_site;
mod record;
mod rust;
mod source;
mod tool;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use anyhow::{Context, bail, ensure};

use super::{folder, sections};
use crate::{
    config::source::Source,
    store::{file, home::Home},
    types::{
        manifest::{self, Manifest},
        text::ShowPath,
        toml_source::TomlSource,
    },
    wasm::{file::HookFile, runtime::Runtime},
};
use inputs::Dependencies;
pub use record::last_dependencies;
use record::{BuildRecord, Freshness};
use rust::Reuse;
use tool::Tools;

pub const MANIFEST_NAME: &str = "hook.toml";

pub fn read_manifest(dir: &Path) -> anyhow::Result<Manifest> {
    let path = dir.join(MANIFEST_NAME);
    folder::ensure_inside(dir, &path)?;
    let text = file::read_text(&path)?
        .with_context(|| format!("{}: no such file; `hookcage new DIR` starts a hook", path.shown()))?;
    TomlSource { path: &path, text: &text }.parse()
}

/// Returns the path that the built hook is written to when `-o` is not given.
pub fn default_output(dir: &Path, manifest: &Manifest) -> PathBuf {
    dir.join(format!("{}.wasm", manifest.name))
}

enum Language {
    Rust,
    Python,
    JavaScript,
}

impl Language {
    fn of(dir: &Path) -> Option<Self> {
        let markers = [
            ("Cargo.toml", Self::Rust),
            ("hook.py", Self::Python),
            ("hook.js", Self::JavaScript),
            ("hook.ts", Self::JavaScript),
        ];
        markers.into_iter().find(|(name, _)| dir.join(name).exists()).map(|(_, language)| language)
    }
}

/// Where a build gets its component from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The folder's source, through its language's toolchain.
    Source { is_jailed: bool },
    /// A file that another toolchain has built.
    Component(&'a Path),
}

/// Checks whether the folder has source that hookcage can compile.
pub fn has_source(dir: &Path) -> bool {
    Language::of(dir).is_some()
}

/// Checks whether the hook's usual output is what a build would give now. Without source that hookcage can
/// compile, only the manifest can be out of date.
pub fn is_fresh(home: &Home, dir: &Path, manifest: &Manifest) -> bool {
    let Ok(dir) = dir.canonicalize() else { return false };
    let output = default_output(&dir, manifest);
    if has_source(&dir) {
        return record::freshness(home, &dir, &output) == Freshness::Fresh;
    }
    let built = HookFile::open(home, &Source::File(output));
    built.is_ok_and(|built| built.metadata.manifest.as_ref() == Some(manifest))
}

/// Returns a file that was changed after another toolchain built the hook's usual output. That toolchain leaves no
/// record of what it read, so only the dates can tell.
pub fn newer_input(dir: &Path, manifest: &Manifest) -> Option<PathBuf> {
    let real_dir = dir.canonicalize().ok()?;
    let output = default_output(&real_dir, manifest);
    let built = output.metadata().ok()?.modified().ok()?;
    for (path, input) in inputs::scan(&real_dir, &output, &Dependencies::default()) {
        let path = Path::new(&path).strip_prefix(&real_dir).ok()?;
        if path != MANIFEST_NAME && input.metadata.modified().is_ok_and(|modified| modified > built) {
            return Some(dir.join(path));
        }
    }
    None
}

/// Builds the hook in `dir`, with `cases` as the contents of that section. `output` only names the result in
/// messages, and is not written.
pub async fn build(
    home: &Home,
    dir: &Path,
    output: &Path,
    origin: Origin<'_>,
    cases: Option<&[u8]>,
) -> anyhow::Result<HookFile> {
    let began = SystemTime::now();
    let manifest = read_manifest(dir)?;
    let dir = dir.canonicalize().with_context(|| dir.shown())?;
    let usual_output = default_output(&dir, &manifest);
    let ((component, dependencies), named) = match origin {
        Origin::Source { is_jailed } => (compile(home, &dir, &usual_output, is_jailed).await?, output),
        Origin::Component(path) => ((finished::read(path)?, Dependencies::default()), path),
    };
    let hook = assemble(component, &manifest, cases, named)?;
    let earlier = record::last_output(home, &dir);
    BuildRecord::capture(&dir, &usual_output, began, hook.digest, dependencies).save(home, &dir);
    if matches!(origin, Origin::Source { .. }) && !matches!(Language::of(&dir), Some(Language::Rust)) {
        let runtime = Runtime::new(Arc::new(home.clone()), false)?;
        // Each edit would otherwise leave a copy of the interpreter's memory in the cache.
        if let Some(earlier) = earlier.filter(|earlier| *earlier != hook.digest) {
            runtime.remove_parts(earlier);
        }
        // If this fails, the hook is compiled as a whole when it is loaded, which reports any error.
        let _ = runtime.compile_parts(&hook).await;
    }
    Ok(hook)
}

/// Builds the Rust hook in `dir` only to compare it with a file. Nothing that was compiled in the folder before is
/// used, since it may have come with the source.
pub async fn reproduce(
    home: &Home,
    dir: &Path,
    is_jailed: bool,
    cases: Option<&[u8]>,
) -> anyhow::Result<HookFile> {
    let manifest = read_manifest(dir)?;
    ensure!(
        matches!(Language::of(dir), Some(Language::Rust)),
        "{} has no Cargo.toml, and --check works only for Rust, whose builds give the same bytes each time. For \
         another language, build the source yourself and use that file",
        dir.shown()
    );
    let dir = dir.canonicalize().with_context(|| dir.shown())?;
    let tools = Tools::new(home, &dir, rust::shared_outputs(&dir), is_jailed)?;
    let (component, _) = rust::build(&tools, &dir, Reuse::Nothing).await?;
    assemble(component, &manifest, cases, &dir)
}

fn assemble(
    mut component: Vec<u8>,
    manifest: &Manifest,
    cases: Option<&[u8]>,
    named: &Path,
) -> anyhow::Result<HookFile> {
    if let Some(cases) = cases {
        sections::append(&mut component, sections::CASES, cases);
    }
    sections::append(&mut component, manifest::SECTION, &serde_json::to_vec(manifest)?);
    HookFile::from_bytes(&Source::File(named.to_owned()), component)
}

/// Runs the toolchain of the folder's language. `dir` is a real path.
async fn compile(
    home: &Home,
    dir: &Path,
    usual_output: &Path,
    is_jailed: bool,
) -> anyhow::Result<(Vec<u8>, Dependencies)> {
    let tools = |outputs| Tools::new(home, dir, outputs, is_jailed);
    Ok(match Language::of(dir) {
        Some(Language::Rust) => {
            let is_backdated = record::freshness(home, dir, usual_output) == Freshness::Backdated;
            let reuse = if is_backdated { Reuse::Dependencies } else { Reuse::All };
            rust::build(&tools(rust::shared_outputs(dir))?, dir, reuse).await?
        }
        Some(Language::Python) => python::build(&tools(Vec::new())?).await?,
        Some(Language::JavaScript) => js::build(&tools(Vec::new())?).await?,
        None => bail!(
            "{} has no Cargo.toml, hook.py, hook.js or hook.ts; `hookcage new DIR` starts a hook. For another \
             language, compile a component and run `hookcage build DIR --component FILE`",
            dir.shown()
        ),
    })
}
