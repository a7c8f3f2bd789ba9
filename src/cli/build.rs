//! Implements `hookcage build`, and the automatic rebuild that `test` and `fuzz` use.

use std::path::{Path, PathBuf};

use super::{console, inspect, status::Status};
use crate::{
    author::build, config::locations::Locations, store::file, types::text::ShowPath, wasm::file::HookFile,
};

/// Build a hook's folder into one .wasm file, with its manifest inside
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage build my-hook -o my-hook.wasm")]
pub struct Args {
    /// The folder with hook.toml
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The file to write [default: DIR/NAME.wasm]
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
        inspect::show(&build_and_write(&self.dir, &output).await?, self.json).map(|()| Status::Success)
    }
}

/// Builds the hook, and writes it to `output` only if it loads.
async fn build_and_write(dir: &Path, output: &Path) -> anyhow::Result<HookFile> {
    let home = Locations::home();
    let hook = build::build(&home, dir, output)?;
    inspect::check(&home, &hook).await?;
    file::write_shared(output, &hook.bytes()?).map(|()| hook)
}

/// Returns the path of the `.wasm` file of a hook's folder. Builds the file first unless it was built from the
/// inputs as they are now.
pub async fn if_stale(dir: &Path) -> anyhow::Result<PathBuf> {
    let manifest = build::read_manifest(dir)?;
    let output = build::default_output(dir, &manifest);
    if !build::is_fresh(&Locations::home(), dir, &manifest) {
        console::note(format!("Building {} first.", output.shown()));
        build_and_write(dir, &output).await?;
    }
    Ok(output)
}
