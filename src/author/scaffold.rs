//! Creates the folder of a new hook. The folder includes the SDK and the WIT, since neither is in a registry.

use std::{fs, path::Path};

use anyhow::{Context, ensure};

use crate::{
    store::file,
    types::{keyword::keywords, manifest::Name, text::ShowPath},
};

keywords! {
    pub enum Language {
        Rust = "rust",
        Python = "python",
        JavaScript = "js",
        TypeScript = "ts",
    }
}

/// The relative path and the contents of each file in `assets/scaffold`.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scaffold.rs"));

impl Language {
    /// Returns the path of the source file that the author edits.
    pub fn main_file(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "hook.py",
            Self::JavaScript => "hook.js",
            Self::TypeScript => "hook.ts",
        }
    }

    /// Checks whether a new hook gets the template at `path` of this folder of `assets/scaffold`.
    fn takes(self, folder: &str, path: &str) -> bool {
        // TypeScript uses the JavaScript SDK, whose comments have its types.
        let is_shared = folder == "js" && !["hook.js", "jsconfig.json"].contains(&path);
        folder == "common" || folder == self.name() || (self == Self::TypeScript && is_shared)
    }
}

/// Writes the template files into `dir` and returns the hook's name. If any of the files already exists, it
/// fails before it writes anything.
pub fn create(dir: &Path, language: Language) -> anyhow::Result<Name> {
    let name = name_for(dir)?;
    let files = FILES.iter().filter_map(|(path, text)| {
        let (folder, path) = path.split_once('/')?;
        // `Cargo.toml` and `.gitignore` are stored with an `.in` suffix. Under their real names they would
        // make Cargo leave template files out of the hookcage package.
        language.takes(folder, path).then(|| (dir.join(path.strip_suffix(".in").unwrap_or(path)), text))
    });
    for (path, _) in files.clone() {
        let is_free = file::optional(fs::symlink_metadata(&path)).with_context(|| path.shown())?.is_none();
        ensure!(is_free, "{} exists, and `new` never overwrites; choose another folder", path.shown());
    }
    for (path, text) in files {
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            std::io::Write::write_all(
                &mut fs::File::create_new(&path)?,
                text.replace("HOOK_NAME", &name).as_bytes(),
            )
        };
        write().with_context(|| format!("cannot write {}", path.shown()))?;
    }
    Ok(name)
}

/// Derives a hook name from the folder's name, in a form that every toolchain accepts.
fn name_for(dir: &Path) -> anyhow::Result<Name> {
    let full = crate::types::action::normalize(&std::path::absolute(dir)?);
    let folder = full.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<&str> =
        folder.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("-");
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic()) && name != "hookcage-sdk";
    Ok(Name::lossy(if is_valid { name } else { format!("hook-{name}") }.trim_end_matches('-')))
}
