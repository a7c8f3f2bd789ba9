//! `hookcage build`.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use super::{console, inspect, status::Status};
use crate::{
    author::{build, cases::suite},
    store::{file, home::Home},
    types::manifest::Manifest,
    wasm::file::HookFile,
};

/// Build a hook's folder into one .wasm file, with its manifest inside
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage build my-hook -o my-hook.wasm")]
pub struct Args {
    /// The folder with hook.toml
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where to write it [default: DIR/NAME.wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let manifest = build::read_manifest(&self.dir)?;
        let output = self.output.unwrap_or_else(|| build::default_output(&self.dir, &manifest));
        inspect::show(&write(&self.dir, &manifest, &output).await?, self.json).map(|()| Status::Success)
    }
}

/// A hook that would not load is never written.
async fn write(dir: &Path, manifest: &Manifest, output: &Path) -> anyhow::Result<HookFile> {
    let hook = build::build(dir, manifest, output)?;
    inspect::check(&Home::from_env(), &hook).await?;
    file::write_shared(output, &hook.bytes()?).map(|()| hook)
}

/// The built file of a hook's folder, built first if it is missing or older than the source.
pub async fn if_stale(dir: &Path) -> anyhow::Result<PathBuf> {
    let manifest = build::read_manifest(dir)?;
    let output = build::default_output(dir, &manifest);
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let is_source = |entry: &ignore::DirEntry| {
        let ends = ["rs", "py", "js", "mjs", "toml"];
        entry.path().extension().is_some_and(|end| ends.iter().any(|known| end == *known))
    };
    let is_no_source =
        |name: &OsStr| [suite::FOLDER, "target", "node_modules"].iter().any(|known| name == *known);
    let walk = ignore::WalkBuilder::new(dir)
        .parents(false)
        .filter_entry(move |entry| !is_no_source(entry.file_name()))
        .build();
    let newest = walk.flatten().filter(is_source).filter_map(|entry| modified(entry.path())).max();
    if modified(&output) < newest {
        console::note(format!("Building {} first.", output.display()));
        write(dir, &manifest, &output).await?;
    }
    Ok(output)
}
