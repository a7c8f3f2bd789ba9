//! A new hook's folder. It carries the SDK and the WIT, since neither is in a registry.

use std::{fs, path::Path};

use anyhow::{Context, ensure};

use crate::{
    store::file,
    types::{keyword::keywords, manifest::Name},
};

keywords! {
    pub enum Language {
        Rust = "rust",
        Python = "python",
        JavaScript = "js",
    }
}

/// Each file of `assets/scaffold`, by its path there.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scaffold.rs"));

impl Language {
    /// The file that an author edits.
    pub fn main_file(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "hook.py",
            Self::JavaScript => "hook.js",
        }
    }
}

/// Writes the files, unless any of them is there already.
pub fn create(dir: &Path, language: Language) -> anyhow::Result<Name> {
    let name = name_for(dir)?;
    let files = FILES.iter().filter_map(|(path, text)| {
        let (folder, path) = path.split_once('/')?;
        // A `Cargo.toml` or a `.gitignore` under its own name would keep the folder out of our package.
        let path = dir.join(path.strip_suffix(".in").unwrap_or(path));
        (folder == "common" || folder == language.name()).then_some((path, text))
    });
    for (path, _) in files.clone() {
        let is_free = file::optional(fs::symlink_metadata(&path))
            .with_context(|| path.display().to_string())?
            .is_none();
        ensure!(is_free, "{} exists, and `new` never overwrites; choose another folder", path.display());
    }
    for (path, text) in files {
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            std::io::Write::write_all(
                &mut fs::File::create_new(&path)?,
                text.replace("HOOK_NAME", &name).as_bytes(),
            )
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(name)
}

/// The folder's name, as every toolchain takes it.
fn name_for(dir: &Path) -> anyhow::Result<Name> {
    let full = crate::types::action::normalize(&std::path::absolute(dir)?);
    let folder = full.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<&str> =
        folder.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("-");
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic()) && name != "hookcage-sdk";
    Ok(Name::lossy(if starts_well { name } else { format!("hook-{name}") }.trim_end_matches('-')))
}
