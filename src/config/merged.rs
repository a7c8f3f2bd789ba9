//! Merges the settings of all config layers. A later layer can add or tighten rules, but cannot loosen those
//! that the hooks of an earlier layer rely on.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    file::{Budget, StopTable, Via},
    layer::Layer,
    managed,
    project::real_path,
    variables,
};
use crate::{
    store::home,
    types::{
        action::{Base, Mapping},
        pattern::NamePattern,
        text::ShowPath,
    },
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub stop: StopRules,
    /// The timeout of `stop` and `post_compact`, for entries that set none, if a variable gives it.
    pub lifecycle_timeout: Option<Duration>,
    pub denied_tools: Vec<NamePattern>,
    pub secrets: SecretSources,
    pub via: Option<Via>,
    pub approval_wait: Duration,
    pub mappings: Vec<Mapping>,
    /// Whether events are recorded. The first config that sets `log.events` decides.
    pub records_events: bool,
    /// Whether audit lines get a `subject`. A project can only turn that off, and only if no earlier config has decided.
    pub logs_subjects: bool,
    /// A message for each project setting that was ignored.
    pub overruled: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StopRules {
    pub max_rejections: u32,
    pub budget: Budget,
    pub accept_repeat: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SecretSources {
    pub env: Vec<String>,
    pub files: Vec<PathBuf>,
    /// Whether a hook redacts results by the names of values. Hooks' texts and the records then get the same.
    pub hides_named_values: bool,
}

impl SecretSources {
    pub fn is_empty(&self) -> bool {
        self.env.is_empty() && self.files.is_empty()
    }

    /// Returns the files by their written and their real paths.
    pub fn file_names(&self) -> Vec<PathBuf> {
        let mut names: Vec<_> = self.files.iter().flat_map(|file| [file.clone(), real_path(file)]).collect();
        names.dedup();
        names
    }
}

/// Settings from environment variables, which take precedence over every config, but loosen nothing for a managed hook.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    max_rejections: Option<u32>,
    lifecycle_timeout: Option<Duration>,
}

impl Overrides {
    pub fn from_env() -> Self {
        Self {
            max_rejections: variables::STOP_MAX_REJECTIONS.get(),
            lifecycle_timeout: variables::HOOK_TIMEOUT_MS
                .get()
                .map(|millis| Duration::from_millis(millis.into())),
        }
    }
}

impl StopRules {
    fn with(self, table: &StopTable) -> Self {
        Self {
            max_rejections: table.max_rejections.unwrap_or(self.max_rejections),
            budget: table.budget.unwrap_or(self.budget),
            accept_repeat: table.accept_repeat.unwrap_or(self.accept_repeat),
        }
    }

    /// Takes the stricter value of each key, which is the one that lets hooks reject more stops.
    fn stricter(self, other: Self) -> Self {
        Self {
            max_rejections: self.max_rejections.max(other.max_rejections),
            budget: self.budget.min(other.budget),
            accept_repeat: self.accept_repeat && other.accept_repeat,
        }
    }
}

impl Settings {
    pub fn of(layers: &[Arc<Layer>], overrides: Overrides) -> Self {
        let mut settings = Self {
            stop: StopRules { max_rejections: 3, budget: Budget::Prompt, accept_repeat: false },
            lifecycle_timeout: overrides.lifecycle_timeout,
            denied_tools: Vec::new(),
            secrets: SecretSources::default(),
            via: None,
            approval_wait: Duration::from_secs(600),
            mappings: Vec::new(),
            records_events: layers.iter().find_map(|layer| layer.file.log.events).unwrap_or(false),
            logs_subjects: layers
                .iter()
                .find_map(|layer| layer.file.log.subjects.filter(|on| !(*on && layer.is_project())))
                .unwrap_or(true),
            overruled: Vec::new(),
        };
        let (mut stop_can_only_tighten, mut least_rejections) = (false, 0);
        let managed = layers.first().filter(|layer| layer.is_managed());
        for (index, layer) in layers.iter().enumerate() {
            let stays_unknown = layers[..index].iter().any(|earlier| earlier.file.has_hooks());
            let mappings =
                layer.file.actions.iter().map(|mapping| Mapping { stays_unknown, ..mapping.clone() });
            settings.mappings.extend(mappings);
            settings.add(layer, stop_can_only_tighten);
            settings.add_approvals(layer, managed.is_some_and(|first| first.file.approvals.is_some()));
            stop_can_only_tighten |= layer.file.stop.is_some() || layer.file.has_hooks();
            if layer.is_managed() && stop_can_only_tighten {
                least_rejections = settings.stop.max_rejections;
            }
        }
        if let Some(wanted) = overrides.max_rejections {
            settings.stop.max_rejections = wanted.max(least_rejections);
        }
        settings
    }

    fn add(&mut self, layer: &Layer, stop_can_only_tighten: bool) {
        let (file, path) = (&layer.file, layer.path.shown());
        if let Some(table) = &file.stop {
            let wanted = self.stop.with(table);
            self.stop = if stop_can_only_tighten { self.stop.stricter(wanted) } else { wanted };
            if self.stop != wanted {
                self.overruled
                    .push(format!("{path}: its [stop] would loosen an earlier config's, which it cannot"));
            }
        }
        self.overruled.extend(layer.misplaced_permits());
        // An untrusted config's list only asks, through a hook of its own.
        if !layer.is_untrusted() {
            self.denied_tools.extend(file.tools.deny.iter().cloned());
        }
        self.secrets.env.extend(file.secrets.env.iter().cloned());
        let resolve = |name: &String| Base { cwd: layer.dir(), home: &home::user_dir() }.resolve(name);
        // The jail hides secret files, and would hide a managed script from itself.
        let may_hide = |file: &PathBuf| {
            layer.is_managed()
                || !managed::exists()
                || !real_path(file).starts_with(real_path(managed::folder()))
        };
        self.secrets.files.extend(file.secrets.files.iter().map(resolve).filter(may_hide));
    }

    /// `is_decided` says whether the managed config has the table.
    fn add_approvals(&mut self, layer: &Layer, is_decided: bool) {
        let Some(table) = &layer.file.approvals else { return };
        let path = layer.path.shown();
        if layer.is_project() {
            self.overruled
                .push(format!("{path}: [approvals] counts only in the user's own config; move it there"));
        } else if is_decided && !layer.is_managed() {
            self.overruled
                .push(format!("{path}: the managed config sets [approvals], so yours is ignored; remove it"));
        } else {
            self.via = table.via;
            self.approval_wait = table.wait.map_or(self.approval_wait, |wait| wait.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stop_rules(configs: &[&str]) -> StopRules {
        let parse =
            |text: &&str| Layer::parse(&PathBuf::from("/hookcage.toml"), String::from(*text)).unwrap();
        let layers: Vec<Arc<Layer>> = configs.iter().map(parse).map(Arc::new).collect();
        Settings::of(&layers, Overrides::default()).stop
    }

    #[test]
    fn a_later_config_can_tighten_stop_rules_but_not_loosen_them() {
        let strict = "stop = { max_rejections = 5, budget = 'prompt', accept_repeat = false }";
        let loose = "stop = { max_rejections = 1, budget = 'session', accept_repeat = true }";
        let expected = StopRules { max_rejections: 5, budget: Budget::Prompt, accept_repeat: false };
        assert_eq!(stop_rules(&[loose]).max_rejections, 1);
        assert_eq!(stop_rules(&[loose, strict]), expected);
        assert_eq!(stop_rules(&[strict, loose]), expected);
    }
}
