//! Which config files apply in a folder, in order: the user's, then each trusted one from the root.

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

/// One config file, as it counts: for a project, the trusted copy.
#[derive(Debug)]
pub struct Layer {
    pub path: PathBuf,
    pub text: String,
    pub file: ConfigFile,
    /// The text of its lock; empty if it has none.
    pub lock_text: String,
    /// Empty for a trusted copy, whose standing has the digests.
    pub lock: LockFile,
    pub standing: Standing,
}

#[derive(Debug)]
pub enum Standing {
    /// The user's own, or one that they gave.
    Own,
    /// A project's, with what was pinned when it was trusted.
    Trusted(BTreeMap<Name, TrustedHook>),
    /// A project's as it is on disk, to be shown and never run.
    UnderReview,
}

impl Layer {
    pub fn parse(path: &Path, text: String) -> anyhow::Result<Self> {
        Ok(Self::of(path, TomlSource { path, text: &text }.parse()?, text))
    }

    /// As [`Self::parse`], on the way of a hook call.
    fn remembered(home: &Home, path: &Path, text: String) -> anyhow::Result<Self> {
        Ok(Self::of(path, parsed::parse(home, TomlSource { path, text: &text })?, text))
    }

    fn of(path: &Path, file: ConfigFile, text: String) -> Self {
        let (lock_text, lock) = Default::default();
        Self { path: path.to_owned(), text, file, lock_text, lock, standing: Standing::Own }
    }

    /// As [`Self::parse`], with the lock that lies beside it.
    pub fn with_lock_on_disk(path: &Path, text: String) -> anyhow::Result<Self> {
        Self::parse(path, text)?.with_lock(lock::read(path)?)
    }

    pub fn with_lock(self, lock_text: String) -> anyhow::Result<Self> {
        Ok(Self { lock: LockFile::parse(&self.path, &lock_text)?, lock_text, ..self })
    }

    pub fn under_review(self) -> Self {
        Self { standing: Standing::UnderReview, ..self }
    }

    pub fn trusted(&self) -> Option<&BTreeMap<Name, TrustedHook>> {
        match &self.standing {
            Standing::Trusted(hooks) => Some(hooks),
            _ => None,
        }
    }

    pub fn source(&self) -> TomlSource<'_> {
        TomlSource { path: &self.path, text: &self.text }
    }

    /// What the file's paths are relative to.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    pub fn is_project(&self) -> bool {
        !matches!(self.standing, Standing::Own)
    }
}

#[derive(Debug, Default)]
pub struct Layers {
    pub layers: Vec<Arc<Layer>>,
    /// Files that do nothing, or whose trusted copy runs in their place.
    pub notices: Vec<String>,
    pub broken: Vec<Broken>,
}

/// A config that cannot be read.
#[derive(Debug)]
pub struct Broken {
    pub error: String,
    /// Whether its last good text runs in its place.
    pub replaced: bool,
}

#[derive(Serialize, Deserialize)]
struct LastGood {
    version: Version,
    text: String,
    lock: String,
}

impl Layers {
    /// `given` replaces all other files. Otherwise those of `dirs` and of their parents apply.
    pub fn find(home: &Home, given: Option<&Path>, dirs: &[&Path]) -> Self {
        let mut found = Self::default();
        if home.is_nowhere() {
            let notice = "There is no home folder, so your own hooks and trusted ones cannot be found, and nothing \
                          is stored. Set HOME or HOOKCAGE_HOME.";
            found.notices.push(notice.to_owned());
        }
        if let Some(path) = given {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            found.add_own(home, &path, file::require_typed(&path).map(Some));
            return found;
        }
        let own = home.config_file();
        found.add_own(home, &own, file::read_typed(&own));
        for path in project_paths(home, dirs) {
            found.add_project(home, &path);
        }
        found
    }

    fn add_own(&mut self, home: &Home, path: &Path, text: anyhow::Result<Option<String>>) {
        let copy = home.data("last-good").join(digest::record_name(path));
        let last_good = file::load::<LastGood>(&copy).ok().flatten();
        let with_lock = |text| {
            let (layer, lock_text) = (Layer::remembered(home, path, text)?, lock::read(path)?);
            let lock = parsed::parse(home, TomlSource { path: &lock::path(path), text: &lock_text })?;
            Ok(Layer { lock, lock_text, ..layer })
        };
        match text.and_then(|text| text.map(with_lock).transpose()) {
            Ok(Some(layer)) => {
                if last_good.is_none_or(|good| good.text != layer.text || good.lock != layer.lock_text) {
                    let (text, lock) = (layer.text.clone(), layer.lock_text.clone());
                    // Without the copy a later slip escalates every call, which is safe.
                    let _ = file::save_quickly(&copy, &LastGood { version: Version, text, lock });
                }
                self.layers.push(Arc::new(layer));
            }
            Ok(None) if last_good.is_some() => drop(std::fs::remove_file(copy)),
            Ok(None) => {}
            Err(error) => {
                let stand_in =
                    last_good.and_then(|good| Layer::parse(path, good.text).ok()?.with_lock(good.lock).ok());
                self.broken.push(Broken { error: format!("{error:#}"), replaced: stand_in.is_some() });
                self.layers.extend(stand_in.map(Arc::new));
            }
        }
    }

    fn add_project(&mut self, home: &Home, path: &Path) {
        let shown = path.display();
        let record = Trusted::load(home, path).and_then(|record| {
            let layer = |record: Trusted| {
                Layer::remembered(home, path, record.text).map(|layer| Layer {
                    standing: Standing::Trusted(record.hooks),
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
        match file::read_typed(path) {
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

/// Where a project's config could be, for these folders, from the root down.
pub fn project_paths(home: &Home, dirs: &[&Path]) -> Vec<PathBuf> {
    // The user's own may be a link, and is then met under both names.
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

/// A path without symlinks, even if its end has been deleted.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = path.ancestors().find_map(|known| {
        let rest = path.strip_prefix(known).ok()?;
        Some(crate::types::action::normalize(&known.canonicalize().ok()?.join(rest)))
    });
    resolved.unwrap_or(path)
}

/// The root of the project that `cwd` lies in: its checkout, or else the outermost folder with a
/// trusted config, or else `cwd` itself. The home folder is nobody's project by accident.
pub fn workspace_of(home: &Home, cwd: &Path) -> PathBuf {
    let (cwd, user) = (real_path(cwd), real_path(&crate::store::home::user_dir()));
    let folders = || cwd.ancestors().take_while(|folder| *folder != user && folder.parent().is_some());
    let is_trusted = |folder: &&Path| matches!(Trusted::load(home, &folder.join(CONFIG_NAME)), Ok(Some(_)));
    let root = folders().find(|folder| folder.join(".git").exists());
    root.or_else(|| folders().filter(is_trusted).last()).unwrap_or(&cwd).to_owned()
}
