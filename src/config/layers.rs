//! Loads the config files that apply in a folder. The managed one comes first, followed by the user's own, by each
//! trusted project config from the file system's root down, and by the guards of those that are not trusted.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    last_good::{self, Loaded},
    layer::{Layer, TrustState},
    lock, managed, managed_layer,
    policy::PolicyTable,
    project::project_paths,
    trust::{self, Trusted},
    untrusted::{self, GUARD_LIMIT, PATTERN_LIMIT, RULE_LIMIT, TOTAL_GUARD_LIMIT},
};
use crate::{
    store::{file, home::Home},
    types::text::ShowPath,
};

#[derive(Clone, Debug, Default)]
pub struct Layers {
    pub layers: Vec<Arc<Layer>>,
    /// Messages for the user, such as that a config is untrusted or has changed since it was trusted.
    pub notices: Vec<String>,
    pub broken: Vec<Broken>,
    /// Why the machine's managed config cannot be used. Every tool call is then refused.
    pub managed_error: Option<String>,
    pub policy: PolicyTable,
    /// Whether a config that is not trusted may have guards that should run at once, and do not.
    pub lacks_guards: bool,
    /// The project configs that the user has turned off.
    pub ignored: Vec<PathBuf>,
    /// Each path at which a project config was looked for.
    pub searched: Vec<PathBuf>,
}

/// A config that cannot be read.
#[derive(Clone, Debug)]
pub struct Broken {
    pub error: String,
    /// Whether the last valid version of the config is used instead.
    pub replaced: bool,
}

impl Layers {
    /// Loads the configs that apply. After the managed one, that is `given` if it is set. Otherwise they are the
    /// user's own and those in `dirs` and their ancestors.
    pub fn find(home: &Home, given: Option<&Path>, dirs: &[&Path]) -> Self {
        let mut found = Self::managed();
        let is_loaded = |found: &Self, path: &Path| found.is_managed() && managed::is_config(path);
        if home.is_nowhere() {
            let notice = "There is no home folder, so your own hooks and trusted ones cannot be found, and nothing \
                          is stored. Set HOME or HOOKCAGE_HOME.";
            found.notices.push(notice.to_owned());
        }
        if let Some(path) = given {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            if !is_loaded(&found, &path) {
                found.add_own(last_good::load(home, &path, || file::require_text(&path).map(Some)));
            }
            return found;
        }
        let own = home.config_file();
        if !is_loaded(&found, &own) {
            found.add_own(last_good::load(home, &own, || file::read_text(&own)));
        }
        found.add_projects(home, project_paths(home, dirs));
        found
    }

    /// Loads only the machine's managed config, if it has one.
    pub fn managed() -> Self {
        match managed_layer::load() {
            Ok(layer) => Self {
                policy: layer.as_ref().and_then(|layer| layer.file.policy.clone()).unwrap_or_default(),
                layers: Vec::from_iter(layer.map(Arc::new)),
                ..Self::default()
            },
            Err(error) => Self { managed_error: Some(format!("{error:#}")), ..Self::default() },
        }
    }

    /// Checks whether the machine has a managed config, even one that cannot be used.
    pub fn is_managed(&self) -> bool {
        self.managed_error.is_some() || self.managed_layer().is_some()
    }

    pub fn managed_layer(&self) -> Option<&Layer> {
        self.layers.first().map(|layer| &**layer).filter(|layer| layer.is_managed())
    }

    fn add_own(&mut self, Loaded { layer, notice, error }: Loaded) {
        self.notices.extend(notice);
        self.broken
            .extend(error.map(|error| Broken { error: format!("{error:#}"), replaced: layer.is_some() }));
        self.layers.extend(layer.map(Arc::new));
    }

    /// Adds the project configs that are at these paths.
    pub fn add_projects(&mut self, home: &Home, paths: Vec<PathBuf>) {
        for path in &paths {
            self.add_project(home, path);
        }
        self.searched.extend(paths);
        // An untrusted guard must not take a trusted hook's name, nor count as an earlier config.
        self.layers.sort_by_key(|layer| layer.is_untrusted());
    }

