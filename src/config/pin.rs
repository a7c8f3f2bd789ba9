//! Project files that a trusted argv names, held to the bytes that were trusted.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::entry::HookEntry;
use crate::{
    platform::files::Stamp,
    store::file,
    types::{action::normalize, digest::Digest},
};

const SIZE_LIMIT: usize = 1024 * 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub path: PathBuf,
    /// `None` if the file was not there. It must then not appear.
    pub digest: Option<Digest>,
    /// Spares hashing a file that has not been touched.
    stamp: Option<Stamp>,
}

impl Pin {
    /// Pins what the entry's server or commands name in the project at `dir`.
    pub fn all(entry: &HookEntry, dir: &Path) -> anyhow::Result<Vec<Self>> {
        let commands = entry.grant.iter().flat_map(|grant| grant.commands.values());
        let argvs = entry.mcp.as_deref().into_iter().chain(commands.map(|command| command.argv()));
        let paths: BTreeSet<PathBuf> = argvs.flat_map(|argv| named_files(argv, dir)).collect();
        paths.into_iter().map(Self::take).collect()
    }

    fn take(path: PathBuf) -> anyhow::Result<Self> {
        let stamp = fs::metadata(&path).ok().and_then(|metadata| Stamp::settled(&metadata));
        let bytes = file::optional(file::read(&path, SIZE_LIMIT));
        let digest = bytes.with_context(|| format!("cannot pin {}", path.display()))?.map(Digest::of);
        Ok(Self { path, digest, stamp })
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (&self.path, self.digest) == (&other.path, other.digest)
    }

    /// Says what changed, and the way out, if the file is not as it was trusted.
    pub fn verify(&self) -> Result<(), String> {
        let stamp = fs::metadata(&self.path).ok().map(|metadata| Stamp::of(&metadata));
        let untouched = stamp.is_some() && stamp == self.stamp;
        if untouched || Self::take(self.path.clone()).is_ok_and(|now| now.digest == self.digest) {
            return Ok(());
        }
        Err(format!(
            "{} changed after it was trusted; read the change and run `hookcage trust`",
            self.path.display()
        ))
    }
}

fn named_files(argv: &[String], dir: &Path) -> Vec<PathBuf> {
    const SCRIPTS: [&str; 8] = ["py", "js", "mjs", "cjs", "ts", "sh", "rb", "pl"];
    let is_script = |path: &Path| SCRIPTS.iter().any(|end| path.extension().is_some_and(|own| own == *end));
    let mut found = Vec::new();
    for (index, argument) in argv.iter().enumerate() {
        // The whole argument, and its words: `--config=x.toml` and `sh -c "./check.sh"` name files too.
        let words = argument.split(|c: char| c.is_whitespace() || "=;&|'\"".contains(c));
        for word in std::iter::once(argument.as_str()).chain(words) {
            let path = normalize(&dir.join(word));
            let is_program = index == 0 && word.contains('/');
            // A script that is missing now could arrive with the next pull.
            let awaited = !path.exists() && !word.contains(' ') && (is_program || is_script(&path));
            if path.is_file() && (index > 0 || is_program) || awaited {
                found.push(path);
            }
        }
        if index > 0 && argv[index - 1] == "-m" {
            let module = dir.join(argument.replace('.', "/"));
            let files = [module.with_extension("py"), module.join("__main__.py"), module.join("__init__.py")];
            // Python looks in the project first, so a module that arrives there later would run.
            let is_python = argv[..index].iter().any(|word| word.contains("python"));
            found.extend(files.into_iter().filter(|path| path.is_file() || is_python && !path.exists()));
        }
    }
    // A script beside the project's folder, in the same checkout, is the project's too.
    let root = dir.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(dir);
    found.retain(|path| path.starts_with(root));
    found
}
