//! `hookcage build`.

use std::path::PathBuf;

use super::{Status, inspect};
use crate::{
    author::build,
    store::{file, home::Home},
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
    pub(super) async fn run(self) -> anyhow::Result<Status> {
        let manifest = build::read_manifest(&self.dir)?;
        let output = self.output.unwrap_or_else(|| build::default_output(&self.dir, &manifest));
        let hook = build::build(&self.dir, &manifest, &output)?;
        inspect::check(&Home::from_env(), &hook).await?;
        file::write_shared(&output, &hook.bytes()?)?;
        inspect::show(&hook, self.json).map(|()| Status::Go)
    }
}
