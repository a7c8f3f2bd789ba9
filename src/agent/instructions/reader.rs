//! Reads instruction files for the model. A repository may be hostile, and nobody is asked before these files
//! are read, so a link must not turn one into a way to read something else.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};

use crate::{
    config::merged::SecretSources,
    confinement::places::Places,
    platform::files,
    services::secrets::{Hide, KnownSecrets},
    store::home::Home,
    types::secret_files,
};

/// A folder that may hold an `AGENTS.md` and skills.
pub struct Folder {
    pub path: PathBuf,
    /// The real path of the checkout or home folder that it belongs to.
    pub root: PathBuf,
    /// Whether it is the home folder, whose links the user made.
    pub is_users: bool,
}

pub struct Reader {
    places: Places,
    secret_files: Vec<PathBuf>,
    secrets: KnownSecrets,
}

/// Returns the entry of `dir` with this name, or else one that differs only in letter case.
pub fn file_named(dir: &Path, name: &str) -> Option<PathBuf> {
    let exact = dir.join(name);
    if exact.symlink_metadata().is_ok() {
        return Some(exact);
    }
    let entries = fs::read_dir(dir).ok()?.flatten();
    entries.filter(|entry| entry.file_name().eq_ignore_ascii_case(name)).map(|entry| entry.path()).min()
}

impl Reader {
    pub fn new(home: &Home, secrets: &SecretSources) -> Self {
        Self {
            places: Places::new(home),
            secret_files: secrets.file_names(),
            secrets: KnownSecrets::load(secrets),
        }
    }

    /// Returns the real path of an `AGENTS.md` or `SKILL.md` below `folder`, if it may be read.
    pub fn follow(&self, path: &Path, folder: &Folder) -> anyhow::Result<PathBuf> {
        let real = path.canonicalize().context("its link is broken")?;
        ensure!(!self.is_secret(&real, &folder.root), "it leads to a secret file");
        // No list names every secret, so a project's link may lead only to what is meant as instructions.
        let has_same_name = real
            .file_name()
            .zip(path.file_name())
            .is_some_and(|(real, name)| real.eq_ignore_ascii_case(name));
        let is_markdown = real.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
        ensure!(
            folder.is_users || has_same_name || (is_markdown && real.starts_with(&folder.root)),
            "a link must lead to a Markdown file of the project, or to a file of the same name"
        );
        Ok(real)
    }

    /// Checks a real path. The names of `root` and the folders above it do not count.
    pub fn is_secret(&self, real: &Path, root: &Path) -> bool {
        let named = real.strip_prefix(root).unwrap_or(real);
        // The config in `.git` may hold a password.
        named.iter().any(|name| name.eq_ignore_ascii_case(".git"))
            || secret_files::is_listed(&named.to_string_lossy())
            || self.secret_files.iter().any(|file| file.as_os_str().eq_ignore_ascii_case(real))
            || self.places.is_credential(real)
            || (self.places.is_store(real) && !self.places.is_store(root))
    }

    /// Reads the start of a text file, with placeholders for known secrets. If the file is longer than `wanted`
    /// bytes then so is the result, and the caller makes the cut.
    pub fn read(&self, real: &Path, wanted: usize) -> anyhow::Result<String> {
        let file = files::open_without_waiting(real)?;
        ensure!(file.metadata()?.is_file(), "it is not a regular file");
        // The excess covers UTF-16, CRLF, and a secret that lies across the caller's cut.
        let mut bytes = Vec::new();
        file.take(5 * wanted as u64).read_to_end(&mut bytes)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!text.contains('\0'), "it is not text; save it as UTF-8");
        let text = self.secrets.hide(text.trim_start_matches('\u{feff}'), Hide::Known);
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    }
}
