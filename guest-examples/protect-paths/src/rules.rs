//! Judges one use of a file, and gives the reasons that the model reads.

use std::cell::OnceCell;

use hookcage_sdk::Event;
use shell_effects::{
    Access, Args, Place, Step, Touch, path,
    text::{among, shown},
};

use crate::{
    defaults::{HOOK_COMMANDS, HOOK_SETTINGS, MORE_NAMES, MORE_PLACES},
    env_files::EnvFiles,
    names,
    pattern::{Extent, PatternSet, anchor, is_glob},
    secret_files::{IN_CONFIG, IN_HOME, NOT_SECRETS, SECRETS, is_public_key_file},
};

/// Each set is made when it is first needed, since making them would be most of a call's cost.
pub struct Rules<'a> {
    event: &'a Event,
    place: &'a Place<'a>,
    secrets: OnceCell<PatternSet>,
    places: OnceCell<PatternSet>,
    not_secrets: OnceCell<PatternSet>,
    listed_secrets: OnceCell<PatternSet>,
    no_read: OnceCell<PatternSet>,
    no_write: OnceCell<PatternSet>,
    except: OnceCell<PatternSet>,
    hook_settings: OnceCell<PatternSet>,
}

impl<'a> Rules<'a> {
    pub fn new(event: &'a Event, place: &'a Place) -> Self {
        let [secrets, places, not_secrets, listed_secrets, no_read, no_write, except, hook_settings] =
            Default::default();
        Self {
            event,
            place,
            secrets,
            places,
            not_secrets,
            listed_secrets,
            no_read,
            no_write,
            except,
            hook_settings,
        }
    }

    /// Why this step of a shell command is refused.
    pub fn step(&self, step: &Step, env_files: &EnvFiles) -> Option<String> {
        if changes_hooks(step) && self.protects_hooks() {
            return Some(format!(
                "`{}` changes which hooks run, so only a person may run it",
                shown(&step.line())
            ));
        }
        if makes_virtualenv(step) {
            return None;
        }
        let is_own =
            |touch: &&Touch| touch.access == Access::Read && env_files.is_own(&touch.path, self.place);
        step.files.iter().filter(|touch| !is_own(touch)).find_map(|touch| {
            let is_tree = touch.recursive && touch.access != Access::Read;
            let extent = if is_tree { Extent::Tree } else { Extent::Path };
            self.file(touch.access, &touch.path, extent, touch.follows_link)
        })
    }

    /// Why this use of a file is refused, under any of the file's names.
    pub fn file(&self, access: Access, file: &str, extent: Extent, follows_link: bool) -> Option<String> {
        if file.len() > 2 * path::LIMIT {
            return Some(format!("the path is longer than the limit of {} bytes", 2 * path::LIMIT));
        }
        let written = path::resolve(&self.place.cwd, file);
        if self.place.aliases.is_empty() {
            return self.reason(access, &written, extent).map(|reason| format!("{} {reason}", shown(file)));
        }
        let Some(names) = names::of_file(&written, follows_link, extent == Extent::Tree, self.place) else {
            return Some(format!("{} has too many names, through links, to be judged", shown(file)));
        };
        names.iter().find_map(|name| {
            let reason = self.reason(access, name, extent)?;
            Some(match *name == written {
                true => format!("{} {reason}", shown(file)),
                false => format!("{}, through its other name {}, {reason}", shown(file), shown(name)),
            })
        })
    }

