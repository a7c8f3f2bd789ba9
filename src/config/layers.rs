//! Finds and loads the config files that apply in a folder. The user's own comes first, followed by each
//! trusted project config from the file system's root down.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    file::ConfigFile,
    lock::{self, LockFile},
    parsed,
    trust::{self, Trusted, TrustedHook},
};
use crate::{
    store::{
        file,
        home::{CONFIG_NAME, Home},
    },
    types::{
        digest,
        manifest::Name,
        toml_source::{TomlSource, Version},
    },
};

/// One loaded config file. For a trusted project, this is the trusted copy rather than the file on disk.
#[derive(Debug)]
pub struct Layer {
    pub path: PathBuf,
    pub text: String,
    pub file: ConfigFile,
    /// The text of the config's lock file, or an empty string if it has none.
    pub lock_text: String,
    /// The parsed lock file. It is empty for a trusted copy, whose digests are in `trust_state`.
    pub lock: LockFile,
    pub trust_state: TrustState,
}

/// Where a config came from, which decides how far it is trusted.
#[derive(Debug)]
pub enum TrustState {
    /// The user's own config, or one that the user named explicitly.
    Own,
    /// A trusted project config, with the digests and pins that were recorded when it was trusted.
    Trusted(BTreeMap<Name, TrustedHook>),
    /// A project config as it is on disk. Its hooks are shown for review and never run.
    UnderReview,
}

impl Layer {
    pub fn parse(path: &Path, text: String) -> anyhow::Result<Self> {
        Ok(Self::new(path, TomlSource { path, text: &text }.parse()?, text))
    }

    /// Parses like [`Self::parse`], but through the cache, because hook calls wait for it.
    fn parse_cached(home: &Home, path: &Path, text: String) -> anyhow::Result<Self> {
        Ok(Self::new(path, parsed::parse(home, TomlSource { path, text: &text })?, text))
    }

    fn new(path: &Path, file: ConfigFile, text: String) -> Self {
        let (lock_text, lock) = Default::default();
        Self { path: path.to_owned(), text, file, lock_text, lock, trust_state: TrustState::Own }
    }

    /// Parses like [`Self::parse`], and also reads the lock file next to the config.
    pub fn with_lock_on_disk(path: &Path, text: String) -> anyhow::Result<Self> {
        Self::parse(path, text)?.with_lock(lock::read(path)?)
    }

    pub fn with_lock(self, lock_text: String) -> anyhow::Result<Self> {
        Ok(Self { lock: LockFile::parse(&self.path, &lock_text)?, lock_text, ..self })
    }

    pub fn under_review(self) -> Self {
        Self { trust_state: TrustState::UnderReview, ..self }
    }

    pub fn trusted(&self) -> Option<&BTreeMap<Name, TrustedHook>> {
        match &self.trust_state {
            TrustState::Trusted(hooks) => Some(hooks),
            _ => None,
        }
    }

    pub fn source(&self) -> TomlSource<'_> {
        TomlSource { path: &self.path, text: &self.text }
    }

    /// Returns the folder against which the config's relative paths are resolved.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    pub fn is_project(&self) -> bool {
        !matches!(self.trust_state, TrustState::Own)
    }
}

#[derive(Debug, Default)]
pub struct Layers {
    pub layers: Vec<Arc<Layer>>,
    /// Messages for the user, such as that a config is untrusted or has changed since it was trusted.
    pub notices: Vec<String>,
    pub broken: Vec<Broken>,
}

/// A config that cannot be read.
#[derive(Debug)]
pub struct Broken {
    pub error: String,
    /// Whether the last valid version of the config is used instead.
    pub replaced: bool,
}

/// The last valid text of the user's own config and lock file, which is used while they are broken.
#[derive(Serialize, Deserialize)]
struct LastGood {
    version: Version,
    text: String,
    lock: String,
}

impl Layers {
    /// Loads the configs that apply. If `given` is set, it is the only one. Otherwise they are the user's own
    /// and those in `dirs` and their ancestors.
    pub fn find(home: &Home, given: Option<&Path>, dirs: &[&Path]) -> Self {
        let mut found = Self::default();
        if home.is_nowhere() {
            let notice = "There is no home folder, so your own hooks and trusted ones cannot be found, and nothing \
                          is stored. Set HOME or HOOKCAGE_HOME.";
            found.notices.push(notice.to_owned());
        }
        if let Some(path) = given {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            found.add_own(home, &path, file::require_text(&path).map(Some));
            return found;
        }
        let own = home.config_file();
        found.add_own(home, &own, file::read_text(&own));
        for path in project_paths(home, dirs) {
            found.add_project(home, &path);
        }
        found
    }

