//! Lists what the binary embeds: the bundled hooks, and the files of a new hook.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::variable;

pub fn all() -> io::Result<()> {
    embed("assets/hooks", "builtins.rs", |path, _| {
        let (name, digest) = (path.file_stem().unwrap_or_default(), Sha256::digest(fs::read(path)?).to_vec());
        Ok(format!(
            "Builtin {{ name: {name:?}, digest: Digest({digest:?}), bytes: include_bytes!({path:?}) }},"
        ))
    })?;
    embed("assets/scaffold", "scaffold.rs", |path, relative| {
        Ok(format!("({relative:?}, include_str!({path:?})),"))
    })
}

/// Writes a slice with an element for each file below a folder.
fn embed(dir: &str, table: &str, element: impl Fn(&Path, &Path) -> io::Result<String>) -> io::Result<()> {
    println!("cargo::rerun-if-changed={dir}");
    let root = variable("CARGO_MANIFEST_DIR").join(dir);
    let elements =
        files(&root)?.into_iter().map(|path| element(&path, path.strip_prefix(&root).unwrap_or(&path)));
    fs::write(variable("OUT_DIR").join(table), format!("&[{}]", elements.collect::<io::Result<String>>()?))
}

/// In order, through symlinks, and without what linters leave behind.
fn files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir)? {
        let (name, path) =
            entry.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))?;
        let is_litter = name.starts_with('.') && !name.ends_with(".in")
            || ["__pycache__", "node_modules"].contains(&&*name);
        match path.is_dir() {
            _ if is_litter => {}
            true => found.extend(files(&path)?),
            false => found.push(path),
        }
    }
    found.sort();
    Ok(found)
}
