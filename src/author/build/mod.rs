//! From a hook's folder to one file: the language's toolchain, and then the manifest.

mod js;
mod python;
mod rust;
pub mod stale;
mod tool;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use wasm_encoder::{ComponentSection, CustomSection};

use crate::{
    config::source::Source,
    store::file,
    types::{
        manifest::{self, Manifest},
        toml_source::TomlSource,
    },
    wasm::file::HookFile,
};

pub const MANIFEST_NAME: &str = "hook.toml";

pub fn read_manifest(dir: &Path) -> anyhow::Result<Manifest> {
    let path = dir.join(MANIFEST_NAME);
    let text = file::read_typed(&path)?
        .with_context(|| format!("{}: no such file; `hookcage new DIR` starts a hook", path.display()))?;
    TomlSource { path: &path, text: &text }.parse()
}

/// Where a folder's hook is written, unless `-o` says otherwise.
pub fn default_output(dir: &Path, manifest: &Manifest) -> PathBuf {
    dir.join(format!("{}.wasm", manifest.name))
}

/// Builds the hook in `dir`. `output` is only what messages call the result.
pub fn build(dir: &Path, manifest: &Manifest, output: &Path) -> anyhow::Result<HookFile> {
    let dir = dir.canonicalize().with_context(|| dir.display().to_string())?;
    let mut component = match () {
        () if dir.join("Cargo.toml").exists() => rust::build(&dir)?,
        () if dir.join("hook.py").exists() => python::build(&dir)?,
        () if dir.join("hook.js").exists() => js::build(&dir)?,
        () => {
            bail!("{} has no Cargo.toml, hook.py or hook.js; `hookcage new DIR` starts a hook", dir.display())
        }
    };
    let data = serde_json::to_vec(manifest)?;
    CustomSection { name: manifest::SECTION.into(), data: data.into() }.append_to_component(&mut component);
    HookFile::from_bytes(&Source::File(output.to_owned()), component)
}
