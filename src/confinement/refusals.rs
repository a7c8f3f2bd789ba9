//! Stores what the jail refused a hook, words it, and remembers what the person decided.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::grants::JailGrants;
use crate::{
    store::{
        file::{self, Lock},
        home::Home,
        hook_state::EntryKey,
    },
    types::{
        text::{self, ShowPath, one_line},
        toml_source::Version,
    },
};

/// The most refusals that wait for `hookcage grant`. The oldest go first.
const PENDING_LIMIT: usize = 100;

/// The most refusals that one message names.
const NAMED_LIMIT: usize = 3;

/// What a hook wanted. A path covers all that is below it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wish {
    /// A path is relative if it is in the workspace, so that a decision holds in every checkout. It starts with `~` if
    /// it is elsewhere in the home folder.
    Read(PathBuf),
    Write(PathBuf),
    Variable(String),
    Host(String),
    Network,
    Socket(PathBuf),
    Process,
    Modify,
    More,
}

/// What would give a hook its wish.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// `hookcage grant` proposes this key and item.
    Grant(String, String),
    /// The person may grant this, but it is never proposed.
    ByHand(String, String),
    /// Only `jail = false` would.
    Unjail,
    /// The file has changed since the project was trusted.
    Trust,
    /// The host has seen to it for the next call.
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub wish: Wish,
    pub remedy: Remedy,
}

impl Wish {
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Read(wide), Self::Read(narrow)) | (Self::Write(wide), Self::Write(narrow)) => {
                narrow.starts_with(wide)
            }
            _ => self == other,
        }
    }

    /// Words the wish so that it follows "to". A hook chooses these names, so they are cut short and quoted.
    pub fn text(&self) -> String {
        let quoted = |text: &str| format!("`{}`", one_line(&text::clip(text, 160)).replace('`', "'"));
        match self {
            Self::Read(path) => format!("read {}", quoted(&path.shown())),
            Self::Write(path) => format!("write {}", quoted(&path.shown())),
            Self::Variable(name) => format!("see the variable {}", quoted(name)),
            Self::Host(host) => format!("reach {}", quoted(host)),
            Self::Network => "use the network".to_owned(),
            Self::Socket(path) => format!("use the socket {}", quoted(&path.shown())),
            Self::Process => "reach another process".to_owned(),
            Self::Modify => "change a call's value".to_owned(),
            Self::More => "do more things than a report holds".to_owned(),
        }
    }
}

impl Remedy {
    pub fn is_proposed(&self) -> bool {
        matches!(self, Self::Grant(..))
    }

    /// Returns the argument of `hookcage grant NAME` that adds this to `grants`, quoted for a shell.
    pub fn pair(&self, grants: &JailGrants) -> Option<String> {
        let (Self::Grant(key, item) | Self::ByHand(key, item)) = self else { return None };
        let sign = if grants.summaries().iter().any(|(given, ..)| given == key) { "+=" } else { "=" };
        // A bare value is split at commas, and `true` or `[a]` would not be a name.
        let is_plain = item.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:".contains(c));
        Some(if item.is_empty() {
            key.clone()
        } else if is_plain && !["true", "false"].contains(&item.as_str()) {
            format!("{key}{sign}{item}")
        } else {
            shell_words::quote(&format!("{key}{sign}{}", toml::Value::from(vec![item.as_str()]))).into_owned()
        })
    }
}

impl Refusal {
    /// Says what the hook wanted and what opens it.
    pub fn text(&self, grants: &JailGrants) -> String {
        let remedy = match (self.remedy.pair(grants), &self.wish) {
            (_, Wish::Network) => "needs the grant `http` with its hosts, or `network`".to_owned(),
            (Some(pair), _) => {
                format!("needs the grant `{}`", one_line(&text::clip(&pair, 200)).replace('`', "'"))
            }
            (None, _) if self.remedy == Remedy::Trust => {
                "it has changed, and needs `hookcage trust`".to_owned()
            }
            (None, _) if self.remedy == Remedy::Done => {
                "it may write its own copy from the next call on".to_owned()
            }
            (None, _) => "no grant opens that, only `jail = false`".to_owned(),
        };
        format!("{} ({remedy})", self.wish.text())
    }
}

