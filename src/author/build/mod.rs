//! Builds a hook's folder into one component: runs the language's toolchain, then embeds the manifest.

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
        text::ShowPath,
        toml_source::TomlSource,
    },
    wasm::file::HookFile,
};

pub const MANIFEST_NAME: &str = "hook.toml";

pub fn read_manifest(dir: &Path) -> anyhow::Result<Manifest> {
    let path = dir.join(MANIFEST_NAME);
    let text = file::read_text(&path)?
        .with_context(|| format!("{}: no such file; `hookcage new DIR` starts a hook", path.shown()))?;
    TomlSource { path: &path, text: &text }.parse()
}

/// Returns the path that the built hook is written to when `-o` is not given.
pub fn default_output(dir: &Path, manifest: &Manifest) -> PathBuf {
    dir.join(format!("{}.wasm", manifest.name))
}

/// Builds the hook in `dir`. `output` only names the result in messages, and is not written.
pub fn build(dir: &Path, manifest: &Manifest, output: &Path) -> anyhow::Result<HookFile> {
    let dir = dir.canonicalize().with_context(|| dir.shown())?;
    let mut component = if dir.join("Cargo.toml").exists() {
        rust::build(&dir)?
    } else if dir.join("hook.py").exists() {
        python::build(&dir)?
    } else if dir.join("hook.js").exists() {
        js::build(&dir)?
    } else {
        bail!("{} has no Cargo.toml, hook.py or hook.js; `hookcage new DIR` starts a hook", dir.shown())
    };
    let data = serde_json::to_vec(manifest)?;
    CustomSection { name: manifest::SECTION.into(), data: data.into() }.append_to_component(&mut component);
    HookFile::from_bytes(&Source::File(output.to_owned()), component)
}
