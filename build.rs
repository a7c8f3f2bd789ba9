//! Embeds each component of `assets/hooks` as a bundled hook.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use sha2::{Digest, Sha256};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=assets/hooks");
    let dir = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("assets/hooks");
    let mut paths = fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wasm"));
    paths.sort();
    let mut table = String::new();
    for path in paths {
        let name = path.file_stem().unwrap_or_default();
        let digest = Sha256::digest(fs::read(&path)?).to_vec();
        writeln!(
            table,
            "Builtin {{ name: {name:?}, digest: Digest({digest:?}), bytes: include_bytes!({path:?}) }},"
        )?;
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("builtins.rs"), format!("&[{table}]"))?)
}