    fn reason(&self, access: Access, name: &str, extent: Extent) -> Option<&'static str> {
        let lower = name.to_ascii_lowercase();
        let parts: Vec<&str> = path::parts(&lower).collect();
        let is_listed = |set: &OnceCell<_>, key| set.get_or_init(|| self.listed(key)).covers(&parts, extent);
        let reason = match access {
            Access::Read if is_listed(&self.no_read, "no_read") => "is on the `no_read` list",
            Access::Read if self.is_secret(&parts, extent) => {
                "may hold secrets, so it is not to be read; ask the person for what you need from it"
            }
            Access::Read => return None,
            _ if is_listed(&self.no_write, "no_write") => "is protected by the `no_write` list",
            _ if self.hook_settings.get_or_init(|| self.hook_settings()).covers(&parts, extent) => {
                "holds settings that say which hooks run, so only a person may change it"
            }
            _ => return None,
        };
        (!self.except.get_or_init(|| self.exceptions()).contains(&parts)).then_some(reason)
    }

    pub fn is_excepted(&self, file: &str) -> bool {
        let real = self.place.real(&path::resolve(&self.place.cwd, file), true).to_ascii_lowercase();
        self.except.get_or_init(|| self.exceptions()).contains(&Vec::from_iter(path::parts(&real)))
    }

    fn is_secret(&self, parts: &[&str], extent: Extent) -> bool {
        let listed = || {
            let mut set = PatternSet::new();
            self.event.secret_files.iter().for_each(|file| set.add(file));
            set
        };
        // A search for every file of a folder is judged as one without a filter is.
        let asks_by_name =
            extent != Extent::Search || parts.last().is_some_and(|name| !name.starts_with('*'));
        if asks_by_name && self.listed_secrets.get_or_init(listed).covers(parts, extent) {
            return true;
        }
        match parts {
            // A certificate is secret only where every file is.
            [folders @ .., name] if is_public_key_file(name) => {
                self.is_usual_secret(&[folders, &["certificate.crt"]].concat(), extent)
            }
            _ => self.is_usual_secret(parts, extent),
        }
    }

    fn is_usual_secret(&self, parts: &[&str], extent: Extent) -> bool {
        let home = &self.place.home;
        let names = || {
            let mut set = PatternSet::new();
            SECRETS.split(' ').for_each(|text| set.add_file(&anchor(text, home, "/")));
            set
        };
        let places = || {
            let mut set = PatternSet::new();
            IN_HOME.split(',').for_each(|text| set.add(&format!("{home}/{text}")));
            IN_CONFIG.split(',').for_each(|text| set.add(&format!("{home}/.config/{text}")));
            MORE_PLACES.split(' ').for_each(|text| set.add(&anchor(text, home, "/")));
            set
        };
        let look_alikes = || {
            let mut set = PatternSet::new();
            for text in NOT_SECRETS.split(' ') {
                let names = names::of_exception(anchor(text, &self.place.home, "/"), self.place);
                names.iter().for_each(|name| set.add_file(name));
            }
            set
        };
        let is_listed = self.secrets.get_or_init(names).covers(parts, extent)
            || parts.last().is_some_and(|name| MORE_NAMES.split(' ').any(|glob| path::matches(glob, name)))
            || self.may_be_in_places(parts) && self.places.get_or_init(places).covers(parts, extent);
        is_listed && !self.not_secrets.get_or_init(look_alikes).contains(parts)
    }

    /// Whether a path may be in a system folder or among the settings in the home folder. Most paths are not, and
    /// need not pay for the long list of those places.
    fn may_be_in_places(&self, parts: &[&str]) -> bool {
        let depth = path::parts(&self.place.home).count();
        parts.first().is_some_and(|first| among(first, "etc run var library"))
            || parts.get(depth).is_some_and(|name| name.starts_with('.') || *name == "library")
            || parts.iter().take(depth + 1).any(|name| is_glob(name))
    }

    fn protects_hooks(&self) -> bool {
        self.event.config["protect_hooks"] != false
    }

    fn hook_settings(&self) -> PatternSet {
        let (mut set, store) = (PatternSet::new(), &self.event.store);
        if self.protects_hooks() {
            HOOK_SETTINGS.iter().for_each(|text| set.add(&anchor(text, &self.place.home, "/")));
            // A store that holds the workspace would put every file out of reach.
            if store.starts_with('/') && path::below(store, &self.place.workspace).is_none() {
                set.add(&path::resolve("/", store));
            }
        }
        set
    }

    /// The patterns of one setting, in their full form.
    fn configured(&self, key: &str) -> impl Iterator<Item = String> {
        let base = if self.event.base.starts_with('/') { &self.event.base } else { &self.place.workspace };
        let texts = self.event.config[key].as_array().into_iter().flatten().filter_map(|text| text.as_str());
        texts.filter(|text| !text.is_empty()).map(|text| anchor(text, &self.place.home, base))
    }

    fn listed(&self, key: &str) -> PatternSet {
        let mut set = PatternSet::new();
        self.configured(key).for_each(|pattern| set.add(&pattern));
        set
    }

    fn exceptions(&self) -> PatternSet {
        let mut set = PatternSet::new();
        for pattern in self.configured("except") {
            names::of_exception(pattern, self.place).iter().for_each(|name| set.add(name));
        }
        set
    }

    /// Why a file tool's read is refused. A search gives its files as a glob, which may hold choices in braces.
    pub fn read(&self, file: &str) -> Option<String> {
        let extent = if is_glob(file) { Extent::Search } else { Extent::Path };
        // Braces may also be part of a file's name.
        let refusal = self.file(Access::Read, file, extent, true);
        if refusal.is_some() || !file.contains('{') {
            return refusal;
        }
        let (mut pending, mut forms) = (vec![file.to_owned()], 1);
        while let Some(form) = pending.pop() {
            let innermost =
                form.rsplit_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
            if let Some((head, (choices, tail))) = innermost {
                forms += choices.matches(',').count();
                if forms > CHOICES_LIMIT {
                    return Some(format!(
                        "{} has more choices than the limit of {CHOICES_LIMIT}",
                        shown(file)
                    ));
                }
                pending.extend(choices.split(',').map(|choice| [head, choice, tail].concat()));
            } else if let Some(reason) = self.file(Access::Read, &form, extent, true) {
                return Some(reason);
            }
        }
        None
    }
}

/// The most forms that the braces of one search may stand for.
const CHOICES_LIMIT: usize = 256;

/// A virtual environment is often named `.env`, and making one reads nothing.
fn makes_virtualenv(step: &Step) -> bool {
    let starts_with = |words: &[&str]| step.args.iter().take(words.len()).eq(words);
    match step.program {
        "python" => starts_with(&["-m", "venv"]) || starts_with(&["-m", "virtualenv"]),
        "uv" => starts_with(&["venv"]),
        program => among(program, "venv virtualenv"),
    }
}

fn changes_hooks(step: &Step) -> bool {
    match step.program {
        "hookcage" => {
            let args = Args::parse(step.args, "config hook");
            !args.has("h help") && args.operands.first().is_some_and(|command| among(command, HOOK_COMMANDS))
        }
        "codex" => matches!(
            Args::parse(step.args, "c config p profile").operands[..],
            ["features", "disable", "hooks" | "codex_hooks"]
        ),
        _ => false,
    }
}