    fn add_own(&mut self, home: &Home, path: &Path, text: anyhow::Result<Option<String>>) {
        let last_good_path = home.data("last-good").join(digest::record_name(path));
        let last_good = file::load::<LastGood>(&last_good_path).ok().flatten();
        let with_lock = |text| {
            let (layer, lock_text) = (Layer::parse_cached(home, path, text)?, lock::read(path)?);
            let lock = parsed::parse(home, TomlSource { path: &lock::path(path), text: &lock_text })?;
            Ok(Layer { lock, lock_text, ..layer })
        };
        match text.and_then(|text| text.map(with_lock).transpose()) {
            Ok(Some(layer)) => {
                if last_good.is_none_or(|good| good.text != layer.text || good.lock != layer.lock_text) {
                    let (text, lock) = (layer.text.clone(), layer.lock_text.clone());
                    // Ignoring an error is safe: without this copy, a broken config escalates every call.
                    let _ = file::save_quickly(&last_good_path, &LastGood { version: Version, text, lock });
                }
                self.layers.push(Arc::new(layer));
            }
            Ok(None) if last_good.is_some() => drop(std::fs::remove_file(last_good_path)),
            Ok(None) => {}
            Err(error) => {
                let fallback =
                    last_good.and_then(|good| Layer::parse(path, good.text).ok()?.with_lock(good.lock).ok());
                self.broken.push(Broken { error: format!("{error:#}"), replaced: fallback.is_some() });
                self.layers.extend(fallback.map(Arc::new));
            }
        }
    }

    fn add_project(&mut self, home: &Home, path: &Path) {
        let shown = path.display();
        let record = Trusted::load(home, path).and_then(|record| {
            let layer = |record: Trusted| {
                Layer::parse_cached(home, path, record.text).map(|layer| Layer {
                    trust_state: TrustState::Trusted(record.hooks),
                    lock_text: record.lock,
                    ..layer
                })
            };
            record.map(layer).transpose()
        });
        let layer = match record {
            Ok(Some(layer)) => layer,
            Ok(None) if path.exists() => {
                let notice =
                    format!("{shown} is not trusted, so it does nothing. Run `hookcage trust` to review it.");
                return self.notices.push(notice);
            }
            Ok(None) => return,
            Err(error) => {
                let error = format!(
                    "the trusted copy of {shown} cannot be used; run `hookcage trust` again: {error:#}"
                );
                return self.broken.push(Broken { error, replaced: false });
            }
        };
        match file::read_text(path) {
            Ok(Some(text)) if trust::same_text(&text, &layer.text) => {
                if !lock::read(path).is_ok_and(|lock| trust::same_text(&lock, &layer.lock_text)) {
                    self.notices.push(changed_after_trust(&lock::path(path)));
                }
            }
            Ok(None) => self.notices.push(format!(
                "{shown} was deleted; its trusted copy still runs. Run `hookcage trust --revoke` to drop it."
            )),
            _ => self.notices.push(changed_after_trust(path)),
        }
        self.layers.push(Arc::new(layer));
    }
}

fn changed_after_trust(path: &Path) -> String {
    format!(
        "{} changed after it was trusted; the trusted copy still runs. Run `hookcage trust` to review the change.",
        path.display()
    )
}

/// Returns every path at which a project config for `dirs` could be, from the root down.
pub fn project_paths(home: &Home, dirs: &[&Path]) -> Vec<PathBuf> {
    // The user's own config may be a symlink, so exclude both the link and its target.
    let own = real_path(&home.config_file().with_file_name("")).join(CONFIG_NAME);
    let own = [if own.is_symlink() { real_path(&own) } else { own.clone() }, own];
    let mut paths = Vec::new();
    for dir in dirs {
        let real = real_path(dir);
        let ancestors: Vec<&Path> = real.ancestors().collect();
        for path in ancestors.iter().rev().map(|folder| folder.join(CONFIG_NAME)) {
            if !own.contains(&path) && !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    paths
}

/// Resolves the symlinks in a path, even if its last components do not exist.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = path.ancestors().find_map(|known| {
        let rest = path.strip_prefix(known).ok()?;
        Some(crate::types::action::normalize(&known.canonicalize().ok()?.join(rest)))
    });
    resolved.unwrap_or(path)
}

/// Returns the root of the project that contains `cwd`: the nearest Git checkout, or else the outermost
/// folder with a trusted config, or else `cwd` itself. The search stops below the home folder, so that the
/// home folder does not become a project by accident.
pub fn workspace_of(home: &Home, cwd: &Path) -> PathBuf {
    let (cwd, user) = (real_path(cwd), real_path(&crate::store::home::user_dir()));
    let folders = || cwd.ancestors().take_while(|folder| *folder != user && folder.parent().is_some());
    let is_trusted = |folder: &&Path| matches!(Trusted::load(home, &folder.join(CONFIG_NAME)), Ok(Some(_)));
    let root = folders().find(|folder| folder.join(".git").exists());
    root.or_else(|| folders().filter(is_trusted).last()).unwrap_or(&cwd).to_owned()
}