    fn add_project(&mut self, home: &Home, path: &Path) {
        let shown = path.shown();
        let trusted = match trusted_layer(home, path) {
            Ok(Some(layer)) => layer,
            Ok(None) if path.symlink_metadata().is_err() => return,
            Ok(None) if trust::is_ignored(home, path) => return self.ignored.push(path.to_owned()),
            Ok(None) => {
                let on_disk = file::require_text(path).and_then(|text| Layer::parse_cached(home, path, text));
                self.lacks_guards |= on_disk.is_err();
                let effect = match on_disk.map(|layer| self.add_guards(layer, None)) {
                    Ok(true) => "so only its built-in guards run, and they can only ask",
                    Ok(false) => "so it does nothing",
                    Err(_) => "and cannot be read, so none of its guards run",
                };
                return self
                    .notices
                    .push(format!("{shown} is not trusted, {effect}. Run `hookcage trust` to review it."));
            }
            Err(error) => {
                let error = format!(
                    "the trusted copy of {shown} cannot be used; run `hookcage trust` again: {error:#}"
                );
                return self.broken.push(Broken { error, replaced: false });
            }
        };
        match file::read_text(path) {
            Ok(Some(text)) if trust::same_text(&text, &trusted.text) => {
                if !lock::read(path).is_ok_and(|lock| trust::same_text(&lock, &trusted.lock_text)) {
                    self.notices.push(changed_after_trust(&lock::path(path), false));
                }
            }
            Ok(None) => self.notices.push(format!(
                "{shown} was deleted; its trusted copy still runs. Run `hookcage trust --revoke` to drop it."
            )),
            text => {
                // The cache holds one text for each path, and that is the trusted one.
                let on_disk = text.ok().flatten().and_then(|text| Layer::parse(path, text).ok());
                self.lacks_guards |= on_disk.is_none();
                let asks = on_disk.is_some_and(|layer| self.add_guards(layer, Some(&trusted)));
                self.notices.push(changed_after_trust(path, asks));
            }
        }
        self.layers.push(Arc::new(trusted));
    }

    /// Adds the guards of a config that is not trusted as it is, and returns whether it has any.
    fn add_guards(&mut self, on_disk: Layer, trusted: Option<&Layer>) -> bool {
        let running: usize = self
            .layers
            .iter()
            .filter(|layer| layer.is_untrusted())
            .map(|layer| layer.file.hook_count())
            .sum();
        let (guards, is_cut) =
            untrusted::guards_of(on_disk, trusted.map(|layer| &layer.file), TOTAL_GUARD_LIMIT - running);
        if is_cut {
            self.lacks_guards = true;
            self.notices.push(format!(
                "Some guards of {} wait for `hookcage trust`: before that, the limit is {GUARD_LIMIT} guards, \
                 {RULE_LIMIT} rules and {PATTERN_LIMIT} denied tools for a config, and {TOTAL_GUARD_LIMIT} guards in all.",
                guards.path.shown()
            ));
        }
        let has_guards = guards.has_guards();
        self.layers.extend(has_guards.then(|| Arc::new(guards)));
        has_guards
    }
}

fn trusted_layer(home: &Home, path: &Path) -> anyhow::Result<Option<Layer>> {
    let Some(record) = Trusted::load(home, path)? else { return Ok(None) };
    let layer = Layer::parse_cached(home, path, record.text)?;
    Ok(Some(Layer { trust_state: TrustState::Trusted(record.hooks), lock_text: record.lock, ..layer }))
}

fn changed_after_trust(path: &Path, has_new_guards: bool) -> String {
    let guards = if has_new_guards { ", and the new built-in guards can ask" } else { "" };
    format!(
        "{} changed after it was trusted; the trusted copy still runs{guards}. Run `hookcage trust` to review the change.",
        path.shown()
    )
}
