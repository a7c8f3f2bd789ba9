//! Defines `Layer`, one loaded config file with its lock and the trust that it has.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{
    entry::HookEntry,
    file::{ConfigFile, ModelTable},
    lock::{self, LockFile},
    managed, parsed,
    rules::{self, hook::Authority},
    source::Source,
    trust::TrustedHook,
};
use crate::{
    store::home::Home,
    types::{
        manifest::Name,
        text::ShowPath,
        toml_source::{TomlSource, ValidationError},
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
    /// The machine's managed config, which only root can change.
    Managed,
    /// The user's own config, or one that the user named explicitly.
    Own,
    /// A trusted project config, with the digests and pins that were recorded when it was trusted.
    Trusted(BTreeMap<Name, TrustedHook>),
    /// A project config as it is on disk. Its hooks are shown for review and never run.
    UnderReview,
    /// The guards of a config that is not trusted as it is on disk. They can only ask.
    Untrusted,
}

impl Layer {
    pub fn parse(path: &Path, text: String) -> anyhow::Result<Self> {
        Self::new(path, TomlSource { path, text: &text }.parse()?, text)
    }

    /// Parses like [`Self::parse`], but through the cache, because hook calls wait for it.
    pub(super) fn parse_cached(home: &Home, path: &Path, text: String) -> anyhow::Result<Self> {
        Self::new(path, parsed::parse(home, TomlSource { path, text: &text })?, text)
    }

    /// Parses a file that is to become a managed config. It may have `[policy]`, and is otherwise the user's own.
    pub fn parse_draft(path: &Path, text: String) -> anyhow::Result<Self> {
        let mut file: ConfigFile = TomlSource { path, text: &text }.parse()?;
        file.policy = None;
        Self::new(path, file, text)?.with_lock(lock::read(path)?)
    }

    fn new(path: &Path, mut file: ConfigFile, text: String) -> anyhow::Result<Self> {
        let managed = managed::config_file();
        let trust_state = if path == managed { TrustState::Managed } else { TrustState::Own };
        if file.policy.is_some() && path != managed {
            let message =
                format!("[policy] counts only in the managed config, {}; move it there", managed.shown());
            return Err(TomlSource { path, text: &text }.explain(&ValidationError::at("policy", message)));
        }
        rules::table::locate(&mut file.rules, &text);
        let (lock_text, lock) = Default::default();
        Ok(Self { path: path.to_owned(), text, file, lock_text, lock, trust_state })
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

    /// Returns what an entry's `use` names.
    pub fn source_of(&self, entry: &HookEntry) -> Option<Source> {
        Some(Source::parse(entry.source.as_ref()?, self.dir()))
    }

    pub fn model(&self) -> Option<ModelTable> {
        self.file.model.clone().map(|table| ModelTable { is_of_project: self.is_project(), ..table })
    }

    pub fn has_guards(&self) -> bool {
        self.file.has_hooks() || !self.file.tools.deny.is_empty()
    }

    /// Returns the entry of the hook that applies the config's rules, if it has any.
    pub fn rules_entry(&self) -> Option<HookEntry> {
        let authority = match self.trust_state {
            TrustState::Managed => Authority::Managed,
            TrustState::Own => Authority::Own,
            TrustState::Trusted(_) | TrustState::UnderReview => Authority::Project,
            TrustState::Untrusted => Authority::Untrusted,
        };
        let ConfigFile { rules, hooks, rule_mode, .. } = &self.file;
        let entry = || rules::hook::entry(rules, hooks, &self.path, authority);
        (!rules.is_empty()).then(|| HookEntry { mode: *rule_mode, ..entry() })
    }

    /// Returns as much of [`Self::rules_entry`] as says which events it takes, which is quicker to make.
    pub fn rules_scope(&self) -> Option<HookEntry> {
        let ConfigFile { rules, hooks, .. } = &self.file;
        (!rules.is_empty()).then(|| rules::hook::scope(rules, hooks))
    }

    /// Returns a message for each `permit` rule that is not the user's own. That is no error of the file, whose guards must run.
    pub fn misplaced_permits(&self) -> impl Iterator<Item = String> {
        self.file.rules.iter().filter(|rule| rule.is_permit() && !self.is_own()).map(|rule| {
            format!(
                "{}:{}: `permit` counts only in your own config, so this rule does nothing; move it there",
                self.path.shown(),
                rule.line
            )
        })
    }

    pub fn is_untrusted(&self) -> bool {
        matches!(self.trust_state, TrustState::Untrusted)
    }

    pub fn is_project(&self) -> bool {
        !self.is_own() && !self.is_managed()
    }

    pub fn is_own(&self) -> bool {
        matches!(self.trust_state, TrustState::Own)
    }

    pub fn is_managed(&self) -> bool {
        matches!(self.trust_state, TrustState::Managed)
    }

    /// Returns the folder that keeps the stores of the config's hooks apart from those of the user's own.
    pub fn store_scope(&self) -> Option<&Path> {
        (!self.is_own()).then(|| self.dir())
    }

    /// Returns the command line that does something to this config.
    pub fn command(&self, arguments: &str) -> String {
        if self.is_managed() {
            format!("sudo hookcage {arguments} --managed")
        } else {
            format!("hookcage {arguments}")
        }
    }

    /// Returns the store that holds the config's pinned copies. `user` is the user's own.
    pub fn code_store<'a>(&self, user: &'a Home) -> Cow<'a, Home> {
        if self.is_managed() { Cow::Owned(managed::store()) } else { Cow::Borrowed(user) }
    }
}
