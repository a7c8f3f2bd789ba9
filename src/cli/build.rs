//! `hookcage build`.

use std::path::{Path, PathBuf};

use super::{console, inspect, status::Status};
use crate::{
    author::build::{self, stale::is_stale},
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
    if is_stale(dir, &output) {
        console::note(format!("Building {} first.", output.display()));
        write(dir, &manifest, &output).await?;
    }
    Ok(output)
}
