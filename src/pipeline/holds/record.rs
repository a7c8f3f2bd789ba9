//! Stores the latest holds, one file for each.

use std::{
    cmp::Reverse,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::call_scope::Part;
use crate::{
    config::{pause::HookId, rules::table::Rule},
    pipeline::audit_trail::Effect,
    store::{file, home::Home},
    types::{
        answer::{AnswerKind, Failure},
        digest::Digest,
        event::EventKind,
        keyword::keywords,
        text,
        toml_source::Version,
    },
};

const ID_DIGITS: usize = 8;

/// How many holds are kept. The audit log has the older ones.
const KEPT: usize = 1000;

/// One hold in this many deletes the oldest, so that few of them pay for listing the folder.
const PRUNE_ONE_IN: u32 = 64;

/// An event that did not simply go on. Its texts have secrets redacted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub version: Version,
    pub id: String,
    /// The key from which the id is made. For an escalation, it is that of the approval.
    pub key: Digest,
    /// RFC 3339 in UTC with microseconds, so that times sort as text.
    pub time: String,
    pub agent: String,
    pub session: String,
    pub workspace: String,
    /// The main checkout of the workspace, or else the workspace.
    pub repository: String,
    pub event: EventKind,
    pub tool: Option<String>,
    pub effect: Effect,
    pub causes: Vec<Cause>,
}

keywords! {
    pub enum CauseKind {
        Hook = "hook",
        /// `[tools] deny` of a config that is in force.
        DeniedTool = "denied_tool",
        /// A secret's placeholder in the call.
        Placeholder = "placeholder",
        UnreadableConfig = "unreadable_config",
    }
}

keywords! {
    /// Whose config a cause is in.
    pub enum Owner {
        Managed = "managed",
        User = "user",
        Project = "project",
        Untrusted = "untrusted",
    }
}

/// One hook's part in a hold, or that of a check which needs no hook.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cause {
    pub kind: CauseKind,
    /// The name in messages and in the log.
    pub hook: String,
    pub hook_id: HookId,
    pub answer: Option<AnswerKind>,
    pub failure: Option<Failure>,
    pub reason: String,
    pub config: Option<String>,
    pub owner: Owner,
    /// The pattern of `[tools] deny` that matched.
    pub pattern: Option<String>,
    pub rules: Vec<MatchedRule>,
    /// The call as this hook saw it, for a person to read. It is empty if `[log] subjects` is off.
    pub call: Vec<Part>,
    /// The key of the exception that would lift this cause, if one can. It is a hash of the call as it was sent.
    pub exception: Option<Digest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatchedRule {
    pub name: Option<String>,
    pub line: usize,
    /// Finds the rule again after lines have moved.
    pub digest: Digest,
}

impl MatchedRule {
    /// The digest leaves out the events, which differ while the rule's config is not trusted.
    pub fn digest_of(rule: &Rule) -> Digest {
        let mut table = rule.to_json(false);
        table.retain(|key, _| key != "line" && key != "event");
        table.sort_keys();
        Digest::of_json(&table.into())
    }
}

pub fn id_of(key: Digest) -> String {
    key.hex()[..ID_DIGITS].to_owned()
}

/// Returns an id as it is stored. It is `None` if the text is no id, so that it never names another file.
pub fn parse_id(text: &str) -> Option<String> {
    let id = text.trim().to_ascii_lowercase();
    (id.len() == ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

fn folder(home: &Home) -> PathBuf {
    home.data("holds")
}

fn path(home: &Home, id: &str) -> PathBuf {
    folder(home).join(format!("{id}.json"))
}

impl Hold {
    /// Writes the hold. A failure is dropped, because the event is held all the same, and the audit log in the same
    /// folder reports a full or unwritable disk.
    pub fn save(&mut self, home: &Home) {
        // An id has few digits. A model that finds two calls with one id must not swap the call that a person has read.
        if file::load::<Self>(&path(home, &self.id)).ok().flatten().is_some_and(|old| old.key != self.key) {
            self.id = format!("{:08x}", fastrand::u32(..));
        }
        let _ = file::save_quickly(&path(home, &self.id), self);
        if fastrand::u32(..PRUNE_ONE_IN) == 0 {
            prune(&folder(home), KEPT);
        }
    }

    pub fn find(home: &Home, id: &str) -> anyhow::Result<Self> {
        let found = parse_id(id).map(|id| file::load(&path(home, &id))).transpose()?;
        found.flatten().with_context(|| {
            format!(
                "no hold `{}` is recorded; `hookcage why --list` shows the latest",
                text::one_line(&text::clip(id, 80))
            )
        })
    }

    /// Returns the recorded holds, newest first.
    pub fn all(home: &Home) -> Vec<Self> {
        let mut all: Vec<Self> = file::load_all(&folder(home));
        all.sort_by(|a, b| b.time.cmp(&a.time));
        all
    }
}

fn prune(folder: &Path, kept: usize) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files = Vec::from_iter(
        entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))),
    );
    files.sort_by_key(|(modified, _)| Reverse(*modified));
    for (_, path) in files.iter().skip(kept) {
        let _ = fs::remove_file(path);
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn a_rule_s_digest_stays_the_same_because_exceptions_are_stored_under_it() {
        let rule: Rule =
            toml::from_str("command = 'pip install'\ndeny = 'No.'\nexcept.branch = 'dev'\npasses = 'ls'")
                .unwrap();
        let stored = r#"{"command":"pip install","deny":"No.","except":[{"branch":"dev"}]}"#;
        assert_eq!(MatchedRule::digest_of(&rule), Digest::of(stored), "{:?}", rule.to_json(false));
    }

    #[test]
    fn pruning_keeps_the_newest() {
        let dir = tempfile::tempdir().unwrap();
        for (name, age) in [("a", 20), ("b", 30), ("c", 10)] {
            let file = fs::File::create(dir.path().join(name)).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        prune(dir.path(), 2);
        assert_eq!(["a", "b", "c"].map(|name| dir.path().join(name).exists()), [true, false, true]);
    }
}
