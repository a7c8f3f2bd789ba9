//! Stores the lasting exceptions. Each is a file that is named after its key, so a call that no hook holds reads none.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::{
    call_scope::Part,
    record::{self, Cause, Hold, MatchedRule},
};
use crate::{
    config::{checkout::Checkout, pause::HookId},
    store::{file, home::Home},
    types::{
        digest::Digest,
        text::{self, ShowPath},
        toml_source::Version,
    },
};

/// A person's standing answer to one hook about one call in one repository.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exception {
    pub version: Version,
    pub id: String,
    /// What is matched. The other fields are for a person to read.
    key: Digest,
    pub created: String,
    /// The id of the hold that it was made of.
    pub hold: String,
    pub repository: String,
    pub hook: String,
    pub config: Option<String>,
    pub call: Vec<Part>,
}

impl Exception {
    /// Describes the exception in one short line.
    pub fn summary(&self) -> String {
        let call =
            Vec::from_iter(self.call.iter().map(|part| format!("{} {}", part.kind, part.text))).join(", ");
        let call = if call.is_empty() { "a call that was not recorded" } else { &call };
        text::one_line(&format!(
            "Exception {} lifts hook {} for: {}",
            self.id,
            self.hook,
            text::clip(call, 200)
        ))
    }
}

/// Returns the key of the exception for a call. It names the rules that matched, so that a rule which is added later
/// still holds the call. An exception for a failure does not lift what the hook says once it works.
///
/// The result must never change, because stored exceptions are looked up by it.
pub fn key(
    repository: &str,
    hook: &HookId,
    rules: &[MatchedRule],
    has_failed: bool,
    call: &[Part],
) -> Digest {
    let mut rules = Vec::from_iter(rules.iter().map(|rule| rule.digest));
    rules.sort();
    Digest::of(serde_json::to_vec(&(repository, hook, rules, has_failed, call)).unwrap_or_default())
}

fn folder(home: &Home) -> PathBuf {
    home.data("exceptions")
}

fn path(home: &Home, key: Digest) -> PathBuf {
    folder(home).join(key.hex() + ".json")
}

/// Returns the exception that lifts a cause. One that cannot be read lifts nothing.
pub fn lifting(home: &Home, cause: &Cause) -> Option<Exception> {
    let key = cause.exception?;
    file::load::<Exception>(&path(home, key)).ok()?.filter(|exception| exception.key == key)
}

/// Makes an exception for each cause of the hold that can have one.
pub fn add(home: &Home, hold: &Hold) -> anyhow::Result<Vec<Exception>> {
    let mut added = Vec::new();
    for cause in &hold.causes {
        let Some(key) = cause.exception else { continue };
        let exception = Exception {
            version: Version,
            id: record::id_of(key),
            key,
            created: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            hold: hold.id.clone(),
            repository: hold.repository.clone(),
            hook: cause.hook.clone(),
            config: cause.config.clone(),
            call: cause.call.clone(),
        };
        file::save(&path(home, key), &exception)?;
        added.push(exception);
    }
    Ok(added)
}

/// Returns every exception, oldest first.
pub fn all(home: &Home) -> Vec<Exception> {
    let mut all: Vec<Exception> = file::load_all(&folder(home));
    all.sort_by(|a, b| a.created.cmp(&b.created));
    all
}

/// Returns what all worktrees of a repository have in common, or the workspace if it is in no repository.
pub fn repository_of(workspace: &Path) -> String {
    let checkout = Checkout::around(workspace).filter(|around| around.root == workspace);
    checkout.as_ref().map_or(workspace, |checkout| &checkout.repository).to_string_lossy().into_owned()
}

/// Deletes the exception with this id, or those that were made of the hold with this id.
pub fn revoke(home: &Home, id: &str) -> anyhow::Result<Vec<Exception>> {
    let (wanted, mut found) = (record::parse_id(id), all(home));
    found.retain(|exception| wanted.as_ref().is_some_and(|id| exception.id == *id || exception.hold == *id));
    ensure!(
        !found.is_empty(),
        "there is no exception `{}`; `hookcage approve` lists them",
        text::one_line(&text::clip(id, 80))
    );
    for exception in &found {
        let path = path(home, exception.key);
        file::optional(fs::remove_file(&path)).with_context(|| format!("cannot delete {}", path.shown()))?;
    }
    Ok(found)
}
