//! Implements `hookcage new`, which creates a hook's folder from a template.

use std::path::PathBuf;

use super::{console, status::Status};
use crate::{
    author::scaffold::{self, Language},
    types::text::ShowPath,
};

/// Create a small working hook, with its manifest, SDK and test cases
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage new my-hook --lang python")]
pub struct Args {
    /// The folder to create. The hook is named after it
    dir: PathBuf,
    /// rust, python, js or ts
    #[arg(long, default_value = "rust")]
    lang: Language,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Status> {
        let name = scaffold::create(&self.dir, self.lang)?;
        let quoted = |path: PathBuf| shell_words::quote(&path.to_string_lossy()).into_owned();
        let (dir, wasm) = (quoted(self.dir.clone()), quoted(self.dir.join(format!("{name}.wasm"))));
        console::say(format!(
            "Made the hook {name}. Its code is {}, and hook.toml says what it takes and asks for. Next:\n\n  \
             hookcage build {dir}\n  hookcage test {dir}\n  hookcage fuzz {wasm}",
            self.dir.join(self.lang.main_file()).shown()
        ));
        Ok(Status::Success)
    }
}
