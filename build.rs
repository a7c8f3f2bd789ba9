//! Lists what the binary embeds: the bundled hooks, and the files of a new hook.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

fn main() -> io::Result<()> {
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
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out_dir.join(table), format!("&[{}]", elements.collect::<io::Result<String>>()?))
}

/// An expression for a file's full path. Cargo keeps our tables when the package moves.
fn in_package(path: &Path) -> String {
    format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?})"#)
}

/// Lists the files below `dir` in sorted order. It follows symlinks and skips what linters leave behind.
fn files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir)? {
        let (name, path) =
            entry.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))?;
        let is_ignored = name.starts_with('.') && !name.ends_with(".in")
            || ["__pycache__", "node_modules"].contains(&&*name);
        if is_ignored {
            continue;
        }
        if path.is_dir() {
            found.extend(files(&path)?);
        } else {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}