/// Returns the sentence that tells the person about the refusals of one call.
pub fn sentence(hook: &str, grants: &JailGrants, refusals: &[Refusal]) -> String {
    let mut named = Vec::from_iter(refusals.iter().take(NAMED_LIMIT).map(|refusal| refusal.text(grants)));
    if refusals.len() > NAMED_LIMIT {
        named.push(format!("do {} more", refusals.len() - NAMED_LIMIT));
    }
    format!(
        "The jail did not let it {}, so its answer may be wrong. Run `hookcage grant {hook}` in a terminal to decide.",
        named.join(", or ")
    )
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    version: Version,
    /// The refusals that the person has not decided about.
    pub pending: Vec<Refusal>,
    /// The wishes to which the person said no. They no longer escalate.
    pub declined: Vec<Wish>,
}

impl Record {
    fn path(home: &Home, key: &EntryKey) -> PathBuf {
        key.jail_dir(home).join("refusals.json")
    }

    pub fn load(home: &Home, key: &EntryKey) -> anyhow::Result<Self> {
        Ok(file::load(&Self::path(home, key))?.unwrap_or_default())
    }

    /// Gives the entry `to` the record of the entry `from`.
    pub fn copy(home: &Home, from: &EntryKey, to: &EntryKey) -> anyhow::Result<()> {
        file::save_quickly(&Self::path(home, to), &Self::load(home, from)?)
    }

    pub fn is_declined(&self, wish: &Wish) -> bool {
        self.declined.iter().any(|declined| declined.covers(wish))
    }

    /// Returns the `.env` files of the workspace that the person has denied the hook for good.
    pub fn declined_env_files(&self) -> impl Iterator<Item = &Path> {
        let is_env = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with(".env") || name.ends_with(".env")
        };
        self.declined.iter().filter_map(move |wish| match wish {
            Wish::Read(path) if path.is_relative() && !path.starts_with("~") && is_env(path) => Some(&**path),
            _ => None,
        })
    }

    /// Checks whether the hook has tried the network, so that a proxy should learn which hosts it wants.
    pub fn wants_hosts(&self) -> bool {
        let wishes = || self.pending.iter().map(|refusal| &refusal.wish);
        wishes().any(|wish| *wish == Wish::Network)
            || wishes().chain(&self.declined).any(|wish| matches!(wish, Wish::Host(_)))
    }

    /// Adds refusals to those that wait. It waits only briefly for the lock, since the next call will be refused the same.
    pub fn add(home: &Home, key: &EntryKey, refusals: &[Refusal]) -> anyhow::Result<()> {
        let path = Self::path(home, key);
        let Some(_lock) = wait_briefly(&path)? else { return Ok(()) };
        let mut record = Self::load(home, key)?;
        let before = record.pending.clone();
        for refusal in
            refusals.iter().filter(|refusal| ![Remedy::Done, Remedy::Trust].contains(&refusal.remedy))
        {
            if !record.pending.contains(refusal) && !record.is_declined(&refusal.wish) {
                record.pending.push(refusal.clone());
            }
        }
        // A program that heeds the proxy has now said which hosts it meant.
        let has = |is_kind: fn(&Wish) -> bool| refusals.iter().any(|refusal| is_kind(&refusal.wish));
        if has(|wish| matches!(wish, Wish::Host(_))) && !has(|wish| *wish == Wish::Network) {
            record.pending.retain(|refusal| refusal.wish != Wish::Network);
        }
        record.pending.drain(..record.pending.len().saturating_sub(PENDING_LIMIT));
        if record.pending == before { Ok(()) } else { file::save(&path, &record) }
    }

    pub async fn change(home: &Home, key: &EntryKey, change: impl FnOnce(&mut Self)) -> anyhow::Result<()> {
        let path = Self::path(home, key);
        let _lock = Lock::acquire(&path).await?;
        let mut record = Self::load(home, key)?;
        change(&mut record);
        file::save(&path, &record)
    }
}

fn wait_briefly(path: &Path) -> anyhow::Result<Option<Lock>> {
    for _ in 0..50 {
        if let Some(lock) = Lock::attempt(path)? {
            return Ok(Some(lock));
        }
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_a_hook_chose_stays_one_quoted_word() {
        let name = "a`; rm -r ~\n\u{1b}[2J,$(b)";
        let remedy = Remedy::Grant("write".to_owned(), name.to_owned());
        let words = shell_words::split(&remedy.pair(&JailGrants::default()).unwrap()).unwrap();
        let [pair] = &words[..] else { panic!("{words:?}") };
        assert_eq!(pair.parse::<toml::Table>().unwrap()["write"][0].as_str(), Some(name));
        let shown =
            sentence("guard", &JailGrants::default(), &[Refusal { wish: Wish::Write(name.into()), remedy }]);
        assert!(!shown.contains(['\n', '\u{1b}']) && shown.matches('`').count() == 6, "{shown}");
    }
}
