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
        let bytes = format!("include_bytes!({})", in_package(path));
        Ok(format!("Builtin {{ name: {name:?}, digest: Digest({digest:?}), bytes: {bytes} }},"))
    })?;
    embed("assets/scaffold", "scaffold.rs", |path, relative| {
        Ok(format!("({relative:?}, include_str!({})),", in_package(path)))
    })
}

/// Writes a slice with an element for each file below a folder of the package, where cargo starts us.
fn embed(dir: &str, table: &str, element: impl Fn(&Path, &Path) -> io::Result<String>) -> io::Result<()> {
    println!("cargo::rerun-if-changed={dir}");
    let files = files(Path::new(dir))?;
    let elements = files.iter().map(|path| element(path, path.strip_prefix(dir).unwrap_or(path)));
    fs::write(variable("OUT_DIR").join(table), format!("&[{}]", elements.collect::<io::Result<String>>()?))
}

/// An expression for a file's full path. Cargo keeps our tables when the package moves.
fn in_package(path: &Path) -> String {
    format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?})"#)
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
