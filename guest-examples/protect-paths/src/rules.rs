//! Judges one use of a file, and gives the reasons that the model reads.

use std::cell::OnceCell;

use hookcage_sdk::Event;
use shell_effects::{
    Access, Args, Place, Step, path,
    text::{among, shown},
};

use crate::{
    defaults::{HOOK_COMMANDS, HOOK_SETTINGS},
    names,
    pattern::{Extent, PatternSet, anchor, is_glob},
    secret_files::{NOT_SECRETS, SECRETS},
};

/// Each set is made when it is first needed, since making them would be most of a call's cost.
pub struct Rules<'a> {
    event: &'a Event,
    place: &'a Place<'a>,
    secrets: OnceCell<PatternSet>,
    not_secrets: OnceCell<PatternSet>,
    listed_secrets: OnceCell<PatternSet>,
    no_read: OnceCell<PatternSet>,
    no_write: OnceCell<PatternSet>,
    except: OnceCell<PatternSet>,
    hook_settings: OnceCell<PatternSet>,
}

impl<'a> Rules<'a> {
    pub fn new(event: &'a Event, place: &'a Place) -> Self {
        let [secrets, not_secrets, listed_secrets, no_read, no_write, except, hook_settings] =
            Default::default();
        Self { event, place, secrets, not_secrets, listed_secrets, no_read, no_write, except, hook_settings }
    }

    /// Why this step of a shell command is refused.
    pub fn step(&self, step: &Step) -> Option<String> {
        if changes_hooks(step) && self.protects_hooks() {
            return Some(format!(
                "`{}` changes which hooks run, so only a person may run it",
                shown(&step.line())
            ));
        }
        step.files.iter().find_map(|touch| {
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

    fn is_secret(&self, parts: &[&str], extent: Extent) -> bool {
        let files = |list: &str| {
            let mut set = PatternSet::new();
            list.split(' ').for_each(|text| set.add_file(&anchor(text, &self.place.home, "/")));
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
        let listed = || {
            let mut set = PatternSet::new();
            self.event.secret_files.iter().for_each(|file| set.add(file));
            set
        };
        // A search for every file of a folder is judged as one without a filter is.
        let asks_by_name =
            extent != Extent::Search || parts.last().is_some_and(|name| !name.starts_with('*'));
        asks_by_name && self.listed_secrets.get_or_init(listed).covers(parts, extent)
            || self.secrets.get_or_init(|| files(SECRETS)).covers(parts, extent)
                && !self.not_secrets.get_or_init(look_alikes).contains(parts)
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
